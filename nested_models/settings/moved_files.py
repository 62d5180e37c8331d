"""Finds the files that a description names, after their folder was renamed, moved or copied."""

import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PureWindowsPath
from typing import Any

from nested_models.errors import InputError
from nested_models.settings.base import checksum


def relocated(description: Any, near: Path) -> Any:
    """The description with each file where it is now. A file is known by its checksum.

    The search covers `near`, the folders above it, the working directory and the import path.
    """
    if isinstance(description, list):
        return [relocated(item, near) for item in description]
    if not isinstance(description, dict):
        return description
    if description.keys() >= {"file", "sha256", "module"}:
        return _relocated_source(description, near)
    if description.keys() >= {"path", "sha256"}:
        # A data file may be gone: only a call that reads it needs it.
        found = _find(description["path"], description["sha256"], near)
        description = description | {"path": str(found or description["path"])}
    return {key: relocated(value, near) for key, value in description.items()}


def _relocated_source(source: dict[str, Any], near: Path) -> dict[str, Any]:
    if not (found := _find(source["file"], source["sha256"], near)):
        fault = "has changed" if Path(source["file"]).exists() else "is not there any more"
        raise InputError(
            f"{source['file']}: the file that defines {source['name']} {fault}. Put it, as it was "
            "when the trial ran, beside the store, or name its folder in PYTHONPATH"
        )
    # A file that has left its package can only be run as a script.
    dotted = ".".join(found.with_suffix("").parts).removesuffix(".__init__")
    module = source["module"] if dotted.endswith(f".{source['module']}") else None
    return source | {"file": str(found), "module": module}


def _find(former: str, sha256: str, near: Path) -> Path | None:
    for candidate in _candidates(former, near.resolve()):
        with suppress(InputError):
            if checksum(candidate) == sha256:
                return candidate
    return None


def _candidates(former: str, near: Path) -> Iterator[Path]:
    yield Path(former)
    parts = PureWindowsPath(former).parts  # It splits at both kinds of slash.
    for folder in (near, *near.parents, Path.cwd(), *map(Path, sys.path)):
        yield from (folder.absolute().joinpath(*parts[cut:]) for cut in range(1, len(parts)))
