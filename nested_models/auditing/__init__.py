"""Does this model bind variables? Its profile on some tasks, and a verdict, on one page.

Every command imports this file, so pandas and matplotlib are loaded only for the page.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from nested_models import sweep
from nested_models.adapters.prompted import BlackBox
from nested_models.auditing.estimate import Estimate, Forecast
from nested_models.auditing.findings import Audit, Findings, TrialFindings
from nested_models.auditing.judge import refused_longer
from nested_models.auditing.trials import AuditTask, choose
from nested_models.auditing.verdicts import BINDS, conclude
from nested_models.errors import InputError, counted, listed
from nested_models.models.base import Model, check_task
from nested_models.models.baselines import POINTER_READOUT
from nested_models.runs import cost
from nested_models.runs.experiment import Experiment, check_sweep, variants
from nested_models.runs.record import Record
from nested_models.runs.runner import Failure, Observer
from nested_models.runs.saved import SavedExperiment
from nested_models.runs.store import Say, Store
from nested_models.runs.trial import Result, Trial
from nested_models.tasks.base import Schema, Task
from nested_models.tasks.english.base import StoryTask

SEEDS = 3
THROUGH_POINTER = " It answers through our pointer, which can name any symbol of its input."


def audit(
    model: Model,
    out: str | Path = "runs",
    *,
    seeds: int | Sequence[int] | None = None,
    settings: Mapping[str, Any] | None = None,
    workers: int | None = None,
    estimate_only: bool = False,
    say: Callable[[str], None] = print,
    observer: Observer | None = None,
    command: str | None = None,
    tasks: Sequence[str | Task] | None = None,
    examples: int | None = None,
    timeout: float | None = None,
    rerun: bool = False,
    with_published: bool | Sequence[str] = False,
) -> Audit:
    """Train a model on each task that it accepts, question it, and give its profile and verdict.

    `tasks` holds names of tasks or groups, `Rule`s and `FileTask`s. `settings` look like
    `{"task.mix": 0.1}`, and `examples` caps the predictions of a task and seed. `say` is told
    how long the trials will take, as soon as that is known; `estimate_only` ends there.
    `with_published` sets the model among all the published audits, or the named ones, on the tasks
    that they share. The other arguments are those of `run`.
    """
    sweep.check_start("audit", workers, timeout=timeout)
    if not isinstance(model, Model):
        raise InputError(f"audit takes an instance of Model, not {model!r}")
    settings, store, command = dict(settings or {}), Store(out), command or sweep.this_script()
    tasks = ["english" if model.reads_text else "symbols"] if tasks is None else tasks
    model, chosen = with_settings(model, tasks, examples, settings)
    rivals = None
    if with_published:
        from nested_models.auditing.leaderboard import published_for

        rivals = published_for(chosen, with_published)
    if seeds is None:  # Where nothing is trained, another seed would only ask other stories.
        is_in_text = all(isinstance(task.original, StoryTask) for task in chosen)
        seeds = 1 if is_in_text and model.reads_text else SEEDS
    changes = ", ".join(f"{key}={settings[key]}" for key in settings)
    experiment = Experiment(
        name="audit",
        models=[model],
        tasks=chosen,
        seeds=seeds,
        question=f"Does {model.title} bind variables?",
        note=f"With {changes}" if changes else "",
    )
    seed_list = list(dict.fromkeys(map(int, experiment.seed_list)))
    accepted, refused, too_long = accepted_tasks(model, chosen, seed_list[0])
    for name, reason in refused.items():
        say(f"{model.name} refuses {name}: {reason}")

    store.prepare()
    experiment = replace(experiment, name=store.report_name("audit", model.name))
    runner = sweep.Runner(store, observer or _Saying(say), workers, timeout=timeout)
    expected, done, usage = None, sweep.Sweep([], [], None), dict[str, str]()
    if accepted:
        trials = (experiment := replace(experiment, tasks=list(accepted))).trials()
        if estimate_only:
            return Audit(refused, _estimate(trials, runner, say, rerun))
        # Long answers take longest to learn. Started last, they would leave other workers idle.
        # The first trial keeps its place, since the estimate should rest on an ordinary one.
        lengths = {task.name: schema.max_target_length for task, schema in accepted.items()}
        pending = runner.begin(trials, trials, rerun)
        pending[1:] = sorted(pending[1:], key=lambda trial: -lengths[trial.task.name])
        forecast = Forecast(pending, runner, say)
        done = forecast.runner.finish(SavedExperiment(experiment, trials, command), trials, pending)
        expected = forecast.estimate
        spans = {"This run": runner.started, "All runs in this store": 0}
        usage = {s: own for s in spans for own in cost.used(trials, store, spans[s]).values()}
        if stored := len(trials) - len(pending):
            say(
                f"This verdict comes from the store in {store.root}, for {stored} of "
                f"{counted(len(trials), 'trial')}; --rerun asks the model afresh"
            )
    elif estimate_only:
        return Audit(refused)

    errors = {failure.trial.task.name: failure.error for failure in done.failures}
    why = {"settings": settings, "refused": refused, "errors": errors}
    findings = findings_of(model, chosen, seed_list, done.results, too_long, **why)
    from nested_models.auditing.page import publish

    folder = store.report_folder(experiment.name)
    unused = [model.unused_settings(schema) for schema in accepted.values()]
    idle = {f"model.{key}" for own in unused for key in own if all(key in one for one in unused)}
    found = publish(findings, folder, command, model, done.results, usage, idle, rivals)
    page = found.page if done.results else None
    return replace(found, refused=refused, estimate=expected, page=page, failures=done.failures)


def _estimate(trials: list[Trial], runner: sweep.Runner, say: Say, rerun: bool) -> Estimate | None:
    forecast = Forecast(sweep.plan(trials, runner.store, runner.observer, rerun=rerun), runner, say)
    if not isinstance(model := trials[0].model, BlackBox):
        forecast.run_until_known(trials)
    elif not forecast.estimate:
        say(f"Only the audit itself can time {model.name}, since asking it may cost money")
    return forecast.estimate


def findings_of(
    model: Model,
    tasks: Sequence[AuditTask],
    seeds: Sequence[int],
    results: Sequence[Result],
    too_long: Mapping[str, str],
    **options: Any,
) -> Findings:
    """`too_long` says why a task's longer inputs were not asked. `options` go to `conclude`."""
    each = {}
    for trial, record in results:
        each[trial.task.name, trial.seed] = own = TrialFindings.model_validate(record.findings)
        if reason := too_long.get(trial.task.name):
            own.profile.update((refusal := refused_longer(reason)).profile)
            own.checks.update(refusal.checks)
    found = conclude(model.title, tasks, seeds, each, warnings=_notes(results), **options)
    for trial, record in results:
        task = found.tasks[trial.task.name]
        # A GPU or a server does work that the CPU time would leave out.
        if record.device == "CPU" and not isinstance(model, BlackBox):
            task.cpu_seconds[trial.seed] = record.cpu_seconds_by_part
        if record.parameters is not None and record.parameters >= (task.parameters or 0):
            found.tasks[trial.task.name] = task.model_copy(update={"parameters": record.parameters})
    invariance, answer = model.built_in.invariance, found.answer
    if found.verdict.startswith(BINDS) and invariance.endswith("built in"):
        answer += f" Its invariance to renaming is {invariance}, so it did not have to learn that."
    points = has_our_pointer(record for _, record in results)
    about = {"invariance": invariance, "pointer_added": points}
    return found.model_copy(update=about | {"answer": answer + THROUGH_POINTER * points})


