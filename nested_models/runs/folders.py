"""Files and folders that appear whole or not at all, and show it if they are damaged later."""

import hashlib
import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from uuid import uuid4

from nested_models.errors import StoreError
from nested_models.runs.disk import cannot_write, lack_of_room, writing

MANIFEST = "manifest.json"


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A scratch file that takes the place of `path` once it is written."""
    scratch = path.with_name(f".{uuid4().hex}{path.suffix}")
    with writing(path.parent):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield scratch
            scratch.replace(path)
        finally:
            scratch.unlink(missing_ok=True)


def write_json(path: Path, value: object) -> None:
    with replacing(path) as scratch:
        scratch.write_text(json.dumps(value, indent=1) + "\n", encoding="utf-8")


@contextmanager
def publishing(draft: Path, folder: Path) -> Iterator[None]:
    """Fill `draft`, which then gets a manifest and becomes `folder`. The caller holds its lock."""
    shutil.rmtree(draft, ignore_errors=True)
    try:
        with writing(draft.parent), writing(folder.parent):
            draft.mkdir(parents=True)
            yield
            files = [path for path in sorted(draft.rglob("*")) if path.is_file()]
            listed = {
                p.relative_to(draft).as_posix(): [p.stat().st_size, _sha256(p)] for p in files
            }
            write_json(draft / MANIFEST, listed)
            for path in (*files, draft / MANIFEST):
                with path.open("rb+" if os.name == "nt" else "rb") as file:
                    os.fsync(file.fileno())
            folder.parent.mkdir(exist_ok=True)
            draft.rename(folder)
    except Exception as error:
        if not isinstance(error, StoreError) and (code := lack_of_room(draft)):
            raise cannot_write(draft.parent, code) from error
        raise
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def damage(folder: Path, thorough: bool = False) -> str | None:
    """What is wrong with a published folder, if anything.

    Every file's size is checked, and the checksum of `trial.json`; with `thorough`, of all.
    """
    name = MANIFEST
    try:
        for name, (size, sha256) in json.loads((folder / MANIFEST).read_bytes()).items():
            path, hashed = folder / name, thorough or name == "trial.json"
            if path.stat().st_size != size or (hashed and _sha256(path) != sha256):
                return f"{name} has changed"
    except (FileNotFoundError, NotADirectoryError, IsADirectoryError):
        return f"{name} is missing"
    except (ValueError, TypeError, AttributeError):
        return f"{MANIFEST} is unreadable"
    return None


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
