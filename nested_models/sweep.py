"""Runs an experiment and reports on it: the two calls that the command line is built on."""

from __future__ import annotations

import shlex
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Executor
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field
from functools import cache, lru_cache
from numbers import Real
from pathlib import Path
from time import time
from typing import TYPE_CHECKING

from nested_models.errors import InputError
from nested_models.runs import cost, history
from nested_models.runs.disk import writing
from nested_models.runs.experiment import Experiment
from nested_models.runs.limits import check
from nested_models.runs.placement import place
from nested_models.runs.renewal import Renewal
from nested_models.runs.runner import Failure, Observer, run_trials
from nested_models.runs.saved import SavedExperiment, saved_names
from nested_models.runs.store import Say, Store
from nested_models.runs.trial import Result, Trial
from nested_models.runs.workers import Workers, keep_replacing_workers
from nested_models.settings import InputFile, Settings
from nested_models.settings.base import contents
from nested_models.settings.description import has_users_code
from nested_models.settings.sources import importing
from nested_models.training.devices import require_backend

if TYPE_CHECKING:
    from nested_models.analysis.report import Report

MAX_WORKERS = 1_024
MAX_TIMEOUT = 1_000_000


@dataclass(frozen=True)
class Sweep:
    """What an experiment has come to."""

    results: list[Result]
    """Every finished trial, whichever run finished it."""
    failures: list[Failure]
    report: Report | None
    """None while no trial is finished."""


def run(
    experiment: Experiment,
    out: str | Path = "runs",
    *,
    workers: int | None = None,
    threads: int = 1,
    executor: Executor | None = None,
    only: Sequence[Trial] | None = None,
    checkpoint_seconds: float = 30,
    observer: Observer | None = None,
    command: str | None = None,
    timeout: float | None = None,
    with_published: bool | Sequence[str] = False,
    rerun: bool = False,
) -> Sweep:
    """Run the trials that the store at `out` lacks, and write the experiment's report.

    They run on `executor`, or else in `workers` processes of this machine, on `threads` threads
    each. `only` narrows them to some of `experiment.trials()`. `command` is what the report gives
    as the way to repeat it. `observer` is how the command line shows progress. A trial that
    takes more than `timeout` seconds is stopped and fails; that needs workers of this machine.
    `with_published` adds the package's own scores on the same data to the report: those of the
    usual models, or of the named ones. `rerun` sets stored trials aside and runs them again.
    """
    check_start("run", workers, threads, timeout, has_executor=executor is not None)
    if with_published:
        from nested_models.analysis.published import published_beside

        published_beside([], with_published)  # An unknown name is refused before anything trains.
    runner = Runner(Store(out), observer or Observer(), workers, threads, executor, timeout)
    saved = SavedExperiment(experiment, experiment.trials(), command or this_script())
    chosen = saved.trials if only is None else only
    pending = runner.begin(saved.trials, chosen, rerun)
    return runner.finish(saved, chosen, pending, checkpoint_seconds, with_published)


@dataclass(frozen=True)
class Runner:
    """A store, and the workers that fill it."""

    store: Store
    observer: Observer
    workers: int | None = None
    threads: int = 1
    executor: Executor | None = None
    timeout: float | None = None
    started: float = field(default_factory=time)

    def begin(self, trials: Sequence[Trial], chosen: Sequence[Trial], rerun: bool) -> list[Trial]:
        """Those of `chosen` that are to run, once all that is out of date has been set aside."""
        pending = plan(chosen, self.store, self.observer, trials, rerun)
        self.store.prepare()
        renewal = Renewal(self.store, self.observer.say, self.working_on)
        renewal.renew(trials, chosen if rerun else ())
        history.note_asked(trials, self.store)
        missing = _missing(chosen, self.store)
        if len(missing) > len(pending):
            missing = plan(missing, self.store, Observer(), trials)
            for line in cost.forecast(missing):
                self.observer.say(line)
        return missing

    def finish(
        self,
        saved: SavedExperiment,
        chosen: Sequence[Trial],
        pending: Sequence[Trial],
        checkpoint_seconds: float = 30,
        with_published: bool | Sequence[str] = False,
    ) -> Sweep:
        """Run the pending trials, and write the report."""
        store, failures = self.store, []
        _missing(saved.trials, store)  # So that they are saved under the ids that the store has.
        saved.save(store)
        with self.reporting_cost(chosen), closing(self.observer):
            self.observer.planned(pending, len({trial.id for trial in chosen}) - len(pending))
            if pending:
                with self.working_on(pending) as executor:
                    options = self.observer, self.threads, checkpoint_seconds
                    failures = run_trials(pending, store, executor, *options)
        return _write_report(saved, store, failures, Observer(), with_published)

    @contextmanager
    def in_rounds(self) -> Iterator[Callable[[Sequence[Trial]], list[Failure]]]:
        """For a search: a function that runs some trials. The workers stay between its calls."""
        executor, has_begun = None, False

        def run_round(trials: Sequence[Trial]) -> list[Failure]:
            nonlocal executor, has_begun
            if has_begun:  # The first round has checked what the store holds.
                pending = plan(trials, self.store, self.observer)
            else:
                pending, has_begun = self.begin(trials, trials, rerun=False), True
            if not pending:
                return []
            executor = executor or stack.enter_context(self.working_on(pending))
            with closing(self.observer):
                self.observer.planned(pending, len(trials) - len(pending))
                return run_trials(pending, self.store, executor, self.observer, 1, 30)

        with ExitStack() as stack:
            yield run_round

    @contextmanager
    def reporting_cost(self, trials: Sequence[Trial]) -> Iterator[None]:
        """Say what hosted models have used, also after an error or Ctrl-C."""
        try:
            yield
        finally:
            for name, total in cost.used(trials, self.store, self.started).items():
                self.observer.say(f"In this run {name} answered {total}.")

    @contextmanager
    def working_on(self, trials: Sequence[Trial]) -> Iterator[Executor]:
        try:
            if self.executor:
                keep_replacing_workers(self.executor)
                yield self.executor
            else:
                options = self.workers, self.threads, self.timeout, self.observer
                with local_workers(trials, *options) as workers:
                    yield workers
        finally:
            self.store.clear_drafts()


