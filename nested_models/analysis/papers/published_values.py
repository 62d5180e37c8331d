"""The published values, and what stands in the way of comparing them with ours."""

from __future__ import annotations

import csv
from collections import defaultdict
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from nested_models.errors import listed
from nested_models.tasks import ROLE_FILLER_TASKS

if TYPE_CHECKING:
    from nested_models.analysis.cells import Cell

PAPER_SIZE = "base"

_FIRST_TASKS = {task.name for task in ROLE_FILLER_TASKS}
_FIRST_SOURCE = (
    "Published values are means ± 1.96 standard errors from Mullinax's logs of ten runs (2020), "
    "not from the paper's figure; his outer LSTM had 50 units, and his letter accuracy counts the "
    "stop symbol as a sixth letter, so compare word accuracy"
)
_SECOND_SOURCE = "Published values are from Gröndahl and Asokan (2022), who give no intervals"


class Published(NamedTuple):
    value: float
    half_width: float = float("nan")


def headline(task: str) -> str | None:
    """The metric by which a paper scores the task of this name, if it is not the usual one."""
    return "word_accuracy" if task in _FIRST_TASKS else None


def lookup(
    model: str, task: str, split: str, metric: str, shared: str | None, mix: str | None
) -> Published | None:
    """The value that a paper gives for these names and settings."""
    return _values().get((model, task, split, metric, shared, mix))


def beside(cell: Cell, split: str, metric: str) -> Published | None:
    """The published counterpart of a cell's score."""
    shared, mix = cell.get("task.shared"), cell.get("task.mix")
    return lookup(cell.model.name, cell.task.name, split, metric, shared, mix)


def caveats(cells: Iterable[Cell]) -> list[str]:
    """For cells shown beside published values: their source, and how our settings differ."""
    sources = []
    changed = defaultdict(list)
    for cell in cells:
        sources.append(_FIRST_SOURCE if cell.task.name in _FIRST_TASKS else _SECOND_SOURCE)
        for title, change in _changes(cell):
            changed[change].append(title)
    differences = [f"{change} for {listed(titles)}" for change, titles in changed.items()]
    if len(differences) > 12:
        differences[11:] = [f"{len(differences) - 11:,} more"]
    unlike = [f"Unlike in the paper: {'; '.join(differences)}"] if differences else []
    return [*dict.fromkeys(sources), *unlike]


def _changes(cell: Cell) -> list[tuple[str, str]]:
    known, model = cell.backgrounds[0], cell.model.title
    size = cell.get("model.size")
    resized = [] if size in (None, PAPER_SIZE) else [f"size={size}, not {PAPER_SIZE},"]
    return [
        *((model, change) for change in (*resized, *known.model_changes)),
        *((cell.task.title, change) for change in known.task_changes),
    ]


@cache
def _values() -> dict[tuple[str | None, ...], Published]:
    values: dict[tuple[str | None, ...], Published] = {}
    for name in ("role_filler.csv", "vocabulary_split.csv"):
        text = (Path(__file__).parent / "published" / name).read_text(encoding="utf-8")
        for row in csv.DictReader(text.splitlines()):
            names = (row["model"], row["task"], row.get("split", "test"), row["metric"])
            value, half_width = row.get("value") or row["mean"], row.get("half_width", "nan")
            key = (*names, row.get("shared"), row.get("mix"))
            values[key] = Published(float(value), float(half_width))
    return values
