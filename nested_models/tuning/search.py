"""The search: propose settings with Optuna, run their trials, and keep their scores.

The same scores always lead to the same proposals. A search therefore stores no state of its own:
it resumes by proposing again what it did before, and finding those trials in the store.
"""

import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from math import inf, isnan, nan
from statistics import fmean
from typing import Any, NamedTuple

import optuna

from nested_models import sweep
from nested_models.analysis import metrics
from nested_models.analysis.frame import examples_key
from nested_models.analysis.statistics import Sample
from nested_models.errors import InputError, counted, listed, unknown
from nested_models.models.base import Model, check_task
from nested_models.models.footprint import Load
from nested_models.runs import history
from nested_models.runs.limits import check_size
from nested_models.runs.runner import Failure
from nested_models.runs.store import Store
from nested_models.runs.trial import Trial
from nested_models.tasks.validation import SPLIT, ValidationTask
from nested_models.tuning.space import Range, Space, Value, as_typed, rounded, with_values

FIRST_ROUND, LATER_ROUNDS = 8, 4
"""How many candidates are proposed together. Those of the first round are random.

The sizes do not depend on the number of workers, which would otherwise change the result.
"""
_TRIES = 1_000
"""After so many random draws that are all used or refused, the space counts as exhausted."""
_KINDS = {
    "iid": "an in-distribution validation split",
    "shifted": "a validation split that is shifted as the test set is",
}

Values = dict[str, Value]


class Sampler:
    """A tree-structured Parzen estimator that skips repeats and the values `accepts` refuses."""

    def __init__(self, space: Space, accepts: Callable[[Values], bool]) -> None:
        self._space: dict[str, Any] = space
        self._accepts = accepts
        with _quietly():
            tpe = optuna.samplers.TPESampler(
                seed=0, n_startup_trials=FIRST_ROUND, multivariate=True, constant_liar=True
            )
            self._study = optuna.create_study(direction="maximize", sampler=tpe)
            self._random = optuna.create_study(sampler=optuna.samplers.RandomSampler(seed=1))
        self._met: set[tuple[Value, ...]] = set()
        self._asked: dict[tuple[Value, ...], optuna.Trial] = {}

    def propose(self, most: int) -> list[Values]:
        """The next round's candidates. None are left once the space is exhausted."""
        count = min(most, LATER_ROUNDS if self._asked else FIRST_ROUND)
        with _quietly():
            return [values for _ in range(count) if (values := self._next())]

    def tell(self, values: Values, score: float) -> None:
        """A candidate without a score counts as the worst, so that the search moves away."""
        with _quietly():
            self._study.tell(self._asked[tuple(values.values())], -inf if isnan(score) else score)

    def _next(self) -> Values | None:
        trial = self._study.ask(self._space)
        if not self._is_new(trial):
            self._study.tell(trial, state=optuna.trial.TrialState.FAIL)
            draws = (self._random.ask(self._space) for _ in range(_TRIES))
            if not (drawn := next(filter(self._is_new, draws), None)):
                return None
            self._study.enqueue_trial(drawn.params)
            trial = self._study.ask(self._space)
        values = self._values(trial)
        self._asked[tuple(values.values())] = trial
        return values

    def _is_new(self, trial: optuna.Trial) -> bool:
        values = self._values(trial)
        if (row := tuple(values.values())) in self._met:
            return False
        self._met.add(row)
        return self._accepts(values)

    def _values(self, trial: optuna.Trial) -> Values:
        return {key: rounded(trial.params[key], own) for key, own in self._space.items()}


@contextmanager
def _quietly() -> Iterator[None]:
    """Silence Optuna for a while, so that a user's own studies keep their log lines."""
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", optuna.exceptions.ExperimentalWarning)
            yield
    finally:
        optuna.logging.set_verbosity(verbosity)


class Candidate(NamedTuple):
    """One choice of the searched settings."""

    values: Values
    trials: Sequence[Trial]
    scores: Sequence[float]
    """Each trial's score on the validation split, or NaN if it failed."""
    sample: Sample
    """By seed, the mean over the tasks."""


