"""Models by tasks, as a grid of scores coloured by their distance from chance."""

from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import ListedColormap, Normalize
from matplotlib.patches import Rectangle

from nested_models.analysis import captions, metrics
from nested_models.analysis.cells import pick
from nested_models.analysis.figures import NothingToShowError, Scorecard
from nested_models.analysis.plots import canvas, text
from nested_models.analysis.plots.canvas import Picture
from nested_models.analysis.plots.sheet import Sheet
from nested_models.analysis.statistics import Sample
from nested_models.errors import listed

_MAX_MODELS = 24
_MAX_TASKS = 16
_SMALL = 0.8
"""The size of a cell's interval, against that of its score."""
_SHADES = ScalarMappable(
    Normalize(-1, 1), ListedColormap(colormaps["RdBu"](np.linspace(0.1, 0.9, 255)))
)


def draw_scorecard(plot: Scorecard, sheet: Sheet) -> Picture:
    means, usual = sheet.means, plot.metric or "accuracy"
    withheld = [] if plot.metric else sheet.tasks(pick(means, plot.split, metrics.WITHHELD))
    wanted = np.where(means["task"].isin(withheld), metrics.WITHHELD, usual)
    shown = means[(means["split"] == plot.split) & (means["metric"] == wanted)]
    if shown.empty:
        raise NothingToShowError(f"no finished trial has {usual} on the {plot.split} set")
    models, tasks = sheet.models(shown), sheet.tasks(shown)
    canvas.at_most(_MAX_MODELS, len(models), "models")
    canvas.at_most(_MAX_TASKS, len(tasks), "tasks")
    samples = {(row.model, row.task): row.sample for row in shown.itertuples()}
    levels = dict(shown[["task", "level"]].dropna().to_numpy())
    seeds = max(map(len, samples.values()))
    smalls = {
        place: f"{sample.interval_text(plot.interval)}{f' n={len(sample)}' * (len(sample) < seeds)}"
        for place, sample in samples.items()
    }

    size = text.points()
    needed = max(text.width(small, size * _SMALL) for small in smalls.values()) + 0.05
    heads = [task.heading + "\n(withheld)" * (task in withheld) for task in tasks]
    title = metrics.axis_title(plot.split, [usual])
    axes, column = _frame([model.label for model in models], heads, title, sheet, needed)
    size = min(size, size * (column - 0.04) / text.width("0.00", size))
    for (x, task), (y, model) in product(enumerate(tasks), enumerate(models)):
        if not (sample := samples.get((model, task))):
            axes.text(x, y, "–", ha="center", va="center", color=canvas.grey())
            continue
        distance = _distance(sample.mean, levels.get(task, 0.0))
        draw_cell(axes, x, y, sample, smalls[model, task] * (column >= needed), distance, size)
    for x, task in enumerate(tasks):
        level = levels.get(task)
        label = "–" if level is None else "<.01" if level < 0.01 else f"{level:.2f}"
        style = {"ha": "center", "va": "center", "color": canvas.grey(), "size": size * 0.9}
        axes.text(x, len(models) - 0.2, label, style)

    is_sequence = (shown["overall"] != "f1") & (shown["metric"] == usual)
    remarks = {
        "A tick at the foot of a cell is the score of one seed, from 0 on the left to 1 on the "
        "right": seeds > 1,
        "The cells have no room for the spread; the table has it": seeds > 1 and column < needed,
        f"On {listed(task.title for task in withheld)} the score is the accuracy on the words "
        "that training withheld, which has no chance level and is coloured from 0": withheld,
        "A sequence counts only if all of it is right": is_sequence.any(),
        captions.DASH: len(shown) < len(models) * len(tasks),
        captions.FEWER_SEEDS: min(map(len, samples.values())) < seeds,
    }
    by_task = pd.concat(shown[shown["task"] == task].assign(place=task.label) for task in tasks)
    return sheet.finish(by_task, models, [], [said for said, applies in remarks.items() if applies])


def _frame(
    models: list[str], tasks: list[str], title: str, sheet: Sheet, needed: float
) -> tuple[Axes, float]:
    """An empty grid with a last row for the chance level and a key, and the inches of a column."""
    size = text.points("ytick.labelsize")
    names = [text.wrapped(model, (sheet.width or 7) * 0.26, size) for model in models]
    margin = max(text.width(name, size) for name in (*names, "Chance")) + 0.15
    natural = max(needed, 0.5, text.column_width(tasks, size)) * len(tasks) + margin
    width = sheet.width or max(natural, 3.3)
    column = (width - margin) / len(tasks)
    if column < (least := text.width("0.00", 5.5) + 0.04):
        raise NothingToShowError(
            f"width={width:.3g} is too narrow for its cells; give "
            f"{least * len(tasks) / 0.7 + 0.1:.1f}, or fewer tasks"
        )
    ticks = text.ticks(tasks, column, size, upright=True)
    line = size * 1.25 / 72
    high = line * max(2.9 if column >= needed else 2, text.lines(names) + 0.3) * (len(models) + 0.6)
    (axes,) = sheet.panels([1], width, high + ticks.inches + 3.5 * line)
    axes.set(xlim=(-0.5, len(tasks) - 0.5), ylim=(len(models) + 0.1, -0.5), frame_on=False)
    axes.grid(visible=False)
    axes.tick_params(length=0, labeltop=True, labelbottom=False)
    axes.set_xticks(range(len(tasks)), ticks.labels, **ticks.style)
    rows = [*range(len(models)), len(models) - 0.2]
    axes.set_yticks(rows, [*names, "Chance"], **text.PLAIN)
    axes.get_yticklabels()[-1].set_color(canvas.grey())
    share = min(1.7 / (width - margin), 0.8)
    strip = axes.inset_axes((0.5 - share / 2, -0.12 / high, share, 0.07 / high))
    key = axes.figure.colorbar(_SHADES, strip, orientation="horizontal")
    key.set_ticks([-1, 0, 1], labels=["below", "chance", "perfect"])
    sheet.label(axes, title, "", width - margin)
    strip.set_xlabel(axes.get_xlabel(), **text.PLAIN)
    axes.set_xlabel("")
    return axes, column


def draw_cell(
    axes: Axes, x: int, y: int, sample: Sample, small: str, distance: float, size: float
) -> None:
    shade = _SHADES.get_cmap()((distance + 1) / 2)
    axes.add_patch(Rectangle((x - 0.5, y - 0.5), 1, 1, facecolor=shade, ec=canvas.ink(0), lw=1.2))
    colour = "white" if abs(distance) > 0.72 else canvas.INK
    style: dict[str, Any] = {"ha": "center", "va": "center", "color": colour}
    lift = 0.2 if small else 0.06 * (len(sample) > 1)
    axes.text(x, y - lift, f"{sample.mean:.2f}", style, size=size)
    axes.text(x, y + 0.13, small, style, size=size * _SMALL)
    if len(sample) > 1:
        across = x + (np.array(sample.values) - 0.5) * 0.8
        axes.vlines(across, y + 0.33, y + 0.44, color=colour, lw=0.7)


def _distance(score: float, chance: float) -> float:
    """0 at chance and 1 when perfect. Where guessing is hopeless, a score of 0 is about chance."""
    return (score - chance) / (1 - chance if score > chance else max(chance, 0.5))
