"""A user's Python files: which one defines a class, and importing it in another process."""

import hashlib
import importlib
import importlib.util
import sys
import traceback
from contextvars import ContextVar
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

from nested_models.errors import InputError
from nested_models.settings.base import checksum

_PREFIX = "nested_models_file_"

importing: ContextVar[Path | None] = ContextVar("importing", default=None)
"""The file that `import_file` is running. A file must not start a sweep while it is imported."""


class Source(NamedTuple):
    """Where a user's class or function is defined."""

    file: str
    sha256: str
    module: str | None
    """The name to import it by, unless the file was run as a script."""

    def load(self) -> ModuleType:
        """Import the file, which must be as it was."""
        path = Path(self.file)
        if checksum(path) != self.sha256:
            raise InputError(f"{path}: the file has changed since this trial was defined")
        if self.module is None:
            return import_file(path)
        package_depth = self.module.count(".") + (path.stem == "__init__")
        _add_to_path(path.parents[package_depth])
        return importlib.import_module(self.module)


@cache
def source_of(definition: Any) -> Source:
    """The file that defines a class or function, as it was when first asked."""
    name, module = definition.__qualname__, definition.__module__
    file = getattr(sys.modules.get(module), "__file__", None)
    if file is None or "<" in name:
        raise InputError(f"define {name} at the top level of a .py file, so that workers find it")
    path = Path(file).resolve()
    is_script = module == "__main__" or module.startswith(_PREFIX)
    return Source(str(path), checksum(path), None if is_script else module)


def import_file(path: Path) -> ModuleType:
    """Run a Python file as a module, once. Like a script, it can import its neighbours."""
    sha256, path = checksum(path), path.resolve()
    name = _PREFIX + hashlib.sha256(f"{path}{sha256}".encode()).hexdigest()[:12]
    if name in sys.modules:
        return sys.modules[name]
    spec = importlib.util.spec_from_file_location(name, path)
    if spec is None:
        raise InputError(f"{path}: not a Python file")
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    _add_to_path(path.parent)
    token = importing.set(path)
    try:
        # Not through the loader, whose bytecode cache misses an edit made within a second.
        exec(compile(path.read_bytes(), path, "exec"), vars(module))
    except Exception as error:
        del sys.modules[name]
        raise InputError(_locate(error, path)) from error
    finally:
        importing.reset(token)
    return module


def _add_to_path(folder: Path) -> None:
    if str(folder) not in sys.path:
        sys.path.append(str(folder))


def _locate(error: Exception, path: Path) -> str:
    frames = [f for f in traceback.extract_tb(error.__traceback__) if f.filename == str(path)]
    line = frames[-1].lineno if frames else getattr(error, "lineno", None)
    kind = "" if isinstance(error, InputError) else f"{type(error).__name__}: "
    return f"{path}, line {line}: {kind}{error}"
