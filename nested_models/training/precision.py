"""Keras's dtype policy, which is global and so would pass from one trial of a worker to the next.

The package's layers compute in float32. A user's take the policy that their own file sets.
"""

import ast
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any

import keras

from nested_models.training.seeding import keras_global, seeded

_SETTERS = frozenset({"set_global_policy", "set_dtype_policy", "set_floatx"})
_callers_policy: ContextVar[str | None] = ContextVar("callers_policy", default=None)


@contextmanager
def default_precision() -> Iterator[None]:
    """Keras as it is in a new process. Whatever is set meanwhile is undone."""
    floatx = keras.config.floatx()
    token = _callers_policy.set(_callers_policy.get() or keras.config.dtype_policy().name)
    keras.config.set_floatx("float32")
    try:
        with keras_global("dtype_policy", None):
            yield
    finally:
        keras.config.set_floatx(floatx)
        _callers_policy.reset(token)


@contextmanager
def precision_of(build: Callable[..., Any]) -> Iterator[None]:
    """New layers take the policy of the file that defines `build`, or that `build` itself sets.

    A script or a notebook has the process to itself, so its policy is the one now in force.
    """
    module = None if build.__module__ == "__main__" else sys.modules.get(build.__module__)
    with default_precision():
        keras.config.set_dtype_policy(_policy_of(module) if module else _callers_policy.get())
        yield


@cache
def _policy_of(module: ModuleType) -> str:
    """Other files may have run since, so this one is run again as far as it sets a policy."""
    file = Path(getattr(module, "__file__", None) or "")
    body = ast.parse(file.read_bytes()).body if file.suffix == ".py" and file.is_file() else []
    setters, end = set(_SETTERS), 0
    for number, statement in enumerate(body, start=1):
        calls = (node.func for node in ast.walk(statement) if isinstance(node, ast.Call))
        if setters.isdisjoint(ast.unparse(call).rpartition(".")[2] for call in calls):
            continue
        if isinstance(statement, ast.FunctionDef | ast.ClassDef):
            setters.add(statement.name)
        else:
            end = number
    with default_precision(), seeded(0):
        exec(compile(ast.Module(body[:end], []), file, "exec"), dict(vars(module)))
        return str(keras.config.dtype_policy().name)
