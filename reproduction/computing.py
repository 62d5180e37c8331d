"""Runs published trials: those that are missing, or a few again to check their scores."""

from collections.abc import Mapping, Sequence
from math import inf
from random import sample
from tempfile import TemporaryDirectory
from time import monotonic

from nested_models import InputError
from nested_models.cli import catalogue, terminal
from nested_models.cli.terminal import ProgressDisplay
from nested_models.errors import listed
from nested_models.runs.record import Record
from nested_models.runs.runner import Failure, run_trials
from nested_models.runs.store import Progress, Store
from nested_models.runs.trial import Trial, distinct_names
from nested_models.sweep import local_workers, plan
from nested_models.training.devices import processor
from reproduction.merging import difference
from reproduction.outside_data import missing
from reproduction.study import Study

_THREADS = 1
"""Scores repeat exactly only on the same number of threads."""
_CHECKPOINT_SECONDS = 30


class _OutOfTimeError(Exception):
    pass


class _TimedDisplay(ProgressDisplay):
    """The runner tells it twice a second how things go, and so it can end the run."""

    def __init__(self, name: str, minutes: float) -> None:
        super().__init__(name)
        self._deadline = monotonic() + 60 * minutes
        self.failures = 0

    def advanced(self, running: dict[Trial, Progress]) -> None:
        if monotonic() > self._deadline:
            raise _OutOfTimeError
        super().advanced(running)

    def ended(self, trial: Trial, outcome: Record | Failure) -> None:
        self.failures += isinstance(outcome, Failure)
        super().ended(trial, outcome)


def select(
    studies: Sequence[Study], seeds: Sequence[int], models: Sequence[str], tasks: Sequence[str]
) -> list[Trial]:
    """The planned trials with these seeds, models and tasks. An empty list stands for all."""
    planned = [trial for study in studies for trial in study.planned]
    trials = [trial for trial in planned if not seeds or trial.seed in seeds]
    for role, names in (("model", models), ("task", tasks)):
        if names:
            picked = catalogue.pick(role, names, (getattr(trial, role) for trial in planned))
            trials = [trial for trial in trials if getattr(trial, role) in picked]
    if not trials:
        raise InputError("no published trial has these seeds, models and tasks")
    runnable = [trial for trial in trials if not missing(trial)]
    if paths := [str(path) for trial in trials for path in missing(trial)]:
        terminal.warn(
            f"{len(trials) - len(runnable)} trials are left out, since there is no "
            f"{listed(paths, 3)}. NESTED_MODELS_DATA names the folder that holds such data"
        )
    return runnable


def compute(
    trials: Sequence[Trial],
    store: Store,
    workers: int | None,
    minutes: float = inf,
    among: Sequence[Trial] = (),
) -> bool:
    """Run those that the store lacks, until the time is up. False if any of them failed.

    `among` holds the rest of their experiments, where a setting may apply that does not here.
    """
    display = _TimedDisplay(str(store.root), minutes)
    pending = plan(trials, store, display, among)
    display.planned(pending, len({trial.id for trial in trials}) - len(pending))
    if not pending:
        return True
    try:
        with local_workers(pending, workers, _THREADS, None, display) as executor:
            run_trials(pending, store, executor, display, _THREADS, _CHECKPOINT_SECONDS)
    except _OutOfTimeError:
        terminal.say("Out of time. The same command goes on from the last checkpoints")
    finally:
        display.close()
    return not display.failures


def verify(
    trials: Sequence[Trial], committed: Mapping[str, Record], count: int, workers: int | None
) -> bool:
    """Rerun some of the committed ones in an empty store. True if every score is the same."""
    finished = list({trial.id: trial for trial in trials if trial.id in committed}.values())
    if len(finished) < count:
        raise InputError(f"cannot pick {count} of the {len(finished)} trials that figures/ has")
    here = processor()
    alike = [trial for trial in finished if committed[trial.id].processor == here]
    if len(alike) < count:
        terminal.warn(f"few trials ran on a processor like this ({here}), so scores may differ")
        alike = finished
    picked, names = sample(alike, count), distinct_names(finished)
    with TemporaryDirectory(prefix="nested-models-verify-") as folder:
        store = Store(folder)
        store.prepare()
        compute(picked, store, workers, among=trials)
        records = {trial.id: store.record(trial.id) for trial in picked}
    differences = {
        trial_id: difference(committed[trial_id], record) if record else "it failed"
        for trial_id, record in records.items()
    }
    for trial_id, found in differences.items():
        terminal.say(f"{trial_id}  {names[trial_id]}: {found or 'the same scores'}")
    return not any(differences.values())
