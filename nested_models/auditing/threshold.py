"""Searches for the fewest training symbols with which a model binds.

Every command imports this file, so pandas, SciPy and matplotlib are loaded only for the report.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from math import ceil, inf, log2
from pathlib import Path
from typing import Any

import numpy as np

from nested_models import sweep
from nested_models.auditing import SEEDS, THROUGH_POINTER, has_our_pointer, with_settings
from nested_models.auditing.findings import TrialFindings
from nested_models.auditing.trials import AUDITED, MAX_SYMBOLS, SizedAudit
from nested_models.auditing.verdicts import BINDS, INCONCLUSIVE, UNFITTED, verdict_of
from nested_models.errors import InputError, counted, listed
from nested_models.models.base import Model
from nested_models.runs.experiment import Experiment
from nested_models.runs.record import Record
from nested_models.runs.runner import Failure, Observer
from nested_models.runs.store import Store
from nested_models.tasks.base import Task
from nested_models.tasks.questions import FITTED
from nested_models.tasks.rule import BaseRule
from nested_models.tasks.survey import survey_of

MOST = 1_280
_STEPS = 4
"""The numbers that may be tried between one and its double."""


@dataclass(frozen=True)
class Threshold:
    """What a search for the fewest training symbols found."""

    answer: str
    """In a few sentences, which also say why there is no threshold."""
    symbols: int | None
    """The geometric mean over seeds, or None unless each has a threshold in the searched range."""
    interval: tuple[int, int] | None
    outcomes: dict[int, dict[int, str]]
    """By seed and number of symbols: the audit's verdict, or `did not fit`."""
    files: Sequence[Path] = ()
    failures: Sequence[Failure] = ()


def threshold(
    model: Model,
    out: str | Path = "runs",
    *,
    task: str | Task = "copy_reverse",
    most: int = MOST,
    seeds: int | Sequence[int] = SEEDS,
    settings: Mapping[str, Any] | None = None,
    workers: int | None = None,
    timeout: float | None = None,
    observer: Observer | None = None,
) -> Threshold:
    """Find the fewest training symbols, up to `most`, with which a model binds on one task.

    A model binds if its audit finds the rule, recombination and new symbols. For each seed the
    number is multiplied by four until it does, and then bisected on a log scale. `task` is a
    `Rule`, or the name of a built-in one. The other arguments are those of `audit`.
    """
    from nested_models.auditing import threshold_report

    sweep.check_start("search", workers, timeout=timeout)
    if not isinstance(model, Model):
        raise InputError(f"threshold takes an instance of Model, not {model!r}")
    model, [audited, *others] = with_settings(model, [task], None, settings or {})
    if others or not isinstance(audited.original, BaseRule):
        rules = [name for name, own in AUDITED.items() if isinstance(own, BaseRule)]
        raise InputError(
            f"threshold takes one rule, and {getattr(task, 'name', task)} is not one; give a Rule "
            f"of your own, or choose from {', '.join(rules)}"
        )
    fewest = survey_of(audited.original).fewest_trained
    if not isinstance(most, int) or most % 2 or not fewest <= most <= MAX_SYMBOLS:
        raise InputError(f"most={most!r}: give an even number from {fewest} to {MAX_SYMBOLS:,}")
    sized = SizedAudit(**dict(audited) | {"longer": False}).taken_from(audited.named_in)
    sized.replace(training_symbols=most).questions(0)  # A fault is refused before any training.
    running = {own.seed: own for own in Experiment("threshold", [model], [sized], seeds).trials()}
    outcomes: dict[int, dict[int, str]] = {seed: {} for seed in running}
    counts, store, failures, ended = candidates(fewest, most), Store(out), list[Failure](), {}

    observer = observer or Observer()
    with sweep.Runner(store, observer, workers, timeout=timeout).in_rounds() as run:
        while wanted := [(s, n) for s in running if (n := next_count(counts, outcomes[s]))]:
            left = max(most_rounds(counts, outcomes[seed]) for seed, _ in wanted)
            tried = listed(f"{count:,}" for count in sorted({count for _, count in wanted}))
            observer.say(f"Trying {tried} training symbols; at most {counted(left, 'round')} to go")
            trials = [
                replace(running[s], task=sized.replace(training_symbols=n)).reading(
                    running[s].files
                )
                for s, n in wanted
            ]
            failures += run(trials)
            for (seed, count), trial in zip(wanted, trials, strict=True):
                if record := store.record(trial.id):
                    outcomes[seed][count] = _outcome(record)
                    ended[seed, count] = outcomes[seed][count], record
                else:
                    del running[seed]

    changes = "".join(f" with {key}={value}" for key, value in (settings or {}).items())
    subject = f"{model.title} on {sized.name}{changes}"
    if failures:
        found = Threshold(f"The search is unfinished: {failures[0].error}", None, None, outcomes)
        return replace(found, failures=failures)
    found = conclude(subject, outcomes)
    if has_our_pointer(record for _, record in ended.values()):
        found = replace(found, answer=found.answer + THROUGH_POINTER)
    folder = store.report_folder(store.report_name("threshold", model.name, sized.name))
    files = threshold_report.write(folder, subject, found.answer, found.interval, ended)
    return replace(found, files=files)


