"""Grouped bars: a panel a metric, tasks along x, a bar a model."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from nested_models.analysis import captions, metrics, papers
from nested_models.analysis.cells import Cell, Variant
from nested_models.analysis.figures import Bars, NothingToShowError
from nested_models.analysis.grid import Grid
from nested_models.analysis.plots import canvas, text
from nested_models.analysis.plots.canvas import CHANCE, GREY, INK, TEXT, Legend, ModelStyle, Picture
from nested_models.analysis.sample import Sample
from nested_models.errors import listed

_MAX_TASKS = 16
_MAX_BARS = 120
_PAGE, _BAR, _AXIS = 7.5, 0.17, 0.6
"""In inches: the width that panels share while they fit, a bar's width, and the y axis's."""
_FOOT = 0.015
_SEED: dict[str, Any] = {"marker": "o", "ms": 2.2, "mfc": "white", "mec": INK, "mew": 0.4, "ls": ""}
_ERROR: dict[str, Any] = {"color": INK, "lw": 0.9, "capsize": 1.8, "capthick": 0.9, "zorder": 4}

Slot = tuple[Variant, bool]
"""A position in each group of bars: for a model's score or, if true, for its published one."""


class _Bar(NamedTuple):
    cell: Cell
    metric: str
    sample: Sample
    published: papers.Published | None
    chance: float | None


def draw_bars(plot: Bars, grid: Grid) -> Picture:
    panels = [bars for metric in plot.metrics or ("",) if (bars := _bars(plot, grid, metric))]
    if not panels:
        wanted = listed(plot.metrics) or "a score"
        raise NothingToShowError(f"no finished trial has {wanted} on the {plot.split} set")
    bars = [bar for panel in panels for bar in panel]
    cells = list(dict.fromkeys(bar.cell for bar in bars))
    tasks = list(dict.fromkeys(cell.task for cell in cells))
    used = {(bar.cell.model, flag) for bar in bars for flag in (False, bool(bar.published))}
    slots = [(m, flag) for m in grid.models for flag in (False, True) if (m, flag) in used]
    palette = canvas.model_styles(grid)
    styles = {model: palette[model] for model, _ in slots}
    canvas.at_most(canvas.MAX_MODELS, len(styles), "models")
    canvas.at_most(_MAX_TASKS, len(tasks), "tasks")
    canvas.at_most(_MAX_BARS, len(slots) * len(tasks), "bars in a panel")

    mixed = len({bar.metric for bar in panels[0]}) > 1
    metric_of = {bar.cell.task: f"({metrics.title(bar.metric)})" if mixed else "" for bar in bars}
    labels = [f"{task.heading}\n{metric_of[task]}".strip() for task in tasks]
    group = max(_BAR * (len(slots) + 1), text.column_width(labels, TEXT))
    columns = len(panels) if len(panels) * (group * len(tasks) + _AXIS) <= _PAGE else 1
    width = max(columns * (group * len(tasks) + _AXIS), canvas.LEAST_WIDTH, min(columns * 3, _PAGE))
    labels = [text.wrapped(label, (width / columns - _AXIS) / len(tasks), TEXT) for label in labels]
    rows = len(panels) // columns
    figure = canvas.canvas(width, rows * (2.15 + 0.13 * text.lines(labels)))
    for axes, panel in zip(figure.subplots(rows, columns, squeeze=False).flat, panels, strict=True):
        _draw_panel(axes, panel, plot, tasks, slots, styles)
        axes.set_xticks(range(len(tasks)), labels)

    legend: Legend = [
        (model.label, Patch(facecolor=style.colour, hatch=style.hatch))
        for model, style in styles.items()
    ]
    more = []
    if compared := [bar.cell for bar in bars if bar.published]:
        legend.append(("Published", Patch(facecolor="white", edgecolor=GREY)))
        more += papers.caveats(compared)
    if any(len(bar.sample) > 1 for bar in bars):
        legend.append(("One seed", Line2D([], [], **_SEED)))
    if guessed := [bar.metric for bar in bars if bar.chance is not None]:
        legend.append(("Chance", Line2D([], [], **CHANCE)))
        more.append(captions.chance(cells, guessed))
    if any(len(panel) < len(styles) * len(tasks) for panel in panels):
        more.append(captions.DASH)
    said = captions.caption(grid, cells, (bar.sample for bar in bars), plot.interval, more)
    return canvas.finish(figure, legend, said)


def _bars(plot: Bars, grid: Grid, wanted: str) -> list[_Bar]:
    bars = []
    for cell in grid.on(plot.tasks):
        metric = wanted or cell.headline
        if sample := cell.sample(plot.split, metric):
            published = papers.beside(cell, plot.split, metric) if plot.published else None
            chance = cell.chance(metric) if plot.chance else None
            bars.append(_Bar(cell, metric, sample, published, chance))
    return bars


def _draw_panel(
    axes: Axes,
    bars: Sequence[_Bar],
    plot: Bars,
    tasks: Sequence[Variant],
    slots: Sequence[Slot],
    styles: Mapping[Variant, ModelStyle],
) -> None:
    step = min(1 / (len(slots) + 1), 0.3)
    positions = {
        (model, task): across + step * (within - (len(slots) - 1) / 2)
        for across, task in enumerate(tasks)
        for within, (model, published) in enumerate(slots)
        if not published
    }
    for bar in bars:
        x, style = positions.pop((bar.cell.model, bar.cell.task)), styles[bar.cell.model]
        _column(axes, x, bar.sample.mean, step * 0.92, fc=style.colour, hatch=style.hatch, lw=0)
        if len(bar.sample) > 1:
            spread = np.linspace(-1, 1, len(bar.sample)) * step * 0.3
            axes.plot(x + spread, bar.sample.values, zorder=3, clip_on=False, **_SEED)
            axes.errorbar(x, bar.sample.mean, bar.sample.half_width(plot.interval), **_ERROR)
        if bar.published:
            _column(axes, x + step, bar.published.value, step * 0.84, fc="white", ec=style.colour)
            axes.errorbar(x + step, *bar.published, **_ERROR)
    for x in positions.values():
        axes.text(x, 0.01, "–", ha="center", color=GREY, transform=axes.get_xaxis_transform())
    levels = {tasks.index(bar.cell.task): bar.chance for bar in bars if bar.chance is not None}
    for x, level in levels.items():
        axes.plot([x - 0.47, x + 0.47], [level] * 2, zorder=2.7, clip_on=False, **CHANCE)
    axes.set_xlim(-0.55, len(tasks) - 0.45)
    axes.tick_params(axis="x", length=0, pad=7)
    title = metrics.axis_title(plot.split, (bar.metric for bar in bars))
    axes.set_ylabel(text.wrapped(title, 1.9, 9))
    canvas.score_axis(axes, (bar.sample for bar in bars))


def _column(axes: Axes, x: float, top: float, width: float, **style: Any) -> None:
    """A score near zero gets a foot below the axis, so that it does not look like a missing one."""
    foot = _FOOT if abs(top) < _FOOT else 0
    axes.bar(x, top + foot, width, bottom=-foot, clip_on=False, in_layout=False, **style)
