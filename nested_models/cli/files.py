"""The commands that work on files alone: `data`, `score` and `check`."""

import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TextIO

from nested_models.tasks.base import Task
from nested_models.tasks.files import score_files, survey, write_data


def export(task: Task, seed: int, out: Path) -> None:
    """Write the examples that every model gets for this seed."""
    data = task.data(seed)
    _warn(data.warnings)
    for split, path in write_data(data, out).items():
        _say(f"wrote {len(data.splits[split]):,} examples to {path}", sys.stdout)
    if not data.eval and (stale := out / "eval.jsonl").exists():
        _warn([f"{stale} is from an earlier export; {task.name} has no eval split"])


def score(test: Path, predictions: Path) -> None:
    """Print one `metric value` a line."""
    scores, warnings = score_files(test, predictions)
    _warn(warnings)
    for metric, value in scores.items():
        _say(f"{metric} {value:.4f}", sys.stdout)


def check(files: Sequence[Path]) -> None:
    """Print how each file is read, its count of items and the first five."""
    for found in survey(files):
        items = [f"    {item}" for item in found.first]
        for line in (f"{found.path}: {found.form}", f"  {found.summary}", *items):
            _say(line, sys.stdout)
        _warn(found.warnings)


def _warn(warnings: Iterable[str]) -> None:
    for warning in warnings:
        _say(f"warning: {warning}", sys.stderr)


def _say(line: str, stream: TextIO) -> None:
    """Print a user's text with escapes for what a terminal would obey, or cannot show."""
    plain = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in line)
    encoding = stream.encoding or "utf-8"
    print(plain.encode(encoding, "backslashreplace").decode(encoding), file=stream)
