"""All the files of a user's that a model or a task reads, and setting a process up to read them."""

import glob
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass, field, replace
from inspect import isfunction, ismodule
from itertools import islice
from pathlib import Path
from typing import Any, Self, get_args

from nested_models.errors import InputError
from nested_models.settings import imports, sources
from nested_models.settings.base import Named, Settings, checksum, contents
from nested_models.settings.constants import (
    Constants,
    changed_constants,
    has_main_guard,
    set_constants,
)
from nested_models.settings.description import digest, find_moved, rebuild, users_definitions

MAX_FILES = 100_000
"""The most files in a folder that a `Path` setting names."""
_ABSENT = "absent"


@dataclass(frozen=True)
class UserFiles:
    """The paths and checksums of the files. Their text, which may hold a key, is never kept."""

    script: str = ""
    """The file that the user named, which a worker imports first."""
    code: Mapping[str, str] = field(default_factory=dict)
    """That file, those that define the classes and functions, and all that they import."""
    caller: Mapping[str, str] = field(default_factory=dict)
    """A script that cannot be imported, and what else it imports. Loading needs none of these."""
    data: Mapping[str, str] = field(default_factory=dict)
    """What the `Path` settings name."""
    constants: str = ""
    """The checksum of `values`."""
    values: Constants = field(default=(), repr=False)
    """The constants that a program has changed. They go to workers, and not into the store."""

    @classmethod
    def of(cls, part: Settings) -> Self:
        """As the files are now. For the package's own code that is only the `Path` settings."""
        data = {str(path): _contents_checksum(path) for path in _paths_in(part)}
        defined = [sources.source_of(own, refresh=True) for own in users_definitions(part)]
        if not defined:
            return cls(data=data)
        named = next(filter(None, (own.named_in for own in contents(part, Named))), None)
        script = named or imports.running_script()
        around = _checksums((named and sources.named_files.get(named)) or _with_imports(script))
        is_imported = bool(named or (script and has_main_guard(script)))
        code = dict(around) if is_imported else {}
        for source in defined:
            if source.file not in code:
                code |= _checksums(imports.with_imports(Path(source.file)))
        caller = {file: sha for file, sha in around.items() if file not in code}
        # What the named file changes, a worker changes too as it imports that file.
        values = () if named else changed_constants([*map(Path, code)])
        return cls(str(script) if is_imported else "", code, caller, data, _hashed(values), values)

    @property
    def every(self) -> dict[str, str]:
        return {**self.caller, **self.code, **self.data}

    @property
    def checksum(self) -> str:
        """A hash of the files' contents, wherever they lie. It is empty if there are none."""
        return digest(list(self.every.values()), self.constants) if self.every else ""

    def describe(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if value and name != "values"}

    def relocated(self, near: Path) -> Self:
        """With each Python file where it is now, after its project was moved or renamed."""
        moved = {file: str(find_moved(file, sha, near)) for file, sha in self.code.items()}
        code = {moved[file]: sha for file, sha in self.code.items()}
        return replace(self, script=moved.get(self.script, ""), code=code)

    def changed_data(self) -> list[str]:
        """The `Path` settings whose contents have changed, unless they named nothing."""
        read = {path: before for path, before in self.data.items() if before != _ABSENT}
        return [path for path in read if _contents_checksum(Path(path)) != read[path]]

    def has_its_constants(self) -> bool:
        """Whether this process has the constants that the trial ran with."""
        files = [*map(Path, self.code)]
        return not self.constants or _hashed(changed_constants(files)) == self.constants


Part = tuple[UserFiles, Any]
"""The files of a model or a task, and the description of its settings."""


@dataclass
class _Served:
    """What this process was last set up for."""

    key: object = None
    undeclared: dict[str, str] = field(default_factory=dict)


_served = _Served()


@contextmanager
def set_up(
    parts: Sequence[Part], run: str = "", afresh: bool = True
) -> Iterator[tuple[list[Any], Callable[[], dict[str, str]]]]:
    """Rebuild settings from the user's files, in a process that may have served other trials.

    Only the trials of one `run` share an import, since a file may read anything as it is imported.
    Beside the settings it yields a function for the end of a trial. That refuses files which have
    changed meanwhile, and gives the checksums of the modules that no import statement names.
    """
    every = [files for files, _ in parts]
    code = {Path(file): sha for files in every for file, sha in files.code.items()}
    _require_unchanged(code, every)
    key = run, [files for files in every if files.code]
    # A model and a task from two projects may each have a module `utils`.
    modules = {file.parent.name if file.stem == "__init__" else file.stem for file in code}
    clash = len(modules) < len(code) and len(key[1]) > 1
    if is_new := bool(code) and (clash or key != _served.key or not run):
        _served.key, _served.undeclared = key, {}
        if afresh:
            sources.effects.undo()
    with sources.effects.recording(modules_only=not code) as imported:
        rebuilt = [_rebuilt(*part, is_new, apart=clash) for part in reversed(parts)][::-1]
    loaded = imports.users_modules()

    def at_the_end() -> dict[str, str]:
        _require_unchanged({file: code[file] for file in code.keys() - loaded.values()}, every)
        later = {file for name, file in imports.users_modules().items() if name not in loaded}
        for file in sorted((imported | later | _held_by(code)) - code.keys()) if code else ():
            with suppress(InputError):  # A library may have written it, and removed it again.
                _served.undeclared.setdefault(str(file), checksum(file))
        return dict(_served.undeclared) if code else {}

    with sources.effects.recording(modules_only=True) if code else nullcontext():
        yield rebuilt, at_the_end


