"""Grouped bars: a panel a metric, tasks along x, a bar a model."""

from collections.abc import Mapping, Sequence
from math import ceil
from typing import Any, NamedTuple

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from nested_models.analysis import captions, metrics, papers
from nested_models.analysis.cells import Cell, Variant
from nested_models.analysis.figures import Bars, NothingToShowError
from nested_models.analysis.grid import Grid
from nested_models.analysis.plots import canvas, text
from nested_models.analysis.plots.canvas import CHANCE, INK, TEXT, Look, Picture
from nested_models.analysis.sample import Sample

_MAX_TASKS = 16
_MAX_BARS = 120
_PAGE = 7.5
"""Inches. Panels stand side by side while they fit."""
_SEED: dict[str, Any] = {
    "marker": "o",
    "ms": 2.4,
    "mfc": "white",
    "mec": INK,
    "mew": 0.45,
    "ls": "",
}
_PUBLISHED: dict[str, Any] = {
    "marker": "D",
    "ms": 3.6,
    "color": INK,
    "mec": "white",
    "mew": 0.5,
    "ls": "",
}


class _Bar(NamedTuple):
    cell: Cell
    metric: str
    sample: Sample
    published: papers.Published | None
    chance: float | None


def draw_bars(plot: Bars, grid: Grid) -> Picture:
    panels = [bars for metric in plot.metrics or ("",) if (bars := _bars(plot, grid, metric))]
    if not panels:
        wanted = captions.listed(plot.metrics) or "score"
        raise NothingToShowError(f"no finished trial has {wanted} on the {plot.split} set")
    bars = [bar for panel in panels for bar in panel]
    cells = list(dict.fromkeys(bar.cell for bar in bars))
    drawn = {cell.model for cell in cells}
    looks = {model: look for model, look in canvas.looks(grid).items() if model in drawn}
    tasks = list(dict.fromkeys(cell.task for cell in cells))
    canvas.at_most(canvas.MAX_MODELS, len(looks), "models")
    canvas.at_most(_MAX_TASKS, len(tasks), "tasks")
    canvas.at_most(_MAX_BARS, len(looks) * len(tasks), "bars in a panel")

    mixed = len({bar.metric for bar in panels[0]}) > 1
    metric_of = {bar.cell.task: metrics.title(bar.metric) * mixed for bar in bars}
    labels = ["\n".join(filter(None, (t.title, t.details, metric_of[t]))) for t in tasks]
    longest_word = max(text.width(word, TEXT) for label in labels for word in label.split())
    group = max(0.11 * len(looks) + 0.14, min(longest_word, 1.2) + 0.1, 0.5)
    panel_width = group * len(tasks) + 0.6
    columns = len(panels) if len(panels) * panel_width <= _PAGE else 1
    panel_width = max(panel_width, (3.4 if columns > 1 else 5.0), 0)
    labels = [text.wrapped(label, (panel_width - 0.6) / len(tasks), TEXT) for label in labels]
    rows = ceil(len(panels) / columns)
    label_height = 0.13 * max(label.count("\n") for label in labels)
    figure = canvas.canvas(columns * panel_width, rows * (2.3 + label_height))
    for axes, panel in zip(figure.subplots(rows, columns, squeeze=False).flat, panels, strict=True):
        _draw_panel(axes, panel, plot, tasks, looks)
        axes.set_xticks(range(len(tasks)), labels)

    legend: dict[str, Artist] = {
        model.label: Patch(facecolor=look.colour, hatch=look.hatch) for model, look in looks.items()
    }
    more = []
    if any(len(bar.sample) > 1 for bar in bars):
        legend["One seed "] = Line2D([], [], **_SEED)
    if len(cells) < len(looks) * len(tasks):
        more.append("A dash stands for a cell with no score")
    if levels := [bar for bar in bars if bar.chance is not None]:
        legend["Chance "] = Line2D([], [], **CHANCE)
        more.append(captions.chance(cells, (bar.metric for bar in levels)))
    if compared := [bar.cell for bar in bars if bar.published]:
        legend["Published "] = Line2D([], [], **_PUBLISHED)
        more += papers.caveats(compared)
    samples = (bar.sample for bar in bars)
    return canvas.finish(
        figure, legend, captions.caption(grid, cells, samples, plot.interval, more)
    )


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
    looks: Mapping[Variant, Look],
) -> None:
    step = min(0.8 / len(looks), 0.3)
    places = {
        (model, task): across + step * (within - (len(looks) - 1) / 2)
        for across, task in enumerate(tasks)
        for within, model in enumerate(looks)
    }
    for cell, _, sample, published, _ in bars:
        x, look = places.pop((cell.model, cell.task)), looks[cell.model]
        axes.bar(x, sample.mean, step * 0.92, facecolor=look.colour, hatch=look.hatch, linewidth=0)
        # A cap on the bar, so that a score of zero shows too.
        top = ([x - step * 0.46, x + step * 0.46], [sample.mean] * 2)
        axes.plot(
            *top, color=look.colour, linewidth=1.6, solid_capstyle="butt", zorder=2.6, clip_on=False
        )
        if len(sample) > 1:
            spread = np.linspace(-1, 1, len(sample)) * step * 0.3
            axes.plot(x + spread, sample.values, zorder=3, clip_on=False, **_SEED)
            half_width = sample.half_width(plot.interval)
            axes.errorbar(
                x, sample.mean, half_width, color=INK, lw=0.9, capsize=1.8, capthick=0.9, zorder=4
            )
        if published:
            axes.errorbar(x + step * 0.46, *published, elinewidth=0.7, zorder=5, **_PUBLISHED)
    for x in places.values():
        axes.text(
            x, 0.01, "–", ha="center", color=canvas.GREY, transform=axes.get_xaxis_transform()
        )
    levels = {bar.cell.task: bar.chance for bar in bars if bar.chance is not None}
    for task, level in levels.items():
        middle = tasks.index(task)
        axes.plot([middle - 0.47, middle + 0.47], [level] * 2, zorder=2.7, clip_on=False, **CHANCE)
    axes.set_xlim(-0.55, len(tasks) - 0.45)
    axes.tick_params(axis="x", length=0, pad=5)
    title = metrics.axis_title(plot.split, (bar.metric for bar in bars))
    axes.set_ylabel(text.wrapped(title, 2.1, 9))
    canvas.score_axis(axes, (bar.sample for bar in bars))