def has_our_pointer(records: Iterable[Record]) -> bool:
    return any(str(own.facts.get("readout")).startswith(POINTER_READOUT) for own in records)


class _Saying(Observer):
    def __init__(self, say: Say) -> None:
        self._say = say

    def say(self, message: str) -> None:
        self._say(message)

    def ended(self, trial: Trial, outcome: Record | Failure) -> None:
        if isinstance(outcome, Record) and outcome.findings:
            self._say(f"{trial}: {outcome.findings['summary']}")


def _notes(results: Sequence[Result]) -> list[str]:
    """The trials' caveats, each with its tasks."""
    tasks = defaultdict(list)
    for trial, record in results:
        for note in record.caveats:
            tasks[note].append(trial.task.title)
    return [f"On {listed(own, len(own))}, {note.rstrip('.')}." for note, own in tasks.items()]


def with_settings(
    model: Model, tasks: Sequence[str | Task], examples: int | None, settings: Mapping[str, Any]
) -> tuple[Model, list[AuditTask]]:
    """The model and the tasks of an audit, each with its own of these settings."""
    own = {key: [value] for key, value in settings.items() if not key.startswith("task.")}
    check_sweep(own, [model], [])
    [model] = variants("model", [model], own)
    examples = model.audit_examples if examples is None else examples
    return model, choose(tasks, examples, {k: settings[k] for k in settings if k not in own})


def accepted_tasks(
    model: Model, tasks: Sequence[AuditTask], seed: int
) -> tuple[dict[AuditTask, Schema], dict[str, str], dict[str, str]]:
    """The tasks that the model accepts, and why it refuses the others or their longer inputs."""
    accepted, refused, too_long = {}, {}, {}
    for task in tasks:
        questions = task.questions(seed)
        if not (reason := _refusal(model, questions.schema)):
            accepted[task] = questions.schema
        elif questions.short_schema and not _refusal(model, questions.short_schema):
            accepted[task.replace(longer=False)], too_long[task.name] = questions.schema, reason
        else:
            refused[task.name] = reason
    return accepted, refused, too_long


def _refusal(model: Model, schema: Schema) -> str:
    try:
        check_task(model, schema)
    except InputError as reason:
        return str(reason) or "no reason given"
    return ""
