"""The `list`, `report`, `predict` and `data` commands."""

from argparse import Namespace
from pathlib import Path

from nested_models.cli import catalogue, files, terminal
from nested_models.cli.progress import ProgressDisplay
from nested_models.cli.request import sweep_of
from nested_models.errors import InputError
from nested_models.models import MODELS, Model
from nested_models.runs.experiment import check_sweep, variants
from nested_models.runs.saved import saved_names
from nested_models.runs.store import Store
from nested_models.runs.trained import load
from nested_models.settings import Named
from nested_models.sweep import report
from nested_models.tasks import TASKS, Task
from nested_models.training.devices import backend_name, import_keras


def list_(options: Namespace) -> None:
    if options.name:
        everything: list[Named] = [*MODELS.values(), *TASKS.values()]
        for part in catalogue.pick("model or task", [options.name], everything):
            role = "model" if isinstance(part, Model) else "task"
            rows = [(f"{role}.{key}", str(value)) for key, value in part.flat().items()]
            terminal.show_table(f"Settings of {part.name}", ("key", "value"), rows)
        return
    scripts = map(catalogue.script, catalogue.experiment_files())
    experiments = filter(None, map(catalogue.experiment_in, scripts))
    terminal.show_table(
        "Experiments",
        ("name", "trials", "question"),
        [(e.name, str(len(e.trials())), e.question) for e in experiments],
    )
    for title, parts in (("Models", MODELS), ("Tasks", TASKS)):
        described = [(part.name, part.title, part.summary) for part in parts.values()]
        terminal.show_table(title, ("name", "label", "what it is"), described)


def report_(options: Namespace) -> None:
    name = options.experiment
    if name and name.endswith(".py"):
        experiment = catalogue.experiment_in(catalogue.script(name))
        name = experiment.name if experiment else Path(name).stem
    names = [name] if name else saved_names(Store(options.out).require())
    sweeps = [report(name, options.out, observer=ProgressDisplay(name)) for name in names]
    if not (reports := [sweep.report for sweep in sweeps if sweep.report]):
        raise InputError(f"{options.out}: no trial of {name or 'any experiment'} is finished")
    for written in reports:
        terminal.show_report(written)


def predict(options: Namespace) -> None:
    """Each TEXT is one input. Bare words make one sentence, and two bare texts make one pair."""
    trained, texts = load(options.trial, options.out), options.texts
    if trained.schema.max_pair_length and len(texts) == 2 and "|" not in "".join(texts):
        texts = [" | ".join(texts)]
    elif all(len(text.split()) == 1 for text in texts):
        texts = [" ".join(texts)]
    trained.schema.check_shape([trained.parse(text) for text in texts])
    with terminal.backend_silenced():
        if trained.model.uses_keras:
            import_keras(backend_name(), lean=True)
        answers = trained.predict(texts)
    for answer in answers:
        terminal.say(answer if isinstance(answer, str) else " ".join(answer))


def data(options: Namespace) -> None:
    known = TASKS.values()
    if options.task.endswith(".py"):
        tasks = catalogue.defined_in(catalogue.script(options.task), Task, known)  # type: ignore[type-abstract]
    else:
        tasks = catalogue.pick("task", [options.task], known)
    sweep = sweep_of(options, [], tasks)
    check_sweep(sweep, [], tasks)
    if len(swept := variants("task", tasks, sweep)) != 1:
        raise InputError(f"data exports one task, and this names {len(swept)}")
    files.export(swept[0], options.seed, options.out)