def _rebuilt(files: UserFiles, description: Any, is_new: bool, apart: bool) -> Any:
    if not (is_new and files.code):
        return rebuild(description)
    sources.refresh([*map(Path, files.code)])
    script = Path(files.script) if files.script else None
    if script:
        (sources.import_apart if apart else sources.import_file)(script)
    set_constants(files.values, files.code)
    part = rebuild(description)
    defining = (Path(sources.source_of(own).file) for own in users_definitions(part))
    for file in (file for own in (script, *defining) for file in _with_imports(own)):
        if checksum(file) not in files.every.values():
            raise InputError(f"{file} would be imported here, and is not among the trial's files")
    return part


def _require_unchanged(code: Mapping[Path, str], parts: Sequence[UserFiles]) -> None:
    for file, before in code.items():
        if checksum(file) != before:
            raise InputError(f"{file}: the file has changed since this trial was defined")
    for path in (path for part in parts for path in part.changed_data()):
        if _contents_checksum(Path(path)) == _ABSENT:
            raise InputError(f"{path} is not found from {Path.cwd()}; give an absolute path")
        raise InputError(
            f"{path} has changed since this trial was defined. A Path setting names an input; "
            "make it a str if the model writes there"
        )


def changed_among(files: Mapping[str, str]) -> list[str]:
    """The files that no longer have these checksums. A file that is gone does not count."""
    present = (file for file in files if Path(file).is_file())
    return [file for file in present if checksum(Path(file)) != files[file]]


def _with_imports(file: Path | None) -> list[Path]:
    return imports.with_imports(file) if file else []


def _checksums(files: Iterable[Path]) -> dict[str, str]:
    return {str(file): checksum(file) for file in files}


def _held_by(files: Mapping[Path, str]) -> set[Path]:
    """The user's files whose modules or functions these hold, which may not be in `sys.modules`."""
    held = [v for name in imports.modules_from(files) for v in vars(sys.modules[name]).values()]
    found = {imports.file_of(value) for value in held if ismodule(value)}
    found |= {Path(value.__code__.co_filename).resolve() for value in held if isfunction(value)}
    return {file for file in found if file and imports.is_users(file)}


def _paths_in(part: Settings) -> Iterator[Path]:
    """A setting of the type `str | Path` keeps the text that it is given."""
    yield from contents(part, Path)
    for own in contents(part, Settings):
        for name, value in own:
            may_be_path = Path in get_args(type(own).model_fields[name].annotation)
            if may_be_path and isinstance(value, str) and value:
                yield Path(value)


def _contents_checksum(path: Path) -> str:
    if not (path := path.expanduser()).is_dir():
        if path.is_file():
            return checksum(path)
        # TensorFlow and others name a checkpoint by the stem that its files share.
        files = sorted(filter(Path.is_file, path.parent.glob(f"{glob.escape(path.name)}.*")))
        return digest(list(map(checksum, files))) if files else _ABSENT
    if len(files := list(islice(_files_in(path), MAX_FILES + 1))) > MAX_FILES:
        raise InputError(
            f"{path}: a Path setting counts by its contents, and this folder has over "
            f"{MAX_FILES:,} files; name a smaller one, or make the setting a str"
        )
    return digest([(file.relative_to(path).as_posix(), checksum(file)) for file in sorted(files)])


def _files_in(folder: Path) -> Iterator[Path]:
    """A store, bytecode and git's records change without any edit, so they are left out."""
    for parent, folders, names in os.walk(folder, followlinks=True):
        if "store.json" in names and "locks" in folders:
            folders.clear()
            continue
        folders[:] = [name for name in folders if name not in ("__pycache__", ".git")]
        yield from filter(Path.is_file, (Path(parent, name) for name in names))


def _hashed(values: Constants) -> str:
    return digest([sorted(own.items()) for *_, own in values]) if values else ""
