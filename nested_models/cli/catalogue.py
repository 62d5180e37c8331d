"""Finds experiments, models and tasks by name, or in a user's file."""

import inspect
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from types import ModuleType
from typing import Any, Literal, TypeVar

from nested_models.adapters import Hosted, HuggingFace, checkpoint, hosted
from nested_models.cli.terminal import backend_silenced
from nested_models.errors import InputError, unknown
from nested_models.models import MODELS, Model
from nested_models.resources import shipped
from nested_models.runs.experiment import Experiment
from nested_models.settings import Named, digest
from nested_models.settings.description import has_users_code
from nested_models.settings.imports import file_of
from nested_models.settings.sources import import_apart, import_file
from nested_models.tasks import TASKS, Task

Part = TypeVar("Part", bound=Named)
Role = Literal["model", "task"]

_ROLES: dict[Role, tuple[type[Named], Mapping[str, Named]]] = {
    "model": (Model, MODELS),
    "task": (Task, TASKS),
}


def experiment_files() -> dict[str, Path]:
    """The experiments that ship with the package."""
    return {file.stem: file for file in sorted(shipped("experiments").glob("[!_]*.py"))}


def script(name: str) -> ModuleType:
    """A shipped experiment's script, or a user's file."""
    if name.endswith(".py"):
        with backend_silenced():  # It may import Keras.
            return import_apart(Path(name))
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
    if not found:
        return None
    parts = {role: _taken_from(module, getattr(found[0], role)) for role in ("models", "tasks")}
    return replace(with_question(found[0], module), **parts)


def with_question(experiment: Experiment, module: ModuleType) -> Experiment:
    question = " ".join((module.__doc__ or "").strip().partition("\n\n")[0].split())
    return experiment if experiment.question else replace(experiment, question=question)


def defined_in(module: ModuleType, role: Role) -> list[Any]:
    """A file's own models or tasks: its instances, and one of each class that it has none of."""
    (kind, presets), values = _ROLES[role], list(vars(module).values())
    parts = [v for v in values if isinstance(v, kind) and v not in presets.values()]
    for cls in values:
        is_own = inspect.isclass(cls) and cls.__module__ == module.__name__
        if not is_own or not issubclass(cls, kind) or cls.__subclasses__():
            continue
        if inspect.isabstract(cls):
            missing = " and ".join(sorted(cls.__abstractmethods__))
            raise InputError(f"{module.__file__}: {cls.__name__} must define {missing}")
        if not any(isinstance(part, cls) for part in parts):
            parts.append(cls())
    return _taken_from(module, dict.fromkeys(parts))


def _taken_from(module: ModuleType, parts: Iterable[Named]) -> Any:
    return [part.taken_from(file_of(module)) for part in parts]


def find(role: Role, names: Iterable[str], own: Iterable[Named] = ()) -> list[Any]:
    """Models or tasks: a preset or one of `own`, `FILE.py`, `FILE.py:NAME`, or `outside`."""
    known, found = {**_ROLES[role][1], **{part.name: part for part in own}}, list[Any]()
    for name in (name for given in names for name in split(given)):
        if role == "model" and name not in known and (model := outside(name)):
            found.append(model)
            continue
        file, colon, wanted = name.rpartition(".py:")
        if not colon and not name.endswith(".py"):
            found += _known(role, name, known.values())
            continue
        module = script(f"{file}.py" if colon else name)
        experiment = experiment_in(module)
        parts = list(getattr(experiment, f"{role}s")) if experiment else defined_in(module, role)
        if not parts:
            raise InputError(f"{name}: it defines no {role}")
        if colon:
            parts = _by_python_name(module, wanted, parts) or pick(role, [wanted], parts)
        for part in filter(has_users_code, parts):
            namesakes = (p for p in found if p.name == part.name and p.named_in != part.named_in)
            if twins := [own for own in namesakes if digest(own) == digest(part)]:
                raise InputError(
                    f"{twins[0].named_in} and {part.named_in} each have a {role} {part.name} with "
                    "the same settings; give each a name of its own"
                )
        found += parts
    return list(dict.fromkeys(found))


def _known(role: Role, name: str, parts: Iterable[Named]) -> list[Named]:
    """A checkpoint's name, such as `gpt2`, must not be taken for a typo of a preset's."""
    try:
        return pick(role, [name], parts)
    except InputError as error:
        if role != "model":
            raise
        raise InputError(f"{error} (one from Hugging Face is {checkpoint.PREFIX}NAME)") from None


def models_or_tasks(name: str) -> list[Named]:
    """A preset, a built-in task, an `outside` model, or all that a file defines."""
    if model := outside(name):
        return [model]
    if not name.endswith(".py"):
        return pick("model or task", [name], [*MODELS.values(), *TASKS.values()])
    module = script(name)
    if not (parts := [part for role in _ROLES for part in defined_in(module, role)]):
        raise InputError(f"{name}: it defines no model and no task")
    return parts


def outside(name: str) -> Model | None:
    """The model that `hf:NAME` or `openai:NAME` stands for."""
    if name.startswith(checkpoint.PREFIX):
        return HuggingFace(checkpoint=name.removeprefix(checkpoint.PREFIX))
    if name.startswith(hosted.PREFIX):
        return Hosted(model=name.removeprefix(hosted.PREFIX))
    return None


def split(names: str) -> list[str]:
    """At commas, unless they may be part of a file's name."""
    return [names] if ".py" in names else list(filter(None, names.split(",")))


def one_model(name: str, user: str) -> Model:
    """A preset, a file's only model, or the one that `FILE.py:NAME` picks from several."""
    models = find("model", [name])
    if len(models) != 1:
        names = ", ".join(model.name for model in models) or "none"
        file = name.rpartition(".py")[0]
        hint = f"; pick one, as {file}.py:{models[0].name}" if models and file else ""
        raise InputError(f"{name}: {user} takes one model, and this has {names}{hint}")
    return models[0]


def _by_python_name(module: ModuleType, name: str, parts: Sequence[Part]) -> list[Part]:
    """The parts that a variable or a class of the file stands for, unless one has this name."""
    value = None if any(part.name == name for part in parts) else vars(module).get(name)
    return [part for part in parts if value is type(part) or part == value]


def pick(
    what: str, names: Iterable[str], parts: Iterable[Part], also: Iterable[str] = ()
) -> list[Part]:
    """The parts with these names or labels, in any letter case: `OL/IT` is `ol_it`."""
    parts, picked = list(parts), []
    for name in (name for given in names for name in given.split(",") if name):
        matches = [own for own in parts if _plain(name) in (_plain(own.name), _plain(own.title))]
        if not matches:
            raise unknown(what, name.lower(), [*also, *(part.name for part in parts)])
        picked += matches
    return list(dict.fromkeys(picked))


def _plain(name: str) -> str:
    return name.casefold().replace("/", "_").replace("-", "_")
