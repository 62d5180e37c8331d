"""Settings as JSON: whole, to rebuild them, and reduced to what decides a result, to hash them.

The package's own classes are written by class name alone, so moving one to another module changes
nothing that is stored. A user's class or function is written with the file that defines it.
"""

import hashlib
import inspect
import json
from collections.abc import Callable, Iterator
from functools import reduce
from pathlib import Path
from typing import Any

from nested_models.errors import InputError
from nested_models.settings.base import Settings
from nested_models.settings.sources import Source, source_of


def describe(value: Any) -> Any:
    """JSON from which `rebuild` makes equal settings, in any process."""
    if isinstance(value, Settings):
        fields = {field: describe(inner) for field, inner in value}
        return {"type": _reference(type(value)), "settings": fields}
    if inspect.isfunction(value):
        return {"function": _reference(value)}
    return _plain(value, describe)


def rebuild(description: Any) -> Any:
    """The inverse of `describe`. It imports the file that defines a user's class."""
    if isinstance(description, list):
        return tuple(rebuild(item) for item in description)
    if not isinstance(description, dict):
        return description
    if "function" in description:
        return _resolve(description["function"])
    fields = {field: rebuild(value) for field, value in description["settings"].items()}
    return _resolve(description["type"])(**fields)


def identity(value: Any) -> Any:
    """All that decides a result. Defaults are left out, so that a new setting changes no id."""
    if isinstance(value, Settings):
        cls = type(value)
        changed = {
            field: identity(inner)
            for field, inner in value
            if field not in cls.cosmetic
            and (isinstance(inner, Settings) or inner != cls.model_fields[field].default)
        }
        sources = sorted({source_of(base).sha256 for base in cls.__mro__ if _is_users_class(base)})
        return [cls.__qualname__, cls.revision, sources, changed]
    if inspect.isfunction(value):
        return [value.__qualname__, source_of(value).sha256]
    return _plain(value, identity)


def digest(*parts: Any) -> str:
    """A short hash of the identities of settings and plain values."""
    text = json.dumps([identity(part) for part in parts], sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def _plain(value: Any, convert: Callable[[Any], Any]) -> Any:
    if isinstance(value, tuple | list):
        return [convert(item) for item in value]
    if isinstance(value, Path):
        return str(value)
    if value is None or isinstance(value, str | int | float):
        return value
    raise InputError(
        f"a setting cannot be a {type(value).__name__}: use numbers, text, tuples, functions "
        "or other settings"
    )


def _is_ours(definition: Any) -> bool:
    return bool(definition.__module__.partition(".")[0] == "nested_models")


def _is_users_class(cls: type) -> bool:
    return issubclass(cls, Settings) and not _is_ours(cls)


def _reference(definition: Any) -> Any:
    if inspect.isclass(definition) and _is_ours(definition):
        return definition.__qualname__
    return {"name": definition.__qualname__, **source_of(definition)._asdict()}


def _resolve(reference: Any) -> Any:
    if isinstance(reference, dict):
        source = Source(*(reference[field] for field in Source._fields))
        return reduce(getattr, reference["name"].split("."), source.load())
    for cls in _subclasses(Settings):
        if _is_ours(cls) and cls.__qualname__ == reference:
            return cls
    raise InputError(f"this version of nested-models has no {reference}; upgrade it")


def _subclasses(cls: type) -> Iterator[type]:
    for subclass in cls.__subclasses__():
        yield subclass
        yield from _subclasses(subclass)
