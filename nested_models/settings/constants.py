"""What a program has changed in the user's modules since their import, for workers to change too.

After `client.MODEL = "large"` in a notebook, a worker's own import of `client` gives the default.
"""

import ast
import pickle
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from inspect import ismodule
from itertools import pairwise
from pathlib import Path
from types import ModuleType
from typing import Any
from weakref import WeakKeyDictionary

import cloudpickle

from nested_models.errors import InputError
from nested_models.settings import imports, sources

Constants = Sequence[tuple[str, str | None, Mapping[str, str]]]
"""For each module: its file, the name to import it by, and its changed values, pickled as hex."""

_MUTATORS = {"add", "append", "extend", "setdefault", "update"}
_literals: WeakKeyDictionary[ModuleType, tuple[object, dict[str, Any]]] = WeakKeyDictionary()
"""By module: its spec, which a reload replaces, and the literals that its file gave it."""


def changed_constants(files: Sequence[Path]) -> Constants:
    """The names that no longer hold their file's literal, and those that the program assigns to."""
    assigned, found = set(_assigned_by_main()), []
    modules = imports.modules_from(files)
    for name in sorted(modules, key=lambda name: files.index(modules[name])):
        module, values = sys.modules[name], vars(sys.modules[name])
        if module not in _literals or _literals[module][0] is not module.__spec__:
            _literals[module] = module.__spec__, _literals_in(modules[name], name == "__main__")
        changed = {k for k, was in _literals[module][1].items() if repr(values.get(k)) != repr(was)}
        changed |= {key for owner, key in assigned if owner is module}
        if pickled := {key: _pickled(module, key) for key in sorted(changed & values.keys())}:
            found.append((str(modules[name]), sources.import_name(name), pickled))
    return found


def set_constants(constants: Constants, checksums: Mapping[str, str]) -> None:
    for file, name, values in constants:
        module = sources.Source(file, checksums[file], name).load()
        for key, text in values.items():
            if key not in vars(module) or _pickled(module, key) != text:
                setattr(module, key, pickle.loads(bytes.fromhex(text)))


def has_main_guard(script: Path) -> bool:
    """A script without `if __name__ == "__main__":` would do all its work again if imported."""
    return any(map(_is_guard, imports.syntax_of(script).body))


def _is_guard(node: ast.AST) -> bool:
    return isinstance(node, ast.If) and "__main__" in ast.unparse(node.test)


def _pickled(module: ModuleType, key: str) -> str:
    try:
        return str(cloudpickle.dumps(vars(module)[key]).hex())
    except Exception as error:
        raise InputError(
            f"{module.__name__}.{key} was changed after its import, and cannot be sent to workers "
            f"({error}); set it at the top level of {module.__file__}"
        ) from error


def _literals_in(file: Path, is_script: bool) -> dict[str, Any]:
    """What the top level sets to a literal, apart from the module's own counters and caches.

    In a script, only the names that its functions and classes read can matter to a worker.
    """
    tree, found = imports.syntax_of(file), {}
    for node in tree.body:
        if isinstance(node, ast.Assign | ast.AnnAssign) and node.value:
            with suppress(ValueError, TypeError):
                found[ast.unparse(_targets(node)[0])] = ast.literal_eval(node.value)
    bodies = (node for node in tree.body if isinstance(node, ast.FunctionDef | ast.ClassDef))
    inside = [node for body in bodies for node in ast.walk(body)]
    for inner in inside:
        if isinstance(inner, ast.Global):  # As in a client that is made when it is first needed.
            found = {k: value for k, value in found.items() if value or k not in inner.names}
        for target in _targets(inner):
            if isinstance(inner, ast.AugAssign) or not isinstance(target, ast.Name):
                found.pop(_path_of(target)[0], None)
    read = {node.id for node in inside if isinstance(node, ast.Name)}
    return {name: value for name, value in found.items() if name in read or not is_script}


def _assigned_by_main() -> Iterator[tuple[ModuleType, str]]:
    """Each module and name that the running program sets where a worker's import would not."""
    namespace = vars(sys.modules["__main__"])
    for node in (node for statement in _main_statements() for node in ast.walk(statement)):
        for first, *rest in map(_path_of, _targets(node)):
            owner = namespace.get(first)
            while ismodule(owner) and len(rest) > 1 and ismodule(vars(owner).get(rest[0])):
                owner = vars(owner)[rest.pop(0)]
            if ismodule(owner) and rest:
                yield owner, rest[0]


def _main_statements() -> list[ast.stmt]:
    if script := imports.running_script():
        body = imports.syntax_of(script).body
        later = [node for node in body if _is_guard(node) or isinstance(node, ast.FunctionDef)]
        return later if has_main_guard(script) else body
    # IPython keeps its cells in `In`, and the program of `python -c` follows that flag.
    texts = list(vars(sys.modules["__main__"]).get("In", ()))
    texts += [text for flag, text in pairwise(sys.orig_argv) if flag == "-c"][:1]
    statements = []
    for text in texts:
        with suppress(SyntaxError, ValueError):
            statements += ast.parse(text).body
    return statements


def _targets(node: ast.AST) -> list[ast.expr]:
    """What a statement assigns to, or a call such as `OPTIONS.update(…)` changes."""
    if isinstance(node, ast.Assign):
        return node.targets
    if isinstance(node, ast.AnnAssign | ast.AugAssign | ast.For):
        return [node.target]
    if isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute):
        return [node.func] if node.func.attr in _MUTATORS else []
    return []


def _path_of(target: ast.expr) -> list[str]:
    """`config.OPTIONS["rate"]` is `config`, `OPTIONS`."""
    return ast.unparse(target).partition("[")[0].split(".")
