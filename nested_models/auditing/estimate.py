"""How long the missing trials will take, judged from stored ones or from the first that runs."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from math import ceil
from statistics import fmean
from time import monotonic

from nested_models.errors import counted, listed
from nested_models.runs import history
from nested_models.runs.placement import place
from nested_models.runs.record import Record
from nested_models.runs.runner import Failure, Observer, run_trials
from nested_models.runs.store import Progress
from nested_models.runs.trial import Trial
from nested_models.sweep import Runner

_PATIENCE = 120
"""If no trial has ended after so many seconds, the estimate rests on how far one has come."""


@dataclass(frozen=True)
class Estimate:
    trials: int
    """How many are still to run."""
    workers: int
    seconds: float
    """Wall-clock time."""
    is_lower_bound: bool = False
    """Whether some of the work could not be timed."""
    grounds: str = ""

    def __str__(self) -> str:
        if not self.trials:
            return "Every trial is finished already."
        units = ((7_200, 3_600, "hour"), (90, 60, "minute"), (0, 1, "second"))
        _, length, unit = next(row for row in units if self.seconds >= row[0])
        bound = "at least" if self.is_lower_bound else "about"
        time = f"{bound} {counted(ceil(self.seconds / length), unit)}"
        work = f"{counted(self.trials, 'trial')} on {counted(self.workers, 'worker')}"
        head = f"{work} will take {time if self.seconds else 'an unknown time'}"
        return f"{head}. This rests on {self.grounds}."


class _Timed(BaseException):
    """Ends a run that was started only for its estimate."""


class Forecast(Observer):
    """Stands in for a runner's observer, and says the estimate as soon as there are grounds."""

    estimate: Estimate | None = None

    def __init__(self, pending: Sequence[Trial], runner: Runner, say: Callable[[str], None]):
        self.runner = replace(runner, observer=self)
        self._pending, self._say, self._observer = pending, say, runner.observer
        self._workers = place(pending, runner.workers).at_most(len(pending)).workers
        self._ends_run, self._is_over, self._started = False, False, monotonic()
        self._stage_starts: dict[tuple[Trial, str], tuple[float, float]] = {}
        """When each stage was first seen, and how far it had come by then."""

        stored = defaultdict(list)
        for name, trial in {trial.task.name: trial for trial in pending}.items():
            for other in (replace(trial, seed=seed).reading(trial.files) for seed in range(10)):
                if record := history.find(other, runner.store):
                    stored[name].append(record.seconds)
        if stored or not pending:
            means = {name: fmean(seconds) for name, seconds in stored.items()}
            each = [means.get(trial.task.name) or fmean(means.values()) for trial in pending]
            self._conclude(each, f"stored trials of {listed(means)}")

    def run_until_known(self, trials: Sequence[Trial]) -> None:
        """Start the trials, and stop once there is an estimate. The store keeps their work."""
        if self.estimate is None and (pending := self.runner.begin(trials, trials, rerun=False)):
            self._say(f"Timing {pending[0]}, for two minutes at most")
            self._ends_run, self._observer = True, Observer()
            with suppress(_Timed), self.runner.working_on(pending) as executor:
                run_trials(pending, self.runner.store, executor, self, 1, checkpoint_seconds=30)

    def say(self, message: str) -> None:
        self._observer.say(message)

    def warn(self, message: str) -> None:
        self._observer.warn(message)

    def planned(self, pending: Sequence[Trial], finished: int) -> None:
        self._observer.planned(pending, finished)

    def close(self) -> None:
        self._observer.close()

    def ended(self, trial: Trial, outcome: Record | Failure) -> None:
        self._observer.ended(trial, outcome)
        self._is_over = len(self._pending) == 1
        if isinstance(outcome, Failure):
            self._conclude([0], f"nothing, since {trial} failed: {outcome.error}", True)
        else:
            seconds = max(min(outcome.seconds, monotonic() - self._started), 0.01)
            self._conclude([seconds], f"the first to finish, {trial}")

    def advanced(self, running: dict[Trial, Progress]) -> None:
        self._observer.advanced(running)
        now = monotonic()
        if running and all(far.is_shared for far in running.values()):
            self._started = now  # A pretrained part is made only once.
        for trial, far in running.items():
            self._stage_starts.setdefault((trial, far.stage), (now, far.done))
        if (elapsed := now - self._started) < _PATIENCE:
            return
        for trial, far in running.items():
            since, done = self._stage_starts[trial, far.stage]
            if done < far.done < 1 and not far.is_shared:
                left = (now - since) / (far.done - done) * (1 - far.done)
                pace = f"the pace of {trial} in its stage {far.stage!r}, which may stop early"
                self._conclude([elapsed + left], pace)
        self._conclude([elapsed], "a first trial that has not ended", True)

    def _conclude(self, seconds: list[float], grounds: str, is_lower_bound: bool = False) -> None:
        """`seconds` are those of typical trials. Only the first estimate counts."""
        if self.estimate is None:
            count, workers = len(self._pending), self._workers
            total = fmean(seconds) * ceil(count / workers) if count else 0
            self.estimate = Estimate(count, workers, total, is_lower_bound, grounds)
            if self._ends_run or not self._is_over:
                self._say(str(self.estimate))
        if self._ends_run:
            raise _Timed