@dataclass(frozen=True)
class Search:
    """What a search looks for, and the candidates that it has tried."""

    model: Model
    space: Space
    metrics: dict[ValidationTask, str]
    """The tasks, each with the score that is maximised."""
    seeds: Sequence[int]
    candidates: list[Candidate] = field(default_factory=list)

    @property
    def validation(self) -> str:
        return next(iter(self.metrics)).validation

    @property
    def leaders(self) -> list[Candidate]:
        """The candidates that share the highest score. The first counts as the best."""
        means = (own.sample.mean for own in self.candidates if not isnan(own.sample.mean))
        highest = max(means, default=None)
        return [own for own in self.candidates if own.sample.mean == highest]

    def explore(self, budget: int, runner: sweep.Runner) -> list[Failure]:
        """Try up to `budget` candidates. The workers stay between rounds, with compiled code."""
        store, observer = runner.store, runner.observer
        data = [task.data(self.seeds[0]) for task in self.metrics]
        needs, refusals = [(own.schema, Load.of(own)) for own in data], []

        def accepts(values: Values) -> bool:
            try:
                model = with_values(self.model, values)
                for schema, load in needs:
                    check_task(model, schema)
                    check_size(model, load)
            except InputError as reason:
                refusals.append(str(reason))
                return False
            return True

        sampler, failures = Sampler(self.space, accepts), []
        with runner.in_rounds() as run:
            while proposed := sampler.propose(budget - len(self.candidates)):
                failures += run([trial for values in proposed for trial in self._trials(values)])
                for values in proposed:
                    self.candidates.append(candidate := self._scored(values, store))
                    sampler.tell(values, candidate.sample.mean)
                if not self.leaders:
                    break  # When a whole round fails, the settings are unlikely to be the cause.
        if not self.candidates:
            name = self.model.name
            raise InputError(f"{name} cannot run with any searched values: {refusals[0]}")
        if refusals:
            observer.warn(f"passed over values that cannot run, as when {refusals[0]}")
        return failures

    def doubts(self) -> Iterator[str]:
        """Why the best settings may be less well founded than they look."""
        best, *tied = self.leaders
        if tied:
            yield (
                f"{len(tied) + 1} of {len(self.candidates)} candidates tie on the "
                f"{self.validation} validation split, so it cannot choose; the first is taken"
            )
            return
        for key, values in self.space.items():
            if isinstance(values, Range) and best.values[key] in (values.low, values.high):
                where = f"at an end of its range, {as_typed(values)}"
                yield f"the best {key} is {where}; a wider one may do better"

    def method(self) -> str:
        """How the settings were chosen, in a sentence for a paper."""
        scores = listed(f"{metrics.title(m)} on {task.title}" for task, m in self.metrics.items())
        seeds = f"seed{'s' * (len(self.seeds) > 1)} {listed(map(str, self.seeds))}"
        tied = len(self.leaders)
        tie = f" The first of {tied} that tied was taken." if tied > 1 else ""
        blind = listed(task.title for task in self.metrics if _lacks_withheld(task, self.seeds[0]))
        caveat = f" On {blind} it holds no withheld word, so it does not measure binding."
        return (
            f"The settings of {self.model.title} were chosen from "
            f"{counted(len(self.candidates), 'candidate')} by mean {scores}, with {seeds}, on "
            f"{_KINDS[self.validation]}.{caveat * bool(blind)}{tie} No test score was computed."
        )

    def _trials(self, values: Values) -> list[Trial]:
        model = with_values(self.model, values)
        return [Trial(model, task, seed) for task in self.metrics for seed in self.seeds]

    def _scored(self, values: Values, store: Store) -> Candidate:
        trials, count = self._trials(values), len(self.seeds)
        names = [metric for metric in self.metrics.values() for _ in self.seeds]
        records = [history.find(trial, store) for trial in trials]
        scores = [
            record.scores[SPLIT].get(name, nan) if record else nan
            for record, name in zip(records, names, strict=True)
        ]
        examples = sum(record.examples.get(SPLIT, 0) for record in records if record)
        by_seed = {seed: fmean(scores[at::count]) for at, seed in enumerate(self.seeds)}
        keys = [examples_key(t, own) for t, own in zip(trials, records, strict=True) if own]
        is_shared = len(set(keys)) < len(keys)
        return Candidate(values, trials, scores, Sample(by_seed, examples / count, is_shared))


def objective(task: ValidationTask, seeds: Sequence[int], metric: str | None) -> str:
    """The metric to maximise. Scoring the right answers shows which ones every seed has."""
    splits = (task.data(seed).test for seed in seeds)
    perfect = [task.score(split, [example.target for example in split]) for split in splits]
    known = [name for name in perfect[0] if all(name in scores for scores in perfect)]
    metric = metric or metrics.headline(known)
    if metric == metrics.WITHHELD and metric not in known:
        raise InputError(
            f"metric={metric}: {task.name}'s {task.validation} validation split holds no withheld "
            "word; on a task that withholds words, --validation shifted does"
        )
    if metric not in known:
        raise unknown(f"metric of {task.name}'s {task.validation} validation:", metric, known)
    if metric == "seen_share" or not all(scores[metric] for scores in perfect):
        raise InputError(f"metric={metric}: it is maximised, but right answers do not raise it")
    return metric


def _lacks_withheld(task: ValidationTask, seed: int) -> bool:
    """Whether the test set has withheld words, and the validation split has none."""
    tested, validated = (
        any(example.withheld for example in own.data(seed).test) for own in (task.original, task)
    )
    return tested and not validated
