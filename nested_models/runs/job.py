"""What happens in a worker: one trial, from its settings to its folder in the store."""

import csv
import json
import platform
import sys
import traceback
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict
from importlib.metadata import PackageNotFoundError, version
from itertools import islice
from math import isfinite
from pathlib import Path
from threading import Lock
from time import monotonic, process_time
from typing import Any, Literal, NamedTuple

from nested_models.errors import InputError, StoreError, TrainingError
from nested_models.runs.folders import write_json
from nested_models.runs.record import Mistake, Record
from nested_models.runs.store import Store
from nested_models.runs.store_context import StoreContext
from nested_models.runs.trial import Trial
from nested_models.tasks.base import Answer, Example, as_text
from nested_models.tasks.files import example_to_json
from nested_models.training.devices import configure, import_keras, processor

_MISTAKES = 10
_one_at_a_time = Lock()
"""Keras's seeds and the compiled trainers belong to the process, so its threads take turns."""


class Job(NamedTuple):
    """Plain values only, so that any executor can send one."""

    id: str
    trial: dict[str, Any]
    store: str
    threads: int
    checkpoint_seconds: float
    wait: bool = False
    """Whether to wait for another run that has this trial in hand."""
    own_process: bool = False
    """Whether the process does nothing but run jobs."""


class Outcome(NamedTuple):
    status: Literal["finished", "busy", "failed"]
    error: str = ""
    traceback: str = ""

    @classmethod
    def of(cls, error: BaseException) -> "Outcome":
        """The failure that an exception stands for."""
        kind = "" if isinstance(error, InputError | TrainingError) else f"{type(error).__name__}: "
        summary = (kind + str(error)).strip().partition("\n")[0]
        return cls("failed", summary, "".join(traceback.format_exception(error)))


def execute(job: Job) -> Outcome:
    """Run a trial unless it is finished. Only a store that cannot be written raises."""
    store = Store(job.store)
    with _one_at_a_time, store.lock(job.id, job.wait) as held:
        if not held:
            return Outcome("busy")
        if store.record(job.id) is None:
            try:
                _run(job, store)
            except StoreError:
                raise
            except (Exception, SystemExit) as error:
                return Outcome.of(error)
        store.clear_unfinished(job.id)
    return Outcome("finished")


def take_up(job: Job) -> Trial:
    """The job's trial, with this process set up to train it."""
    configure(job.trial["backend"], job.threads)
    trial = Trial.rebuild(job.trial)
    if trial.id != job.id:
        raise InputError("this worker gives the trial another id; install the same version on it")
    if trial.model.uses_keras:
        import_keras(trial.backend, lean=job.own_process)
    return trial


def _run(job: Job, store: Store) -> None:
    trial, device = take_up(job), "CPU"
    if trial.model.uses_keras:
        from nested_models.training import backend

        device = backend.device()
    started, cpu_started = monotonic(), process_time()
    context = StoreContext(store, job.id, job.checkpoint_seconds, device)
    data = trial.task.data(trial.seed)
    trial.model.check(data.schema)
    predictor = trial.model.fit(data.for_training(), trial.seed, context)

    context.progress("scoring", 1)
    scores, test, answers, findings = trial.task.evaluate_predictor(
        predictor.predict, data, trial.seed
    )
    for split, metrics in scores.items():
        if not all(map(isfinite, metrics.values())):
            raise TrainingError(f"a score on the {split} set is not a number")
    wrong = (
        Mistake(
            input=str(example.input), target=as_text(example.target), prediction=as_text(answer)
        )
        for example, answer in zip(test, answers, strict=True)
        if as_text(answer) != as_text(example.target)
    )
    record = Record(
        id=job.id,
        **job.trial,
        kind=data.schema.kind,
        scores=scores,
        chance=trial.task.chance(data),
        examples={split: len(examples) for split, examples in data.splits.items()},
        mistakes=list(islice(wrong, _MISTAKES)),
        notes=[*data.warnings, *trial.model.caveats(data.for_training())],
        facts=context.facts,
        suite=trial.task.task_suite,
        findings=findings,
        device=device,
        processor=processor(),
        threads=job.threads,
        seconds=round(monotonic() - started, 2),
        cpu_seconds=round(process_time() - cpu_started, 2),
        peak_memory_mb=peak_memory_mb(),
        versions=_versions(trial.backend),
    )
    with store.drafting(store.trial_folder(job.id)) as folder:
        (folder / "model").mkdir()
        predictor.save(folder / "model")
        write_json(folder / "schema.json", asdict(data.schema))
        write_json(folder / "trial.json", record.model_dump())
        _write_history(folder / "history.csv", context.history)
        _write_predictions(folder / "predictions.jsonl", test, answers)


def peak_memory_mb() -> int:
    """The most memory that this process has held."""
    if sys.platform == "win32":
        import psutil

        return psutil.Process().memory_info().peak_wset // 10**6
    import resource

    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak * (1 if sys.platform == "darwin" else 1024) // 10**6


def _write_history(path: Path, history: Sequence[tuple[str, int, str, float]]) -> None:
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([("stage", "epoch", "metric", "value"), *history])


def _write_predictions(path: Path, examples: Sequence[Example], answers: Sequence[Answer]) -> None:
    with path.open("w", encoding="utf-8") as file:
        for example, answer in zip(examples, answers, strict=True):
            print(json.dumps(example_to_json(example) | {"prediction": answer}), file=file)


def _versions(backend: str) -> dict[str, str]:
    versions = {"python": platform.python_version()}
    with suppress(PackageNotFoundError):
        versions["nested-models"] = version("nested-models")
    used = [name for name in ("keras", backend, "numpy") if name in sys.modules]
    return versions | {name: sys.modules[name].__version__ for name in used}
