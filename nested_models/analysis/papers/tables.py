"""Tables 2, 4 and 5 of Gröndahl and Asokan (2022), with the published value beside ours."""

from collections.abc import Sequence
from itertools import product

from nested_models.analysis import metrics
from nested_models.analysis.captions import DASH, FEWER_SEEDS, caption
from nested_models.analysis.cells import Cell, Variant
from nested_models.analysis.figures import NothingToShowError
from nested_models.analysis.grid import Grid
from nested_models.analysis.papers.figures import PaperTable
from nested_models.analysis.papers.published_values import caveats, lookup
from nested_models.analysis.tables import MAX_ROWS, Table

_MIX, _SHARED = "task.mix", "task.shared"
_PAPER_MIXES = ("0", "0.01", "0.1", "0.5")
_SYMBOLS = 30
_SPLITS = ("eval", "test")
_MAX_COLUMNS = 32
_CLASSIFICATION = ("precision", "recall", "f1")
_METRICS = {
    "copy_detection": _CLASSIFICATION,
    "repetition_detection": _CLASSIFICATION,
    "copy_reverse_detection": _CLASSIFICATION,
    "copy_reverse": ("accuracy",),
}
"""For each task, what the paper reports. Table 2 has the last."""
_PARTS: dict[int, dict[str, tuple[str, ...]]] = {
    4: {"": ("copy_detection", "repetition_detection")},
    5: {"a": ("copy_reverse_detection",), "b": ("copy_reverse",)},
}
"""The tasks in each part of Tables 4 and 5."""


def paper_tables(figure: PaperTable, grid: Grid) -> list[Table]:
    """One table, or two for the two parts of Table 5."""
    cells = [cell for cell in grid.cells if cell.get(_MIX) and cell.get(_SHARED)]
    if figure.number == 2:
        cells = [c for c in cells if c.task.name in _METRICS and c.get(_SHARED) == "0"]
        tables = [_by_mix(grid, cells)] if cells else []
    else:
        tables = [
            _by_vocabulary(grid, own, f"{figure.number}{part}")
            for part, tasks in _PARTS[figure.number].items()
            if (own := [cell for cell in cells if cell.task.name in tasks])
        ]
    if not tables:
        raise NothingToShowError("no finished trial belongs in it")
    return tables


class _TableCells:
    """The scores of some cells, by their position in a table, and the notes that go with them."""

    def __init__(self, grid: Grid, cells: Sequence[Cell], narrow: bool = False) -> None:
        self.narrow = narrow
        self.models = list(dict.fromkeys(cell.model for cell in cells))
        self.tasks = list(dict.fromkeys(cell.task.without(_MIX) for cell in cells))
        self.tasks.sort(key=lambda t: (list(_METRICS).index(t.name), float(t.get(_SHARED) or 0)))
        self.mixes = sorted({*_PAPER_MIXES, *(str(cell.get(_MIX)) for cell in cells)}, key=float)
        width = len(self.models) * len(self.mixes)
        if width > _MAX_COLUMNS or width * len(self.tasks) > MAX_ROWS:
            raise NothingToShowError("it would have too many cells to read")
        self.cells = {(c.model, c.task.without(_MIX), c.get(_MIX)): c for c in cells}
        counts = {len(cell.seeds) for cell in cells}
        self.seeds = max(counts)
        more = ["The published value is in parentheses"]
        if len(cells) < width * len(self.tasks):
            more.append(DASH)
        if len(counts) > 1:
            more.append(FEWER_SEEDS)
        samples = [cell.sample("test", cell.headline) for cell in cells]
        self.notes = caption(grid, cells, samples, more=[*more, *caveats(cells)])

    def entry(self, model: Variant, task: Variant, mix: str, split: str, metric: str) -> str:
        cell = self.cells.get((model, task, mix))
        ours = cell.sample(split, metric).text(2, self.seeds) if cell else "–"
        theirs = lookup(model.name, task.name, split, metric, task.get(_SHARED), mix)
        gap = "\n" if self.seeds > 1 and self.narrow else " "
        return f"{ours}{gap}({theirs.value:.2f})" if theirs else ours

    def own_symbols(self, task: Variant) -> str:
        """The size of V1 and of V2, unless the task has other vocabularies than the paper's."""
        cells = (cell for (_, own, _), cell in self.cells.items() if own == task)
        changes = (change for cell in cells for change in cell.backgrounds[0].task_changes)
        if any(change.startswith(("v1=", "v2=", "vs=")) for change in changes):
            return "–"
        return f"{(_SYMBOLS - float(task.get(_SHARED) or 0)) / 2:g}"


def _by_mix(grid: Grid, cells: Sequence[Cell]) -> Table:
    table = _TableCells(grid, cells, narrow=True)
    columns = list(product(table.mixes, table.models))
    rows = [
        [task.without(_SHARED).label if split == _SPLITS[0] else "", split.upper()]
        + [table.entry(model, task, mix, split, _METRICS[task.name][-1]) for mix, model in columns]
        for task, split in product(table.tasks, _SPLITS)
    ]
    header = ["Task", "Data", *(f"MIX={mix}\n{model.label}" for mix, model in columns)]
    title = "F1 for classification, accuracy for copying/reversal (the paper's Table 2)"
    return Table("table_2", title, header, rows, table.notes)


def _by_vocabulary(grid: Grid, cells: Sequence[Cell], number: str) -> Table:
    table = _TableCells(grid, cells)
    columns = list(product(_METRICS[cells[0].task.name], _SPLITS))
    rows = []
    above: list[str] = []
    for task, mix, model in product(table.tasks, table.mixes, table.models):
        own = table.own_symbols(task)
        labels = [task.without(_SHARED).label, f"{own}/{own}/{task.get(_SHARED)}", mix]
        new = [label if labels[: i + 1] != above[: i + 1] else "" for i, label in enumerate(labels)]
        entries = [table.entry(model, task, mix, split, metric) for metric, split in columns]
        rows.append([*new, model.label, *entries])
        above = labels
    header = ["Task", "V1/V2/VS", "MIX", "Model"]
    header += (f"{metrics.title(metric).title()}\n{split.upper()}" for metric, split in columns)
    title = f"Scores by the size of the shared vocabulary and by MIX (the paper's Table {number})"
    return Table(f"table_{number}", title, header, rows, table.notes, label_columns=4)
