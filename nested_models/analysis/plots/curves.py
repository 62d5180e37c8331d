"""Scores against a setting or a length: a panel a task, a line a model and split."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from nested_models.analysis import captions, metrics, papers
from nested_models.analysis.cells import Cell, Variant, key_label
from nested_models.analysis.figures import Curves, NothingToShowError
from nested_models.analysis.grid import Grid
from nested_models.analysis.plots import canvas, points, text
from nested_models.analysis.plots.canvas import CHANCE, GREY, TEXT, Legend, ModelStyle, Picture
from nested_models.analysis.plots.points import Panel, Point
from nested_models.analysis.plots.x_axis import XAxis
from nested_models.errors import listed

_MAX_PANELS = 24
_MAX_COLUMNS = 4
_MAX_MARKERS = 15
"""A line with more points has a band in place of markers and error bars."""
_LINES: dict[str, dict[str, Any]] = {
    "train": {"linestyle": (0, (4, 1, 1, 1)), "linewidth": 1.0},
    "eval": {"linestyle": (0, (3, 1.5)), "linewidth": 1.0},
    "test": {"linestyle": "-", "linewidth": 1.3},
}
_PUBLISHED: dict[str, Any] = {"marker": "x", "markersize": 5, "markeredgewidth": 1.1, "ls": ""}
_TRAINED = "#f0f0f0"


def draw_curves(plot: Curves, grid: Grid) -> Picture:
    candidates = grid.on(plot.tasks)
    by_metric = [
        [point for cell in candidates for point in points.points(plot, cell, metric)]
        for metric in plot.metrics or ("",)
    ]
    if not (found := [point for own in by_metric for point in own]):
        raise NothingToShowError(f"no finished trial has its scores at several values of {plot.x}")
    cells = list(dict.fromkeys(point.cell for point in found))
    along = [plot.x, *points.companions(plot.x, cells)]
    rows = [row for own in by_metric if own for row in _rows(points.panels(own, along))]
    palette = canvas.model_styles(grid)
    styles: dict[Variant, ModelStyle] = {}
    for cell in cells:
        styles.setdefault(cell.model.without(*along), palette[cell.model])
    canvas.at_most(canvas.MAX_MODELS, len(styles), "models")
    canvas.at_most(_MAX_PANELS, sum(map(len, rows)), "panels")

    x_axis = XAxis([point.x for point in found], plot)
    columns = max(map(len, rows))
    panel_width = {1: 4.6, 2: 3.0, 3: 2.2}.get(columns, 1.85)
    figure = canvas.canvas(panel_width * columns + 0.3, (2.0 if len(rows) > 1 else 2.5) * len(rows))
    trained = False
    for row, axes_row in zip(rows, figure.subplots(len(rows), columns, squeeze=False), strict=True):
        for axes in axes_row[len(row) :]:
            axes.remove()
        for axes, (task, panel) in zip(axes_row, row, strict=False):
            _draw_panel(axes, panel, plot, x_axis, styles)
            trained |= plot.x == "length" and _shade_training(axes, panel, x_axis)
            axes.set_title(text.wrapped(task.heading, panel_width - 0.2, 9))
            x_axis.label(axes, panel_width)

    legend = _legend(found, styles, trained)
    more = [x_axis.caveat, *_remarks(found, along, candidates)]
    samples = (point.sample for point in found)
    return canvas.finish(
        figure, legend, captions.caption(grid, cells, samples, plot.interval, more)
    )


def _rows(panels: Mapping[Variant, Panel]) -> list[list[tuple[Variant, Panel]]]:
    """A row for each value of the tasks' other settings; for a single task, rows filled in turn."""
    by_settings = defaultdict(list)
    for task, panel in panels.items():
        by_settings[task.details].append((task, panel))
    rows = list(by_settings.values())
    if all(len(row) == 1 for row in rows):
        rows = [list(panels.items())]
    return [row[at : at + _MAX_COLUMNS] for row in rows for at in range(0, len(row), _MAX_COLUMNS)]


