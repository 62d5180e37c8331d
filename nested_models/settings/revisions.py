"""Which classes decide the results of a model, a task or a part, and their revisions."""

from functools import cache
from inspect import isclass, isfunction
from typing import Any

from nested_models.settings.base import Settings


def revision_of(cls: type[Settings]) -> Any:
    """A value that changes when any class that decides the results of this one is revised."""
    raised = [revision for own in _deciding(cls) if (revision := vars(own).get("revision"))]
    return raised if len(raised) > 1 else next(iter(raised), 0)


def is_revised(value: Any) -> bool:
    """Whether a setting's value holds settings, at any depth, whose class has been revised."""
    if isinstance(value, Settings):
        return bool(revision_of(type(value))) or is_revised(list(vars(value).values()))
    return isinstance(value, tuple | list) and any(map(is_revised, value))


@cache
def _deciding(cls: type[Settings]) -> list[type]:
    """The class, its parents, and the settings that their methods build, such as a `Recipe`."""
    found = list(cls.__mro__)
    for own in found:  # It grows, so that what a built class builds counts too.
        for built in filter(None, map(_returned, list(vars(own).values()))):
            found += [base for base in built.__mro__ if base not in found]
    return found


def _returned(member: Any) -> type | None:
    """The class of settings that a method or a property is annotated to return."""
    function = member.fget if isinstance(member, property) else getattr(member, "__func__", member)
    if not isfunction(function):
        return None
    returned = function.__annotations__.get("return")
    if isinstance(returned, str):
        returned = function.__globals__.get(returned)
    return returned if isclass(returned) and Settings in returned.__mro__ else None
