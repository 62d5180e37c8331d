"""Imports a user's Python files as they are on disk, and says where a definition comes from."""

import hashlib
import importlib
import importlib.util
import os
import py_compile
import signal
import sys
import threading
import traceback
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import reduce
from importlib.machinery import ModuleSpec, PathFinder
from inspect import isclass, isfunction
from itertools import takewhile
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import psutil

from nested_models.errors import InputError
from nested_models.settings.base import checksum
from nested_models.settings.imports import (
    file_of,
    imported_names,
    is_users,
    modules_from,
    origin,
    running_script,
    users_modules,
    usual_spec,
    with_imports,
)

_PREFIX = "nested_models_file_"

importing: ContextVar[Path | None] = ContextVar("importing", default=None)
"""The file that `import_file` is running. A file must not start a sweep while it is imported."""

dtype_policies: dict[str, str] = {}
"""By module name: the Keras dtype policy that was in force once it had been imported here."""

_checksums: WeakKeyDictionary[ModuleType, dict[Path, str]] = WeakKeyDictionary()
"""For each module, what its file and those imported along with it held at the time."""
named_files: dict[Path, list[Path]] = {}
"""For each file that `import_apart` has run, itself and all that it imports."""
_sources: WeakKeyDictionary[Any, "Source"] = WeakKeyDictionary()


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
        depth = self.module.count(".") + (path.stem == "__init__")
        _add_to_path(path.parents[depth], [self.module.partition(".")[0]])
        if self.module not in sys.modules:
            with _noting_dtype_policy(self.module):
                importlib.import_module(self.module)
            _note_imported(with_imports(path))
        return sys.modules[self.module]


@dataclass
class Effects:
    """What importing a user's files has done to this process, which others must not inherit."""

    files: set[Path] = field(default_factory=set)
    folders: list[str] = field(default_factory=list)
    """The folders that were added to `sys.path`."""
    variables: dict[str, str | None] = field(default_factory=dict)
    """What each changed variable of the environment held before."""
    named: Path | None = None
    """The file that `import_apart` last imported."""

    @contextmanager
    def recording(self, modules_only: bool = False) -> Iterator[set[Path]]:
        """Note what the block changes. The yielded set gets the files that it imported."""
        modules, folders, variables = users_modules(), list(sys.path), dict(os.environ)
        try:
            yield (new := set[Path]())
        finally:
            new |= {file for name, file in users_modules().items() if modules.get(name) != file}
            self.files |= new
            if not modules_only:
                self.folders += [folder for folder in sys.path if folder not in folders]
                changed = dict(variables.items() ^ os.environ.items())
                self.variables = {key: variables.get(key) for key in changed} | self.variables

    def undo(self) -> None:
        forget(self.files)
        sys.path[:] = [folder for folder in sys.path if folder not in self.folders]
        for key, value in self.variables.items():
            os.environ.pop(key, None)
            os.environ.update({} if value is None else {key: value})
        vars(self).update(vars(Effects()))


effects = Effects()


def source_of(definition: Any, refresh: bool = False) -> Source:
    """The file that defines a class or function. Without `refresh`, its checksum is remembered."""
    if (known := _sources.get(definition)) is None:
        name, module = definition.__qualname__, definition.__module__
        file = file_of(found := sys.modules.get(module))
        if file is None or "<" in name:
            raise InputError(f"define {name} at the top level of a .py file, where workers find it")
        member = reduce(lambda owner, part: getattr(owner, part, None), name.split("."), found)
        if member is not definition:
            raise InputError(
                f"{file}: its {name} is not the one that was given, which was wrapped or defined "
                "again. Workers find a function by its name, so give each its own `def`"
            )
        known = Source(str(file), checksum(file), import_name(module))
    elif refresh:
        known = known._replace(sha256=checksum(Path(known.file)))
    _sources[definition] = known
    return known


def import_name(module: str) -> str | None:
    """The name to import a module by, or None if it was run from its file, as a script is."""
    return None if module == "__main__" or _PREFIX in module else module


def import_file(path: Path) -> ModuleType:
    """Run a Python file as a module, unless it has run as it is now. It can import neighbours."""
    sha256, path = checksum(path), path.resolve()
    if running_script() == path:
        return sys.modules["__main__"]
    name = _PREFIX + hashlib.sha256(ascii((str(path), sha256)).encode()).hexdigest()[:12]
    packages = list(takewhile(lambda folder: (folder / "__init__.py").exists(), path.parents))
    if levels := max((level for level, _ in imported_names(path, sha256)), default=0):
        # A relative import needs the module to have a package, as under `python -m`.
        packages = list(path.parents[: max(levels, len(packages))])
        name = ".".join([*(folder.name for folder in reversed(packages)), name])
    spec = importlib.util.spec_from_file_location(name, path)
    if spec is None:
        raise InputError(f"{path}: not a Python file")
    if packages:
        _add_to_path(packages[-1].parent, [packages[-1].name] if levels else [])
    files = [] if name in sys.modules else with_imports(path)
    imported = (own for file in files for own in imported_names(file, checksum(file)))
    _add_to_path(path.parent, [own.partition(".")[0] for level, own in imported if not level])
    refresh(with_imports(path))
    if name in sys.modules:
        return sys.modules[name]
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    token = importing.set(path)
    try:
        with _noting_dtype_policy(name), _signals_ignored_in_threads():
            exec(compile(path.read_bytes(), path, "exec"), vars(module))
    except Exception as error:
        del sys.modules[name]
        raise InputError(_locate(error, path)) from error
    finally:
        importing.reset(token)
    _note_imported(with_imports(path))
    return module