def check_start(
    what: str,
    workers: int | None,
    threads: int = 1,
    timeout: float | None = None,
    has_executor: bool = False,
) -> None:
    """Refuse to start workers from a file that is being imported, or with unusable options."""
    if importing.get():
        raise InputError(f'start the {what} under `if __name__ == "__main__":`')
    for name, count in (("workers", workers), ("threads", threads)):
        if count is not None and not 1 <= count <= MAX_WORKERS:
            raise InputError(f"{name}={count}: give a number from 1 to {MAX_WORKERS:,}")
    if timeout is not None and not (isinstance(timeout, Real) and 0 < timeout <= MAX_TIMEOUT):
        raise InputError(f"timeout={timeout!r}: give seconds, above 0 and up to {MAX_TIMEOUT:,}")
    if timeout is not None and has_executor:
        raise InputError(
            "timeout can stop only workers of this machine, not those of a Dask scheduler or "
            "another executor; leave it out, and limit the time of the cluster's jobs"
        )


def plan(
    trials: Sequence[Trial],
    store: Store,
    observer: Observer,
    among: Sequence[Trial] = (),
    rerun: bool = False,
) -> list[Trial]:
    """The trials that are still to run, once they are known to be possible. It writes nothing."""
    for file in {file for trial in trials for file in _input_files(trial.model, trial.task)}:
        if file.path.exists():
            file.unchanged()  # Its stored scores would be those of what it held before.
    pending = _distinct(trials) if rerun else _missing(trials, store, observer.warn)
    warn_once = cache(observer.warn)
    for warning in check(pending, [*trials, *among]):
        warn_once(warning)
    if pending:
        require_backend(pending[0].backend)
    for line in cost.forecast(pending):
        observer.say(line)
    return pending


@lru_cache(maxsize=1_024)
def _input_files(*parts: Settings) -> list[InputFile]:
    return list(contents(parts, InputFile))


def _missing(trials: Sequence[Trial], store: Store, warn: Say | None = None) -> list[Trial]:
    found = ((trial, history.find(trial, store, warn)) for trial in trials)
    return _distinct(t for t, record in found if not record or history.changed_imports(t, record))


def _distinct(trials: Iterable[Trial]) -> list[Trial]:
    first: dict[str, Trial] = {}
    return [trial for trial in trials if first.setdefault(trial.id, trial) is trial]


def report(
    experiment: Experiment | str,
    out: str | Path = "runs",
    *,
    observer: Observer | None = None,
    command: str | None = None,
    with_published: bool | Sequence[str] = False,
) -> Sweep:
    """Write a report without training. A name means that experiment as it last ran here."""
    store, observer = Store(out).require(), observer or Observer()
    if isinstance(experiment, str):
        saved = SavedExperiment.load(store, experiment, observer.warn)
    else:
        saved = SavedExperiment(experiment, experiment.trials(), command or this_script())
        # The ids of a user's trials depend on the script that ran them, which may be another.
        is_elsewhere = has_users_code([*experiment.models, *experiment.tasks]) and not any(
            history.find(trial, store) for trial in saved.trials
        )
        if is_elsewhere and experiment.name in saved_names(store):
            saved = SavedExperiment.load(store, experiment.name, observer.warn)
    return _write_report(saved, store, [], observer, with_published)


def this_script() -> str:
    """The command that started this process."""
    return shlex.join(["python", *sys.argv])


def local_workers(
    pending: Sequence[Trial],
    count: int | None,
    threads: int,
    timeout: float | None,
    observer: Observer,
) -> Executor:
    placement = place(pending, count, threads)
    for warning in placement.warnings:
        observer.warn(warning)
    return Workers(placement.at_most(len(pending)), threads, pending[0].backend, timeout)


def _write_report(
    saved: SavedExperiment,
    store: Store,
    failures: list[Failure],
    observer: Observer,
    with_published: bool | Sequence[str],
) -> Sweep:
    from nested_models.analysis.report import write_report

    # One report at a time, so that the last to be written has seen every trial that ended before.
    with store.lock(f"report-{saved.experiment.name}"):
        records = [(trial, history.find(trial, store, observer.warn)) for trial in saved.trials]
        results = [Result(trial, record) for trial, record in records if record]
        if not results:
            return Sweep([], failures, None)
        with writing(folder := store.report_folder(saved.experiment.name)):
            written = write_report(
                saved.experiment, results, folder, saved.command, saved.trials, with_published
            )
    # Where the lock does not reach the last shard, this may have replaced that one's whole report.
    missing = [trial for trial, record in records if not record]
    if missing and all(store.record(trial.id) for trial in missing):
        return _write_report(saved, store, failures, observer, with_published)
    return Sweep(results, failures, written)
