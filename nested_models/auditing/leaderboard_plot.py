"""Draws a leaderboard: a row for each model, and a mark for each ability on each task."""

from collections import defaultdict
from itertools import groupby
from typing import Any

from matplotlib import style
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from nested_models.analysis.cells import brief
from nested_models.analysis.plots import text
from nested_models.analysis.plots.canvas import GREY, INK, STYLE, TEXT, Picture, add_legend
from nested_models.auditing.leaderboard import GROUPS, NAME, STATES, Entry, Leaderboard
from nested_models.auditing.verdicts import AT_TRAINED_LENGTHS, BINDS
from nested_models.tasks.questions import ABILITIES

_BLUE, _RED = "#2166ac", "#c2410c"
_LOOKS: list[dict[str, Any]] = [
    {"marker": "v", "color": INK, "mew": 0, "ms": 5},
    {"marker": "x", "color": _RED, "mew": 1.1, "ms": 3.9},
    {"marker": "o", "color": GREY, "mfc": "none", "mew": 0.7, "ms": 3.9},
    {"marker": "s", "color": _BLUE, "fillstyle": "bottom", "mew": 0.5, "ms": 4.5},
    {"marker": "s", "color": _BLUE, "mew": 0, "ms": 5},
]
MARKS: dict[str, Any] = {
    state: look | {"ls": ""} for state, look in zip(STATES, _LOOKS, strict=True)
}
"""Each has a shape of its own, so colour is not the only cue."""
_ROW, _PITCH = 0.175, 0.085
"""In inches, as all places on the axes are: the height of a row, and the width of a mark."""
_TITLES = ("Rule", "Recombination", "New symbols", "Length")
_SMALL: dict[str, Any] = {"size": 6, "color": GREY, "rotation": 90, "va": "bottom", "ha": "center"}
_KEY = "Beside the marks: the tasks on which the ability holds, and its lowest accuracy."
_PARTIAL = " † Judged only on the tasks that it accepts."


def files(board: Leaderboard) -> dict[str, bytes]:
    """The figure, its caption and its CSV file."""
    return draw(board).files(NAME) | {f"{NAME}.csv": board.csv()}


def draw(board: Leaderboard) -> Picture:
    with style.context(["default", STYLE]):
        axes, rows, y = Figure().add_axes((0, 0, 1, 1), frame_on=False), [], 0.0
        for group, entries in groupby(board.entries, lambda entry: entry.findings.invariance):
            axes.axhline(y, color=GREY, lw=0.5)
            axes.text(0, y + 0.13, GROUPS[group], va="center", weight="bold", style="italic")
            y += 0.22
            for number, entry in enumerate(entries):
                shade = "#fff1b8" if entry.is_own else "white" if number % 2 else "#f2f2f2"
                axes.axhspan(y, y := y + _ROW, color=shade, lw=0)
                rows.append((y - _ROW / 2, entry))
            y += 0.05

        x = _column(axes, 0, "Model", {y: brief(entry.label, 48) for y, entry in rows})
        bound = [y for y, entry in rows if entry.verdict in (BINDS, AT_TRAINED_LENGTHS)]
        x = _column(
            axes, x, "Verdict", {y: e.verdict + " †" * e.is_partial for y, e in rows}, bound
        )
        x = _column(axes, x, "Seeds", {y: entry.seeds for y, entry in rows})
        unfitted = {y: f"▼ {entry.unfitted}" for y, entry in rows if entry.unfitted}
        x = _column(axes, x, "Did\nnot fit", unfitted, list(unfitted))
        top = max(text.width(name, _SMALL["size"]) for name in board.tasks) + 0.1
        for ability, title in zip(ABILITIES, _TITLES, strict=True):
            if tasks := [t for t in board.tasks if any(t in e.states(ability) for _, e in rows)]:
                axes.text(x, -top, title, weight="bold", size=TEXT + 1, va="bottom")
                x = max(_ability(axes, x, ability, tasks, rows), x + text.width(title, TEXT + 3))
        for at, title in enumerate(("Para-\nmeters", "CPU\ntime")):
            x = _column(axes, x, title, {y: entry.costs[at] for y, entry in rows}, side="right")

        axes.text(0, y + 0.38, _KEY + _PARTIAL * any(e.is_partial for _, e in rows), color=GREY)
        axes.set(xlim=(-0.08, x), ylim=(y + 0.48, -top - 0.22), xticks=[], yticks=[])
        figure: Any = axes.figure
        figure.set_size_inches(x + 0.08, y + top + 0.7)
        legend: Any = [(state, Line2D([], [], **MARKS[state])) for state in reversed(STATES)]
        where = {"bbox_to_anchor": (-0.05, y), "bbox_transform": axes.transData, "borderpad": 0}
        add_legend(axes, legend, x, loc="upper left", **where)
        return Picture(figure, board.notes, board.table())


def _column(
    axes: Axes, x: float, title: str, cells: dict[float, str], bold: Any = (), side: str = "left"
) -> float:
    """Write texts at these heights, and give the place of the next column."""
    widths = (text.width(own, TEXT * (1.15 if y in bold else 1)) for y, own in cells.items())
    width = max([text.width(title, TEXT), *widths])
    at = x + width * (side == "right")
    axes.text(at, -0.05, title, ha=side, va="bottom", color=GREY)
    for y, own in cells.items():
        weight = "bold" if y in bold else "normal"
        axes.text(at, y, text.drawable(own), ha=side, va="center_baseline", weight=weight)
    return x + width + 0.1


def _ability(
    axes: Axes, x: float, ability: str, tasks: list[str], rows: list[tuple[float, Entry]]
) -> float:
    """Draw one ability's marks and figures, and give the place of the next column."""
    places, points = (
        {task: x + (n + 0.5) * _PITCH for n, task in enumerate(tasks)},
        defaultdict(list),
    )
    for task, place in places.items():
        axes.text(place, -0.05, task, _SMALL)
    axes.plot([x - 0.05] * 2, [-0.3, rows[-1][0] + _ROW / 2], color="#d0d0d0", lw=0.5)
    x += len(tasks) * _PITCH
    axes.text(x + 0.64, -0.05, "tasks  lowest", size=6, color=GREY, ha="right", va="bottom")
    for y, entry in rows:
        for task, state in entry.states(ability).items():
            points[state].append((places[task], y))
        for end, own, colour in zip((0.37, 0.64), entry.score(ability), (INK, GREY), strict=True):
            axes.text(x + end, y, own, ha="right", va="center_baseline", size=7, color=colour)
    for state, at in points.items():
        axes.plot(*zip(*at, strict=True), **MARKS[state])
    return x + 0.76