def candidates(fewest: int, most: int) -> list[int]:
    """Even numbers, evenly spaced on a log scale."""
    steps = range(ceil(_STEPS * log2(most / fewest)))
    return sorted({2 * round(fewest * 2 ** (step / _STEPS) / 2) for step in steps} | {most})


def next_count(counts: Sequence[int], outcomes: Mapping[int, str]) -> int | None:
    """It starts from below, since a model may bind with some symbols and not fit many more."""
    low, high = bracket(outcomes)
    if not (between := [count for count in counts if low < count < high]):
        return None
    if high < inf:
        return between[len(between) // 2]
    return between[: 2 * _STEPS][-1] if outcomes else between[0]


def most_rounds(counts: Sequence[int], outcomes: dict[int, str]) -> int:
    """The most trials that a seed may still need."""
    if not (count := next_count(counts, outcomes)):
        return 0
    return 1 + max(most_rounds(counts, outcomes | {count: own}) for own in (BINDS, INCONCLUSIVE))


def bracket(outcomes: Mapping[int, str]) -> tuple[int, float]:
    """The fewest symbols with which a seed bound, after the most that it had below that, or 0."""
    high = min((count for count, own in outcomes.items() if own == BINDS), default=inf)
    return max((count for count in outcomes if count < high), default=0), high


def conclude(subject: str, outcomes: dict[int, dict[int, str]]) -> Threshold:
    """The interval is on a log scale, and reaches as far as each seed's bracket allows."""
    from nested_models.analysis.statistics import Sample

    ends, symbols, interval = {seed: bracket(own) for seed, own in outcomes.items()}, None, None
    if all(low and high < inf for low, high in ends.values()):
        lows = Sample({seed: log2(low + 2) for seed, (low, _) in ends.items()})  # Counts are even.
        highs = Sample({seed: log2(high) for seed, (_, high) in ends.items()})
        least = np.nanmin([lows.mean, lows.interval()[0], highs.interval()[0]])
        greatest = np.nanmax([highs.mean, lows.interval()[1], highs.interval()[1]])
        symbols, interval = round(2**highs.mean), (round(2**least), round(2**greatest))
        basis = "the search's last step, which says nothing of other seeds"
        if len(ends) > 1:
            basis = f"a 95% t interval over {len(ends)} seeds, widened by the search's last step"
        answer = (
            f"{subject} binds from {symbols:,} training symbols [{interval[0]:,}–{interval[1]:,}]."
        )
        answer += f" The interval is {basis}."
    else:
        seeds = defaultdict(list)
        for seed, (low, high) in ends.items():
            said = f"binds from {high:,} training symbols"
            if high == inf:
                said = f"was not found to bind with up to {low:,} training symbols"
            elif not low:
                said = (
                    f"binds already with {high} training symbols, the fewest that the task allows"
                )
            seeds[said].append(str(seed))
        clauses = (f"{said} (seed {listed(own)})" for said, own in seeds.items())
        answer = f"{subject} {', and '.join(clauses)}, so there is no threshold to give."

    for outcome, said in ((UNFITTED, "did not fit"), (INCONCLUSIVE, "got an inconclusive audit")):
        counts = sorted(n for own in outcomes.values() for n in own if own[n] == outcome)
        if where := listed(map(str, counts), len(counts)):
            answer += f" With {where} symbols, a seed {said}, which is no evidence against binding."
    return Threshold(answer, symbols, interval, outcomes)


def _outcome(record: Record) -> str:
    if record.scores["train"]["accuracy"] < FITTED:
        return UNFITTED
    return verdict_of([TrialFindings.model_validate(record.findings).profile])