def import_apart(path: Path) -> ModuleType:
    """Import a file that the user named, unaffected by those that the same command named before.

    Afterwards those still find their folders and variables, unless this one has taken their place.
    """
    folders, variables = list(sys.path), dict(os.environ)
    if effects.named != path.resolve():
        effects.undo()
    with effects.recording():
        module, effects.named = import_file(path), path.resolve()
        named_files[effects.named] = with_imports(effects.named)
        sys.path += [folder for folder in folders if folder not in sys.path]
        os.environ.update(variables | dict(os.environ))
    return module


@contextmanager
def _signals_ignored_in_threads() -> Iterator[None]:
    """Dask runs trials in threads, which cannot set a handler, as `import dask_jobqueue` does."""
    setter = signal.signal
    if threading.current_thread() is not threading.main_thread():
        signal.signal = lambda signalnum, handler: signal.getsignal(signalnum)
    try:
        yield
    finally:
        signal.signal = setter


@contextmanager
def _noting_dtype_policy(name: str) -> Iterator[None]:
    """Keras's policy is global, so an import starts from float32 and leaves the policy as it was.

    What the import sets is noted for its module, and for the user's modules that it brings along.
    """
    before, former = set(sys.modules), _swap_dtype_policy("float32")
    try:
        yield
    finally:
        policy = _swap_dtype_policy(former)
    if (keras := sys.modules.get("keras")) and policy == keras.config.floatx():
        policy = "float32"  # It only follows `floatx`, as from keras.json, which is not used.
    dtype_policies.update(dict.fromkeys(users_modules().keys() - before, policy))
    if _PREFIX in name or name not in before:
        dtype_policies[name] = policy


def _swap_dtype_policy(policy: str) -> str:
    """Set Keras's policy, and return the one that it had. Keras is not imported for this."""
    if (keras := sys.modules.get("keras")) is None:
        return "float32"
    former = keras.config.dtype_policy().name
    keras.config.set_dtype_policy(policy)
    return str(former)


def forget(files: Collection[Path]) -> None:
    """Have the next import run these files again, and those that may hold on to them.

    The classes and functions that they defined go on working.
    """
    along = [file for own in _checksums.values() if own.keys() & files for file in own]
    for name in modules_from({*files, *along}):
        if name != "__main__":
            for value in list(vars(sys.modules[name]).values()):
                if (isclass(value) or isfunction(value)) and value.__module__ == name:
                    with suppress(InputError):
                        source_of(value)  # It is found through the module, which is about to go.
            _checksums.pop(module := sys.modules.pop(name), None)
            parent, _, child = name.rpartition(".")
            if getattr(sys.modules.get(parent), "__dict__", {}).get(child) is module:
                delattr(sys.modules[parent], child)


def refresh(files: Collection[Path]) -> None:
    """See to it that imports give these files as they are now, even if they ran before an edit."""
    loaded = [(sys.modules[name], file) for name, file in modules_from(files).items()]
    if any(_is_stale(module, file) for module, file in loaded if module.__name__ != "__main__"):
        forget(files)
    for folder in {file.parent for file in files if is_users(file)}:
        for file in folder.glob("*.py"):  # An import by a computed name may ask for any of them.
            _distrust_bytecode(file)


def _distrust_bytecode(file: Path) -> None:
    """Python checks bytecode by the size and the second of its source, and so misses a quick edit.

    Bytecode that is based on a hash (PEP 552) is checked by the source's contents.
    """
    with suppress(OSError), Path(importlib.util.cache_from_source(file)).open("rb") as bytecode:
        if bytecode.read(8)[4:] == bytes(4):
            mode = py_compile.PycInvalidationMode.CHECKED_HASH
            py_compile.compile(str(file), quiet=2, invalidation_mode=mode)


def _add_to_path(folder: Path, names: Iterable[str]) -> None:
    """Make a folder importable. For these names it comes before the user's other folders."""
    own = (name for name in names if origin(PathFinder.find_spec(name, [str(folder)])))
    if others := {name for name in own if _is_elsewhere(usual_spec(name), folder)}:
        forget([file for name, file in users_modules().items() if name.split(".")[0] in others])
        sys.path.insert(0, str(folder))
    elif str(folder) not in sys.path:
        sys.path.append(str(folder))


def _is_elsewhere(spec: ModuleSpec | None, root: Path) -> bool:
    file = origin(spec)
    if file is None or not is_users(file):
        return False
    return root != (file.parent.parent if file.stem == "__init__" else file.parent)


def _note_imported(files: Collection[Path]) -> None:
    checksums = {file: checksum(file) for file in files}
    for name in modules_from(files):
        _checksums.setdefault(sys.modules[name], checksums)


def _is_stale(module: ModuleType, file: Path) -> bool:
    """A module that the user imported is trusted only if its file is older than this process."""
    if module in _checksums:
        return _checksums[module][file] != checksum(file)
    return not file.exists() or file.stat().st_ctime > psutil.Process().create_time()


def _locate(error: Exception, path: Path) -> str:
    frames = [f for f in traceback.extract_tb(error.__traceback__) if f.filename == str(path)]
    line = frames[-1].lineno if frames else getattr(error, "lineno", None)
    kind = "" if isinstance(error, InputError) else f"{type(error).__name__}: "
    return f"{path}, line {line}: {kind}{error}"
