"""The short commands: those that train nothing."""

import shlex
from argparse import Namespace
from pathlib import Path

from nested_models.analysis import compare
from nested_models.cli import catalogue, files, terminal
from nested_models.cli.request import check_splits, file_task, published_choice, sweep_of
from nested_models.cli.terminal import ProgressDisplay
from nested_models.errors import InputError, unknown
from nested_models.models import MODELS, Model
from nested_models.resources import shipped
from nested_models.runs.disk import writing
from nested_models.runs.experiment import Experiment, check_sweep, variants
from nested_models.runs.saved import saved_names
from nested_models.runs.store import Store
from nested_models.runs.trained import load_trial
from nested_models.settings import InputFile
from nested_models.sweep import report
from nested_models.tasks import TASKS, Task
from nested_models.tasks.english.language import english_file
from nested_models.tasks.examples import as_text
from nested_models.training.devices import backend_name, import_keras


def list_(options: Namespace) -> None:
    if (name := options.name) in catalogue.experiment_files().keys() - {*MODELS, *TASKS}:
        raise InputError(f"{name} is an experiment; `run {name} --dry-run` lists it")
    if name:
        for part in catalogue.models_or_tasks(name):
            role = "model" if isinstance(part, Model) else "task"
            rows = [(f"{role}.{key}", str(value)) for key, value in part.flat().items()]
            terminal.show_table(f"Settings of {part.name}", ("key", "value"), rows)
        return
    scripts = map(catalogue.script, catalogue.experiment_files())
    experiments = filter(None, map(catalogue.experiment_in, scripts))
    grids = [(own.name, str(len(own.grid())), own.question) for own in experiments]
    terminal.show_table("Experiments", ("name", "trials", "question"), grids)
    for title, parts in (("Models", MODELS), ("Tasks", TASKS)):
        described = [(part.name, part.title, part.summary) for part in parts.values()]
        terminal.show_table(title, ("name", "label", "what it is"), described)


def report_(options: Namespace) -> None:
    saved = saved_names(Store(options.out).require())
    reports = []
    for name in [options.experiment] if options.experiment else saved:
        experiment, command = _to_report(name, saved), shlex.join(["nested-models", "run", name])
        display, choice = ProgressDisplay(name), published_choice(options)
        sweep = report(
            experiment, options.out, observer=display, command=command, with_published=choice
        )
        reports += [sweep.report] if sweep.report else []
    if not reports:
        wanted = options.experiment or "any kind"
        raise InputError(f"{options.out}: no trial of {wanted} is finished")
    for written in reports:
        terminal.show_report(written)


def _to_report(name: str, saved: list[str]) -> Experiment | str:
    """An experiment that never ran here may still find its trials, since experiments share them."""
    if name in saved or not (name.endswith(".py") or name in catalogue.experiment_files()):
        return name
    experiment = catalogue.experiment_in(catalogue.script(name))
    if experiment is None:
        return Path(name).stem
    return experiment.name if experiment.name in saved else experiment


def predict(options: Namespace) -> None:
    """Each TEXT is one input. Bare words make one sentence, and two bare texts make one pair."""
    trained, texts = load_trial(options.trial, options.out), options.texts
    if trained.schema.max_pair_length and len(texts) == 2 and "|" not in "".join(texts):
        texts = [" | ".join(texts)]
    elif all(len(text.split()) == 1 for text in texts):
        texts = [" ".join(texts)]
    trained.check_shape([trained.parse(text) for text in texts])
    warnings: list[str] = []
    with terminal.backend_silenced():
        import_keras_for(trained.model)
        answers = trained.predict(texts, warn=warnings.append)
    terminal.warn(*warnings)
    for answer in answers:
        terminal.say(as_text(answer))


def export(options: Namespace) -> None:
    trained = load_trial(options.trial, options.out)
    with terminal.backend_silenced():
        import_keras_for(trained.model)
        written = trained.export(options.to)
    terminal.show_written(written)


def import_keras_for(model: Model) -> None:
    if model.uses_keras:
        import_keras(backend_name(), lean=True)


def data(options: Namespace) -> None:
    check_splits(options)
    tasks = catalogue.find("task", [options.task]) if options.task else file_task(options)
    if not tasks:
        raise InputError("name a task, or give --train and --test; `list` shows the tasks")
    task = _one_task(options, tasks, "data exports")
    given = [value.path for value in task.flat().values() if isinstance(value, InputFile)]
    written = {(options.out / f"{split}.jsonl").resolve() for split in ("train", "eval", "test")}
    if own := [path for path in given if path.resolve() in written]:
        raise InputError(f"{own[0]}: the export would overwrite it; give another --out")
    files.export(task, options.seed, options.out)


def score(options: Namespace) -> None:
    if options.set and not options.task:
        raise InputError("--set changes the task that --task names; give both")
    task = None
    if options.task:
        tasks = catalogue.find("task", [options.task])
        task = _one_task(Namespace(set=options.set), tasks, "score takes")
    files.score(options.test, options.predictions, options.columns, task)


def _one_task(options: Namespace, tasks: list[Task], use: str) -> Task:
    sweep = sweep_of(options, [], tasks)
    check_sweep(sweep, [], tasks)
    if len(swept := variants("task", tasks, sweep)) != 1:
        raise InputError(f"{use} one task, and this names {len(swept)}")
    return swept[0]


def compare_(options: Namespace) -> None:
    comparison = compare(
        options.a,
        options.b,
        options.out,
        tasks=options.tasks,
        metric=options.metric,
        experiment=options.experiment,
        interval=options.interval,
        with_published=options.with_published,
    )
    terminal.show_with_notes(comparison.summary)
    terminal.say()
    terminal.show_written(comparison.files)


def starters() -> dict[str, Path]:
    """The starter files by kind: `examples/own_encoder.py` is the `encoder`."""
    files = sorted(shipped("examples").glob("own_*.py"))
    return {file.stem.removeprefix("own_"): file for file in files}


def new(options: Namespace) -> None:
    if options.kind == "wording":
        path = options.file or Path("my_wording.toml")
        _create(path, english_file().read_text(encoding="utf-8"))
        setting = shlex.quote(f"task.wording={path}")
        terminal.say(f"wrote {path}. Edit it, and audit a language model with --set {setting}")
        return
    if (example := starters().get(options.kind)) is None:
        raise unknown("kind of starter file", options.kind, [*starters(), "wording"])
    path = options.file or Path(f"my_{options.kind}.py")
    if path.suffix != ".py" or not str(path).isprintable() or {*'"\\'} & {*path.as_posix()}:
        raise InputError(f"{path}: give the name of a Python file, as my_{options.kind}.py")
    word = shlex.quote(path.as_posix())
    text = example.read_text(encoding="utf-8").replace(f"examples/{example.name}", word)
    _create(path, text)
    terminal.say(f"wrote {path}. Edit it, or try it as it is:")
    for line in text.splitlines():
        if line.startswith("nested-models "):
            terminal.say(line)


def _create(path: Path, text: str) -> None:
    """The system refuses a name that is taken, so nothing is overwritten even in a race."""
    try:
        file = path.open("x", encoding="utf-8")
    except FileExistsError:
        raise InputError(f"{path} exists already, and is left as it is; name another") from None
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    try:
        with writing(path), file:
            file.write(text)
    except BaseException:
        path.unlink()
        raise
