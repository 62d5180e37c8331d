"""What happens in a worker: one trial, from its settings to its folder in the store."""

import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import islice
from math import inf, isfinite
from threading import Lock
from time import monotonic, time
from typing import Any, Literal, NamedTuple
from uuid import uuid4
from zlib import crc32

from nested_models.errors import InputError, ServerError, StoreError, TrainingError, one_line
from nested_models.models.base import Predictor, check_task
from nested_models.runs.answers import CheckedPredict, text_scores, with_untaught_classes
from nested_models.runs.disk import writing
from nested_models.runs.folders import write_json
from nested_models.runs.limits import idle_settings
from nested_models.runs.machine import device_of, peak_memory_mb, versions
from nested_models.runs.record import Mistake, Record, write_history, write_model, write_predictions
from nested_models.runs.seeds import globals_kept, seed_globals
from nested_models.runs.store import Store, StoreContext
from nested_models.runs.trial import Files, Trial, files_of
from nested_models.runs.verification import verify_saved
from nested_models.settings.constants import Constants
from nested_models.settings.user_files import set_up
from nested_models.tasks.base import Evaluation
from nested_models.tasks.examples import as_text, is_unanswered
from nested_models.training import lean_keras
from nested_models.training.batches import subseed
from nested_models.training.devices import configure, import_keras, processor
from nested_models.training.gpus import numerics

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
    constants: Sequence[Constants] = ((), ())
    """The `values` of the model's files and of the task's, which `trial` leaves out."""
    folders: Sequence[str] = ()
    """In a job that checks a hosted model, the folders that hold its stored answers."""
    run: str = ""
    """The same for the jobs of one run, and for no others. So a long-lived worker imports the
    user's files again for each run, and Dask does not give a job an earlier run's outcome."""

    @classmethod
    def of(
        cls, trial: Trial, store: Store, threads: int = 1, checkpoint_seconds: float = inf
    ) -> "Job":
        described, root = trial.describe(), str(store.root.absolute())
        job = cls(trial.id, described, root, threads, checkpoint_seconds, run=uuid4().hex)
        return job._replace(constants=[own.values for own in trial.files])

    @property
    def files(self) -> Files:
        pairs = zip(files_of(self.trial["files"]), self.constants, strict=True)
        model, task = (replace(own, values=values) for own, values in pairs)
        return model, task


class Outcome(NamedTuple):
    status: Literal["finished", "busy", "failed"]
    error: str = ""
    traceback: str = ""
    warnings: tuple[str, ...] = ()
    """About the answers of a finished trial. Its record has them too."""

    @classmethod
    def of(cls, error: BaseException) -> "Outcome":
        """The failure that an exception stands for."""
        return cls("failed", one_line(error), "".join(traceback.format_exception(error)))


def execute(job: Job) -> Outcome:
    """Run a trial unless it is finished. Only a fault of the store or of a server raises."""
    store, warnings = Store(job.store), []
    with _one_at_a_time, store.lock(job.id, job.wait) as held:
        if not held:
            return Outcome("busy")
        if store.record(job.id) is None:
            try:
                with globals_kept(), writing(store.trial_folder(job.id)), taken_up(job) as taken:
                    warnings = _run(job, store, *taken)
            except (ServerError, StoreError):
                raise
            except (Exception, SystemExit) as error:
                # A run that finished it meanwhile has cleared its checkpoints under this one.
                if store.record(job.id) is None:
                    return Outcome.of(error)
        store.clear_unfinished(job.id)
    return Outcome("finished", warnings=tuple(warnings))


@contextmanager
def taken_up(job: Job) -> Iterator[tuple[Trial, Callable[[], dict[str, str]]]]:
    """The job's trial, with this process set up to train it, and the function from `set_up`."""
    configure(job.trial["backend"], job.threads)
    if job.own_process and isinstance(job.trial["model"]["type"], str):  # The class is ours.
        lean_keras.enable()
    parts = list(zip(job.files, (job.trial["model"], job.trial["task"]), strict=True))
    with set_up(parts, job.run) as ((model, task), imported):
        trial = Trial(model, task, job.trial["seed"], job.trial["backend"]).reading(job.files)
        if trial.id != job.id:
            raise InputError(
                "this worker gives the trial another id; install the same version on it"
            )
        if trial.model.uses_keras:
            import_keras(trial.backend, lean=job.own_process)
        yield trial, imported