def _draw_panel(
    axes: Axes, panel: Panel, plot: Curves, x_axis: XAxis, styles: Mapping[Variant, ModelStyle]
) -> None:
    for (model, _), line in panel.items():
        offset = (list(styles).index(model) - (len(styles) - 1) / 2) / max(len(styles), 4)
        line = sorted(line, key=lambda point: x_axis.position(point.x))
        _draw_line(axes, line, plot, x_axis, styles[model], offset)
    shown = [point for line in panel.values() for point in line]
    levels = {x_axis.position(point.x): point.chance for point in shown if point.chance is not None}
    if len(set(levels.values())) == 1:
        axes.axhline(next(iter(levels.values())), **CHANCE)
    elif levels:
        axes.plot(*zip(*sorted(levels.items()), strict=True), **CHANCE)
    splits = {point.split for point in shown}
    title = metrics.axis_title("" if len(splits) > 1 else splits.pop(), (p.metric for p in shown))
    axes.set_ylabel(text.wrapped(title, 1.5, TEXT), size=TEXT)
    canvas.score_axis(axes, (point.sample for point in shown), floor=-0.04)


def _draw_line(
    axes: Axes, line: Sequence[Point], plot: Curves, x_axis: XAxis, style: ModelStyle, offset: float
) -> None:
    """The offset, from -0.5 to 0.5, keeps the markers of models that score alike apart."""
    crowded, split = len(line) > _MAX_MARKERS, line[0].split
    xs = [x_axis.position(point.x, 0 if crowded else offset) for point in line]
    means = np.array([point.sample.mean for point in line])
    errors = np.array([point.sample.half_width(plot.interval) for point in line])
    if crowded:
        axes.fill_between(xs, means - errors, means + errors, color=style.colour, alpha=0.2, lw=0)
    else:
        axes.errorbar(xs, means, errors, color=style.colour, ls="", elinewidth=0.8, capsize=1.5)
    every = len(line) // 5 if crowded else 1
    options: dict[str, Any] = _LINES[split] | {
        "marker": style.marker,
        "markevery": (int((offset + 0.5) * every), every),
    }
    face = style.colour if split == "test" else "white"
    axes.plot(xs, means, color=style.colour, mfc=face, ms=3.6, mew=0.8, zorder=3, **options)
    for x, point in zip(xs, line, strict=True):
        if point.published:
            axes.errorbar(x, *point.published, color=style.colour, zorder=4, **_PUBLISHED)


def _shade_training(axes: Axes, panel: Panel, x_axis: XAxis) -> bool:
    """Mark the lengths that training held, if the panel goes past them."""
    shown = [point for line in panel.values() for point in line]
    cells = dict.fromkeys(point.cell for point in shown)
    lengths = {n for cell in cells for n in metrics.by_length("accuracy", cell.metrics("train"))}
    inside = [x_axis.position(point.x) for point in shown if int(point.x) in lengths]
    if not inside or len(inside) == len(shown):
        return False
    axes.axvspan(min(inside), max(inside), color=_TRAINED, linewidth=0, zorder=0)
    return True


def _legend(found: Sequence[Point], styles: Mapping[Variant, ModelStyle], shaded: bool) -> Legend:
    legend: Legend = [
        (model.label, Line2D([], [], color=style.colour, marker=style.marker, markersize=3.6))
        for model, style in styles.items()
    ]
    if len(splits := dict.fromkeys(point.split for point in found)) > 1:
        legend += [(split.upper(), Line2D([], [], color=GREY, **_LINES[split])) for split in splits]
    for split in {point.split for point in found if point.published}:
        legend.append((f"Published {split.upper()}", Line2D([], [], color=GREY, **_PUBLISHED)))
    if any(point.chance is not None for point in found):
        legend.append(("Chance", Line2D([], [], **CHANCE)))
    if shaded:
        legend.append(("Lengths in training", Patch(color=_TRAINED)))
    return legend


def _remarks(found: Sequence[Point], along: Sequence[str], candidates: Sequence[Cell]) -> list[str]:
    cells = dict.fromkeys(point.cell for point in found)
    remarks = []
    if len(along) > 1:
        remarks.append(f"The settings {listed(map(key_label, along))} change together")
    drawn = {title for cell in cells for title in (cell.model.title, cell.task.title)}
    titles = [title for cell in candidates for title in (cell.model.title, cell.task.title)]
    if absent := [title for title in titles if title not in drawn]:
        remarks.append(f"Nothing to draw for {listed(absent)}")
    if guessed := [point.metric for point in found if point.chance is not None]:
        remarks.append(captions.chance(cells, guessed))
    return remarks + papers.caveats(point.cell for point in found if point.published)
