"""Finds experiments, models and tasks by name, or in a user's file."""

import inspect
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from types import ModuleType
from typing import TypeVar

from nested_models.cli.terminal import backend_silenced
from nested_models.errors import InputError, unknown
from nested_models.resources import shipped
from nested_models.runs.experiment import Experiment
from nested_models.settings import Named
from nested_models.settings.sources import import_file

Part = TypeVar("Part", bound=Named)


def experiment_files() -> dict[str, Path]:
    """The experiments that ship with the package."""
    return {file.stem: file for file in sorted(shipped("experiments").glob("[!_]*.py"))}


def script(name: str) -> ModuleType:
    """A shipped experiment's script, or a user's file."""
    if name.endswith(".py"):
        with backend_silenced():  # It may import Keras.
            return import_file(Path(name))
    files = experiment_files()
    if (file := files.get(_plain(name))) is None:
        raise unknown("experiment", name, files)
    return import_file(file)


def experiment_in(module: ModuleType) -> Experiment | None:
    """The script's `experiment`, or else its only one. Its docstring is the question."""
    found = [value for value in vars(module).values() if isinstance(value, Experiment)]
    if isinstance(named := getattr(module, "experiment", None), Experiment):
        found = [named]
    if len(found) > 1:
        raise InputError(f"{module.__file__}: several experiments; name one of them `experiment`")
    return with_question(found[0], module) if found else None


def with_question(experiment: Experiment, module: ModuleType) -> Experiment:
    question = " ".join((module.__doc__ or "").strip().partition("\n\n")[0].split())
    return experiment if experiment.question else replace(experiment, question=question)


def defined_in(module: ModuleType, kind: type[Part], presets: Iterable[Part]) -> list[Part]:
    """A file's own models or tasks: its instances, and one of each class that it has none of."""
    values, presets = list(vars(module).values()), list(presets)
    parts = [value for value in values if isinstance(value, kind) and value not in presets]
    for cls in values:
        is_own = inspect.isclass(cls) and cls.__module__ == module.__name__
        if is_own and issubclass(cls, kind) and not inspect.isabstract(cls):
            is_used = cls.__subclasses__() or any(isinstance(part, cls) for part in parts)
            parts += [] if is_used else [cls()]
    return list(dict.fromkeys(parts))


def pick(what: str, names: Iterable[str], parts: Iterable[Part]) -> list[Part]:
    """The parts with these names or labels, in any letter case: `OL/IT` is `ol_it`."""
    parts, picked = list(parts), []
    for name in (name for given in names for name in given.split(",") if name):
        matches = [
            part for part in parts if _plain(name) in (_plain(part.name), _plain(part.title))
        ]
        if not matches:
            raise unknown(what, name.lower(), [part.name for part in parts])
        picked += matches
    return list(dict.fromkeys(picked))


def _plain(name: str) -> str:
    return name.casefold().replace("/", "_").replace("-", "_")
