"""Turns the flags of `run` and `data` into an experiment, and the trials of it to run."""

import re
import shlex
import sys
from argparse import Namespace
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from nested_models.cli import catalogue, terminal
from nested_models.errors import InputError
from nested_models.models import Model
from nested_models.runs.experiment import Experiment, variants
from nested_models.runs.trial import Trial
from nested_models.settings import InputFile, Named, digest
from nested_models.tasks import Task
from nested_models.tasks.files import FileTask
from nested_models.training.devices import BACKENDS, backend_name

FILE_FLAGS = ("pretrain-words", "filler-words", "train", "eval", "test", "columns")


def requested(options: Namespace) -> tuple[Experiment, list[Trial]]:
    """The experiment to report, and those of its trials that this command is to run."""
    experiment, is_ready_made = _experiment(options)
    sweep = sweep_of(options, experiment.models, experiment.tasks)
    changed = replace(experiment, sweep={**experiment.sweep, **sweep})
    if options.seeds is not None:
        changed = replace(changed, seeds=options.seeds)
    erased = _erased("model", experiment.models, experiment, changed)
    erased |= _erased("task", experiment.tasks, experiment, changed)
    changed = replace(
        changed,
        models=[model for model in changed.models if model not in erased],
        tasks=[task for task in changed.tasks if task not in erased],
    )
    trials = changed.trials()
    if is_ready_made:
        if own := [name for name in options.models or () if ".py" in name]:
            raise InputError(
                f"--models picks among those of {experiment.name}. To set your own beside them, "
                f"use `run {own[0]} --tasks TASK… --with-published`"
            )
        for role, names in (("model", options.models), ("task", options.tasks)):
            if names:
                parts = getattr(experiment, f"{role}s")
                picked = catalogue.pick(f"{role} of {experiment.name}:", names, parts)
                if lost := [erased[part] for part in picked if part in erased]:
                    raise InputError(f"{lost[0]}; name that one instead")
                trials = [t for t in trials if getattr(t, role).name in {p.name for p in picked}]
        changed = _to_report(experiment, changed, options)
    else:
        changed = _noting_changes(changed, options)
    terminal.warn(*(f"{reason}, so it is left out" for reason in erased.values()))
    if options.name is not None:
        changed = replace(changed, name=options.name)
    if options.shard:
        trials = trials[options.shard[0] :: options.shard[1]]
    return changed, trials


def sweep_of(
    options: Namespace, models: Sequence[Model], tasks: Sequence[Task]
) -> dict[str, list[Any]]:
    """The values of `--set` and of the flags that name files, by key."""
    sweep: dict[str, list[Any]] = {}
    for assignment in options.set:
        key, equals, values = (part.strip() for part in assignment.partition("="))
        if not equals or not all(value.strip() for value in values.split(",")):
            raise InputError(f"--set {assignment}: write KEY=VALUE, as model.epochs=400")
        key = re.sub(r"^model\.inner\.", "model.", key)
        if key in sweep:
            terminal.warn(f"--set {key} is given twice, and the last counts; sweep it as {key}=A,B")
        sweep[key] = [value.strip() for value in values.split(",")]

    keys = {f"model.{key}" for model in models for key in model.flat()}
    keys |= {f"task.{key}" for task in tasks for key in task.flat()}
    flags = {
        "pretrain_words": ("model.outer.pretrain_words", "a nested model"),
        "filler_words": ("task.filler_words", "a role-filler task"),
    }
    if not all(isinstance(task, FileTask) for task in tasks):
        flags |= {split: (f"task.{split}", "a role-filler task") for split in ("train", "test")}
        flags["eval"] = ("task.eval", "your own examples, so leave out --tasks")
    for flag, (key, user) in flags.items():
        if path := getattr(options, flag, None):
            if key not in keys:
                raise InputError(f"--{flag.replace('_', '-')} needs {user}")
            sweep[key] = [InputFile.at(path)]
    if (columns := getattr(options, "columns", None)) is not None:
        if "task.columns" not in keys:
            raise InputError("--columns needs your own examples: --train and --test, and no task")
        sweep["task.columns"] = [columns]
    return sweep