def _run(job: Job, store: Store, trial: Trial, imported: Callable[[], dict[str, str]]) -> list[str]:
    """Train, score, save and verify. It returns the warnings about the model's answers."""
    device = device_of(trial.model)
    context = StoreContext(store, job.id, job.checkpoint_seconds, device, trial.owner)
    started = monotonic()
    seed_globals(subseed(trial.seed, "globals for data"))
    data = trial.task.data(trial.seed)
    check_task(trial.model, data.schema)
    seed_globals(subseed(trial.seed, "globals for training"))
    predictor = trial.model.fit(data.for_training(), trial.seed, context)

    context.progress("scoring", 1)
    predict = CheckedPredict(predictor, data.schema)
    scored = as_answered = trial.task.evaluate_predictor(predict, data, trial.seed)
    if context.eval_scores:
        scored.scores.setdefault("eval", {}).update(context.eval_scores)
    if getattr(predictor, "answers_in_text", False) and "test" in scored.scores:
        scored = with_untaught_classes(trial.task, scored)
        scored.scores["test"] |= text_scores(predictor, scored, trial.seed, context.facts)
        for metrics in scored.scores.values():  # A mean over seeds must count those with none.
            metrics.setdefault("unanswered_rate", 0.0)
    for split, metrics in scored.scores.items():
        if not all(map(isfinite, metrics.values())):
            raise TrainingError(f"a score on the {split} set is not a number")

    with store.drafting(store.trial_folder(job.id)) as folder:
        write_model(folder, predictor, data.schema)
        warnings = [*predict.warnings(), *verify_saved(trial, folder, predict, as_answered)]
        tested = [example.input for example in scored.test]
        record = Record(
            id=job.id,
            **job.trial,
            imported=imported(),
            shared=list(dict.fromkeys(context.shared)),
            finished=time(),
            kind=data.schema.kind,
            scores=scored.scores,
            chance=trial.task.chance(data),
            examples={
                split: len(scored.test or own) if split == "test" else len(own)
                for split, own in data.splits.items()
            },
            test_checksum=f"{sum(crc32(repr(own.input).encode()) for own in data.test):x}",
            mistakes=list(islice(_mistakes(scored), _MISTAKES)),
            notes=[
                *warnings,
                *data.warnings,
                *trial.model.caveats(data.for_training()),
                *(predictor.notes_on(tested) if isinstance(predictor, Predictor) else []),
                *idle_settings(trial.model, data.schema),
            ],
            facts=context.facts,
            suite=trial.task.task_suite,
            findings=scored.findings,
            device=context.device,
            processor=processor(),
            numerics={} if context.device == "CPU" else numerics(),
            threads=job.threads,
            seconds=round(monotonic() - started, 2),
            cpu_seconds=round(sum(context.cpu_spent().values()), 2),
            cpu_seconds_by_part=context.cpu_of_parts | context.cpu_spent(),
            parameters=predictor.parameter_count() if isinstance(predictor, Predictor) else None,
            peak_memory_mb=peak_memory_mb(),
            versions=versions(trial.model, trial.backend),
        )
        write_json(folder / "trial.json", record.model_dump())
        write_history(folder, context.history)
        write_predictions(folder, scored.test, scored.answers)
    return warnings


def _mistakes(scored: Evaluation) -> Iterator[Mistake]:
    for example, answer in zip(scored.test, scored.answers, strict=True):
        target, said = as_text(example.target), as_text(answer)
        if said != target and not is_unanswered(answer):
            yield Mistake(input=str(example.input), target=target, prediction=said)
