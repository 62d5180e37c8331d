"""A score over two settings: a panel a model, with the cells that it did not fit hatched."""

from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.patches import Rectangle

from nested_models.analysis import metrics
from nested_models.analysis.cells import Row, key_label, pick, setting, setting_label
from nested_models.analysis.figures import Heatmap, NothingToShowError
from nested_models.analysis.plots import canvas, text
from nested_models.analysis.plots.canvas import Picture
from nested_models.analysis.plots.scorecard import draw_cell
from nested_models.analysis.plots.sheet import Sheet
from nested_models.analysis.statistics import Sample
from nested_models.tasks.questions import FITTED

_MOST = 12
"""Of panels, and of the values of a setting."""
_WIDE, _HIGH = 0.62, 0.42
"""A cell's size, in inches."""


def draw_heatmap(plot: Heatmap, sheet: Sheet) -> Picture:
    keys, cells = (plot.x, plot.y), pick(sheet.means, "train", "accuracy")
    cells = cells.loc[[all(setting(row, key) for key in keys) for row in cells.itertuples()]]
    if cells.empty:
        raise NothingToShowError(f"no finished trial has both {plot.x} and {plot.y}")
    xs, ys = (_values(cells, key) for key in keys)
    panels = list(dict.fromkeys(_panel(row, keys) for row in cells.itertuples()))
    canvas.at_most(_MOST, max(map(len, (xs, ys, panels))), "panels or values of a setting")
    shown = pick(sheet.means[sheet.means["cell"].isin(cells["cell"])], "test", plot.metric)
    samples = dict(zip(shown["cell"], shown["sample"], strict=True))

    wide = sheet.width or max(_WIDE * len(xs) + 0.7, 3.3)
    every = sheet.panels([1] * len(panels), wide, _HIGH * len(ys) + 0.8)
    for axes, (model, task) in zip(every, panels, strict=True):
        title = f"{model.label}, {task.label}\n{metrics.axis_title('', [plot.metric])}"
        axes.set_title(text.wrapped(title, wide - 0.6, text.points()), **text.PLAIN)
        axes.set_xticks(range(len(xs)), map(text.drawable, xs), **text.PLAIN)
        axes.set_yticks(range(len(ys)), map(text.drawable, ys), **text.PLAIN)
        axes.set(xlim=(-0.5, len(xs) - 0.5), ylim=(len(ys) - 0.5, -0.5), frame_on=False)
        axes.tick_params(length=0)
        sheet.label(axes, key_label(plot.x), key_label(plot.y), wide)
    for row in cells.itertuples():
        place = xs.index(setting(row, plot.x)), ys.index(setting(row, plot.y))
        axes = every[panels.index(_panel(row, keys))]
        _draw(axes, place, samples.get(row.cell), row.sample, plot.interval)

    remarks = [
        f"A cell is hatched if any seed was right on under {FITTED} of its training examples",
        "Ticks at the foot of a cell are the scores of its seeds, from 0 on the left to 1",
    ]
    both = pd.concat([shown, cells])
    both["place"] = [
        ", ".join(
            [_panel(row, keys)[1].label, *(setting_label(k, setting(row, k) or "") for k in keys)]
        )
        for row in both.itertuples()
    ]
    both["model"] = [_panel(row, keys)[0] for row in both.itertuples()]
    return sheet.finish(both, list(dict.fromkeys(both["model"])), [], remarks)


def _values(cells: pd.DataFrame, key: str) -> list[Any]:
    """Numbers in rising order, and then any names."""
    names = list(dict.fromkeys(setting(row, key) for row in cells.itertuples()))
    numbers = pd.to_numeric(pd.Series(names, names), errors="coerce")
    return list(numbers.sort_values(kind="stable").index)


def _panel(row: Row, keys: tuple[str, str]) -> tuple[Any, Any]:
    return row.model.without(*keys), row.task.without(*keys)


def _draw(axes: Axes, place: tuple[int, int], score: Sample | None, fit: Sample, kind: str) -> None:
    (x, y), size, small = place, text.points(), score.interval_text(kind) if score else ""
    if unfitted := sum(value < FITTED for value in fit.values):
        small = "did not fit" if unfitted == len(fit) else f"{unfitted} did not fit"
        look: dict[str, Any] = {"fill": False, "hatch": "////", "ec": canvas.ink(0.35), "lw": 0}
        axes.add_patch(Rectangle((x - 0.48, y - 0.48), 0.96, 0.96, zorder=2, **look))
    if score:
        draw_cell(axes, x, y, score, small, score.mean, size)
    else:
        axes.text(x, y, small or "–", ha="center", va="center", size=0.8 * size)
