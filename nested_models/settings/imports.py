"""Which modules are the user's, and which of them a file imports. Nothing here runs a file."""

import ast
import importlib
import importlib.util
import os
import sys
import sysconfig
from collections.abc import Collection, Iterator
from contextlib import suppress
from functools import cache, lru_cache
from importlib.machinery import ModuleSpec, PathFinder
from inspect import ismodule
from pathlib import Path
from types import ModuleType

from nested_models.settings.base import checksum

_scanned: tuple[dict[str, ModuleType], dict[str, Path]] = {}, {}
"""`sys.modules` as `users_modules` last saw it, and what it found."""


def running_script() -> Path | None:
    """The user's file that `python` was started with, if there is one."""
    main = sys.modules["__main__"]
    file = file_of(main) if main.__name__ == "__main__" else None
    return file if file and is_users(file) else None


@cache
def is_users(file: Path) -> bool:
    """Whether a file is no part of the standard library, an installed package or this one."""
    is_installed = not {"site-packages", "dist-packages"}.isdisjoint(file.parts)
    return not is_installed and not str(file).startswith(_library_folders())


def users_modules() -> dict[str, Path]:
    """The files of the user's modules that are imported, by name."""
    global _scanned
    if (modules := sys.modules.copy()) != _scanned[0]:  # Keras alone brings thousands.
        found = ((name, file_of(module)) for name, module in modules.items())
        _scanned = modules, {name: file for name, file in found if file and is_users(file)}
    return _scanned[1]


def modules_from(files: Collection[Path]) -> dict[str, Path]:
    """The imported modules of these files, by name. A file may have run under several."""
    return {name: file for name, file in users_modules().items() if file in files} if files else {}


def with_imports(file: Path) -> list[Path]:
    """A file and all the user's files that it imports, in functions too and through others.

    They are read and not run, and are those that an import in this process would give now.
    """
    importlib.invalidate_caches()
    found = [file]
    for importer in found:
        for level, name in imported_names(importer, checksum(importer)):
            folder = importer.parents[min(level, len(importer.parents)) - 1] if level else None
            found += [new for new in _files_of(name, folder) if new not in found]
    return found


def syntax_of(file: Path) -> ast.Module:
    """An extension module, or a file that is not valid Python, counts as empty."""
    with suppress(SyntaxError, ValueError, OSError):
        return ast.parse(file.read_bytes())
    return ast.Module([], [])


@lru_cache(maxsize=4_096)
def imported_names(file: Path, sha256: str) -> list[tuple[int, str]]:
    """Each dotted name that a file may import, after the number of dots before it."""
    found = []
    for node in ast.walk(syntax_of(file)):
        if isinstance(node, ast.Import):
            found += [(0, alias.name) for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            module = f"{node.module}." if node.module else ""
            found += [(node.level, module + alias.name) for alias in node.names]
            found += [(node.level, "__init__")] if node.level else []
    return found


def _files_of(name: str, folder: Path | None) -> Iterator[Path]:
    """The user's files that `import a.b.c` runs. With `folder`, the name is relative to it."""
    first, *rest = name.split(".")
    if folder:
        spec = PathFinder.find_spec(first, [str(folder)])
    elif first == "nested_models":
        return
    else:
        spec = usual_spec(first)
    while spec and (not (file := origin(spec)) or is_users(file)):
        yield from filter(None, [file])
        folders = list(spec.submodule_search_locations or ())
        spec = PathFinder.find_spec(rest.pop(0), folders) if rest else None


def usual_spec(name: str) -> ModuleSpec | None:
    with suppress(ImportError, ValueError):
        return importlib.util.find_spec(name)
    return None


def origin(spec: ModuleSpec | None) -> Path | None:
    return _resolved(spec.origin) if spec and spec.has_location and spec.origin else None


def file_of(module: ModuleType | None) -> Path | None:
    """Lazy modules import something when asked for an attribute, so their namespace is read."""
    name = object.__getattribute__(module, "__dict__").get("__file__") if ismodule(module) else None
    return _resolved(name) if isinstance(name, str) else None


@cache
def _resolved(name: str) -> Path | None:
    """Some of PyTorch's modules give a bare name that is no file."""
    return Path(name).resolve() if Path(name).is_absolute() or Path(name).is_file() else None


@cache
def _library_folders() -> tuple[str, ...]:
    kinds = ("stdlib", "platstdlib", "purelib", "platlib", "scripts")
    folders = [*map(sysconfig.get_path, kinds), str(Path(__file__).parents[1])]
    return tuple(f"{Path(folder).resolve()}{os.sep}" for folder in folders)