def file_task(options: Namespace) -> list[Task]:
    """The task that `--train` and `--test` make, if they are given."""
    if not options.train:
        return []
    label = getattr(options, "name", None) or ""
    return [FileTask(train=options.train, test=options.test, eval=options.eval, label=label)]


def check_splits(options: Namespace) -> None:
    if bool(options.train) != bool(options.test) or (options.eval and not options.train):
        raise InputError("give both --train and --test")


def as_given(options: Namespace, *flags: str) -> list[str]:
    """The words that repeat those of these flags that the user gave."""
    words = []
    for flag in flags:
        if (value := getattr(options, flag.replace("-", "_"), None)) is not None:
            value = f"{value[0]}-{value[-1]}" if isinstance(value, range) else value
            words += [f"--{flag}", *(value if isinstance(value, list) else [str(value)])]
    return words


def repeating(words: Sequence[str], options: Namespace, models: Sequence[Model]) -> str:
    """A command for a report to quote: these words, under this backend and with these `--set`s."""
    matters = backend_name() != BACKENDS[0] and any(model.uses_keras for model in models)
    backend = [f"KERAS_BACKEND={backend_name()}"] if matters else []
    changes = (word for assignment in options.set for word in ("--set", assignment))
    return shlex.join([*backend, *words, *changes])


def _experiment(options: Namespace) -> tuple[Experiment, bool]:
    """The experiment that is named, or one made from the flags."""
    check_splits(options)
    if isinstance(options.experiment, Experiment):
        return catalogue.with_question(options.experiment, sys.modules["__main__"]), True
    name, own_models, own_tasks = "custom", [], []
    if options.experiment:
        module = catalogue.script(options.experiment)
        if experiment := catalogue.experiment_in(module):
            return experiment, True
        name = re.sub(r"[^\w.-]|^[.-]", "_", Path(options.experiment).stem)
        own_models = catalogue.defined_in(module, "model")
        own_tasks = catalogue.defined_in(module, "task")
        if not own_models and not own_tasks:
            raise InputError(f"{options.experiment}: it defines no experiment, model or task")

    models = catalogue.find("model", options.models or (), own_models) or own_models
    tasks = catalogue.find("task", options.tasks or (), own_tasks) or file_task(options)
    tasks = tasks or own_tasks
    given = {"--models": models, "--tasks (or --train and --test)": tasks}
    if needed := [flag for flag in given if not given[flag]]:
        raise InputError(f"name an experiment, or give {' and '.join(needed)}; `list` shows them")
    return Experiment(name, models, tasks), False


def _erased(
    role: str, parts: Sequence[Named], original: Experiment, changed: Experiment
) -> dict[Named, str]:
    """Each model or task whose difference from another `--set` has erased, with the reason.

    An untrained control that is given epochs would be reported under a label that is false.
    """
    before, after = (
        {part: frozenset(map(digest, variants(role, [part], e.sweep))) for part in parts}
        for e in (original, changed)
    )
    kept: dict[frozenset[str], Named] = {}
    erased = {}
    # A part that `--set` left as it was still deserves its label, so it comes first.
    for part in sorted(parts, key=lambda part: before[part] != after[part]):
        if before[twin := kept.setdefault(after[part], part)] != before[part]:
            erased[part] = f"--set makes the {role} {part.name} the same as {twin.name}"
    return erased


def _to_report(original: Experiment, changed: Experiment, options: Namespace) -> Experiment:
    """Flags that only narrow an experiment leave its report whole."""
    seeds = sorted({*original.seed_list, *changed.seed_list})
    cells = [set(replace(e, seeds=1).grid()) for e in (original, changed)]
    if cells[1] <= cells[0]:
        return replace(original, seeds=seeds)
    return _noting_changes(replace(changed, seeds=seeds), options)


def _noting_changes(experiment: Experiment, options: Namespace) -> Experiment:
    """A setting that all trials share is in no label, so the captions must give it."""
    note = " ".join(filter(None, [experiment.note, *(f"With {s}." for s in options.set)]))
    return replace(experiment, note=note)


def published_choice(options: Namespace) -> bool | list[str]:
    """`--with-published` alone is True."""
    return options.with_published or options.with_published is not None
