"""Scores against a setting or a length: a panel a task, a line a model and split."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from nested_models.analysis import metrics
from nested_models.analysis.cells import Variant, brief, key_label, pick, setting, setting_label
from nested_models.analysis.figures import Curves, NothingToShowError
from nested_models.analysis.frame import SHORT_NAMES
from nested_models.analysis.plots import canvas, text
from nested_models.analysis.plots.canvas import Legend, Picture
from nested_models.analysis.plots.sheet import ONE_SEED, ModelStyle, Sheet, score_axis
from nested_models.errors import listed

_FEW = 8
"""The most values that stand evenly spaced by default."""
_MAX_NAMES = _MAX_PANELS = 24
_MAX_COLUMNS = 4
_NARROWEST = 1.6
"""In inches, for a panel with its labels."""
_MAX_MARKERS = 15
"""A line with more points has markers and error bars at only about five of them."""
_DASHES: dict[str, Any] = {"train": (0, (4, 1, 1, 1)), "eval": (0, (3, 1.5)), "test": "-"}
_PUBLISHED: dict[str, Any] = {"marker": "x", "markersize": 5, "markeredgewidth": 1.1, "ls": ""}
_SEED: dict[str, Any] = {"marker": ".", "ls": "", "mew": 0, "alpha": 0.75}
_TRAINED = 0.07
"""The strength of the shade behind the lengths of training."""
_OTHER_SPLITS = "A split that holds no withheld word shows its accuracy on all words"


class _XAxis:
    """Numbers stand to scale, by their logarithm, or evenly in order; names stand evenly."""

    def __init__(self, values: Iterable[str], plot: Curves) -> None:
        names = list(dict.fromkeys(values))
        numbers = pd.to_numeric(pd.Series(names, names), errors="coerce").sort_values()
        is_numeric = np.isfinite(numbers).all()
        title = "length" if plot.x == "length" else key_label(plot.x)
        self.title, self.caveat = title[:1].upper() + title[1:], ""
        if is_numeric and plot.scale == "log" and numbers.min() > 0:
            self._scale, self.positions = "log", numbers.map(np.log10)
            self.title += " (log scale)"
        elif is_numeric and (plot.scale == "linear" or plot.x == "length" or len(names) > _FEW):
            self._scale, self.positions = "linear", numbers
        else:
            canvas.at_most(_MAX_NAMES, len(names), f"values of {plot.x}")
            self._scale = "even"
            self.positions = pd.Series(range(len(names)), numbers.index if is_numeric else names)
            if is_numeric and numbers.diff().round(9).nunique() > 1:
                self.caveat = f"Values of {title} are evenly spaced, not to scale"
        self._span = np.ptp(self.positions) or 1.0
        self.gap = min([*np.diff(self.positions), self._span / 3])
        self.is_dense = self.gap < self._span / _FEW
        """Whether there is no room to set the models' markers side by side."""

    def label(self, axes: Axes, inches: float) -> None:
        positions, size = self.positions, text.points("xtick.labelsize")
        margin = self._span * (0.09 if len(positions) <= _FEW else 0.03)
        axes.set_xlim(positions.min() - margin, positions.max() + margin)
        if self._scale == "linear":
            whole, steps = (positions % 1 == 0).all(), [1, 2, 5, 10]
            axes.xaxis.set_major_locator(
                MaxNLocator(int(inches * 2) + 2, integer=whole, steps=steps)
            )
            return
        labels = {at: text.drawable(brief(name, 20)) for name, at in positions.items()}
        widest = max(text.width(label, size) for label in labels.values()) + 0.03
        room = widest / inches * (self._span + 2 * margin)
        kept = [positions.iloc[0]]
        for at in positions.iloc[1:]:
            if self._scale == "even" or at - kept[-1] >= room:
                kept.append(at)
        is_tight = self._scale == "even" and room > 1 and len(kept) > 1
        style = text.SLANTED if is_tight else text.PLAIN
        axes.set_xticks(kept, [labels[at] for at in kept], **style)


def draw_curves(plot: Curves, sheet: Sheet) -> Picture:
    means = sheet.means
    points = pd.concat(
        _points(plot, means, metric, split).assign(wanted=wanted, order=order)
        for wanted, metric in enumerate(plot.metrics or ("",))
        for order, split in enumerate(plot.splits)
    )
    if points.empty:
        raise NothingToShowError(f"no finished trial has its scores at several values of {plot.x}")
    along = [plot.x, *_companions(plot.x, points)]
    styles = sheet.styles(model.without(*along) for model in sheet.models(points))
    tasks = list(dict.fromkeys(task.without(*along) for task in sheet.tasks(points)))
    x_axis = _XAxis(points.sort_values("cell", kind="stable")["x"], plot)
    points = points.assign(
        model=[model.without(*along) for model in points["model"]],
        panel=[tasks.index(task.without(*along)) for task in points["task"]],
        position=points["x"].map(x_axis.positions),
    ).sort_values(["wanted", "panel", "order", "position"])
    canvas.at_most(_MAX_PANELS, len(points.drop_duplicates(["wanted", "panel"])), "panels")

    rows = _rows(points, tasks, sheet.columns(_MAX_COLUMNS, _NARROWEST))
    columns = max(map(len, rows))
    width = sheet.width or {1: 4.6, 2: 6.0}.get(columns, 7.0)
    wide, size = width / columns - 0.5, text.points("axes.titlesize")
    titles = [text.wrapped(task.heading, wide + 0.2, size) for task in tasks]
    high = min(max(wide * 0.7, 1.3), 1.9) + (text.lines(titles) + 4) * size * 1.2 / 72
    free = iter(sheet.panels([len(row) for row in rows], width, high))
    is_shaded = has_covered = False
    for row in rows:
        to_the_left = ""
        for panel, axes in zip(row, free, strict=False):
            has_covered |= _draw_panel(axes, panel, styles, plot.interval, x_axis)
            is_shaded |= plot.x == "length" and _shade_training(axes, panel, means)
            axes.set_title(titles[panel["panel"].iloc[0]], **text.PLAIN)
            x_axis.label(axes, wide)
            split = panel["split"].iloc[0] if panel["split"].nunique() == 1 else ""
            scores = metrics.axis_title(split, panel["metric"])
            sheet.label(axes, x_axis.title, scores, wide + 0.2)
            if scores == to_the_left:
                axes.set_ylabel("")
            to_the_left = scores

    drawn, every = ({p.title for p in (*own["model"], *own["task"])} for own in (points, means))
    has_other_metric = not plot.metrics and (points["headline"] != points["metric"]).any()
    remarks = {
        "Each small point is the score of one seed": points["seeds"].max() > 1,
        "A line is drawn wider if others lie on top of it": has_covered,
        "A cross is in line with the marker of its model": points["published"].notna().any(),
        x_axis.caveat: True,
        f"The settings {listed(map(key_label, along))} change together": len(along) > 1,
        f"Nothing to draw for {listed(sorted(every - drawn))}": every - drawn,
        _OTHER_SPLITS: has_other_metric and plot.x != "length",
    }
    points["place"] = [
        f"{tasks[at].label}, {f'length={x}' if plot.x == 'length' else setting_label(plot.x, x)}"
        for at, x in zip(points["panel"], points["x"], strict=True)
    ]
    said = [remark for remark, applies in remarks.items() if applies]
    return sheet.finish(points, list(styles), _legend(points, styles, is_shaded), said)


def _points(plot: Curves, means: pd.DataFrame, metric: str, split: str) -> pd.DataFrame:
    """The rows to draw for one metric, or for the usual one, with their value of `x` as text."""
    if plot.x == "length":
        x = metrics.lengths(means["metric"], metric := metric or "accuracy")
        rows = means.assign(metric=metric)[means["split"] == split]
    else:
        rows = pick(means, split, metric)
        x = pd.Series([setting(row, plot.x) for row in rows.itertuples()], rows.index, object)
    rows = rows.assign(x=x).dropna(subset="x")
    return rows if split == plot.splits[-1] else rows.assign(published=None)


def _companions(x: str, points: pd.DataFrame) -> list[str]:
    """The settings that change with `x` and never apart from it, as a set size may with fillers."""
    if x == "length":
        return []
    parts = points[x.partition(".")[0]].unique()
    values = pd.DataFrame({"name": part.name, **dict(part.settings)} for part in parts).fillna("")
    changes = values.groupby("name").nunique().max() > 1
    changes_apart = values.groupby(["name", x]).nunique().max() > 1
    keys = (key for key in changes_apart.index if key not in SHORT_NAMES)
    return [key for key in keys if changes[key] and not changes_apart[key]]


def _rows(points: pd.DataFrame, tasks: Sequence[Variant], most: int) -> list[list[pd.DataFrame]]:
    """The panels. Each metric starts a row, and so does each value of the tasks' other settings."""
    by_settings = len({task.details for task in tasks}) < len(tasks)
    groups = defaultdict(list)
    for (wanted, at), panel in points.groupby(["wanted", "panel"]):
        groups[wanted, by_settings and tasks[at].details].append(panel)
    rows = list(groups.values())
    if all(len(row) == 1 for row in rows):
        rows = [[row[0] for row in rows]]
    return [row[at : at + most] for row in rows for at in range(0, len(row), most)]


def _draw_panel(
    axes: Axes, panel: pd.DataFrame, styles: Mapping[Variant, ModelStyle], interval: str, x: _XAxis
) -> bool:
    """Says whether a line was drawn wider, to show from under others."""
    models, has_covered = list(styles), False
    for _, own in panel.groupby("order"):
        lines = {model: line for model in models if len(line := own[own["model"] == model])}
        means = [{p.position: p.sample.mean for p in line.itertuples()} for line in lines.values()]
        heights = pd.DataFrame(means)
        for at, (model, line) in enumerate(lines.items()):
            is_same = (heights[at + 1 :] - heights.loc[at]).abs().max(axis=1) < 0.02
            covering = int(is_same.sum()) if x.is_dense else 0
            offset = (models.index(model) - (len(models) - 1) / 2) / max(len(models), 4)
            _draw_line(axes, line, styles[model], interval, x.gap, offset, covering)
            has_covered |= covering > 0
    levels = panel.groupby("position")["level"].last().dropna()
    if levels.nunique() == 1:
        axes.axhline(levels.iloc[0], **canvas.chance_style())
    elif len(levels):
        axes.plot(levels.index, levels, **canvas.chance_style())
    score_axis(axes, panel, floor=-0.04)
    return has_covered


def _draw_line(
    axes: Axes,
    line: pd.DataFrame,
    style: ModelStyle,
    interval: str,
    gap: float,
    offset: float,
    covering: int,
) -> None:
    """The offset, from -0.5 to 0.5, keeps the models' whiskers apart."""
    is_crowded, split = len(line) > _MAX_MARKERS, line["split"].iloc[0]
    xs = line["position"].to_numpy() + (0 if is_crowded else offset * gap / 2)
    means = np.array([sample.mean for sample in line["sample"]])
    errors = np.abs(np.transpose([sample.interval(interval) for sample in line["sample"]]) - means)
    every = len(line) // 5 if is_crowded else 1
    marked = int((offset + 0.5) * every), every
    axes.errorbar(xs, means, errors, color=style.colour, ls="", elinewidth=0.7, errorevery=marked)
    extra = 2.4 * covering / (covering + 1)  # In points. It levels off for many lines.
    look: dict[str, Any] = {"marker": style.marker, "markevery": marked, "ms": 3.4 + 2.2 * extra}
    look |= {"mfc": style.colour if split == "test" else canvas.ink(0), "mew": 0.8}
    look |= {"ls": _DASHES[split], "lw": 1.1 + 1.4 * extra, "zorder": 3}
    axes.plot(xs, means, color=style.colour, clip_on=not covering, **look)
    if (seeds := line["sample"].map(len)).max() > 1:
        spread = np.concatenate([np.linspace(-1, 1, count) for count in seeds]) * gap * 0.03
        values = [value for sample in line["sample"] for value in sample.values]
        size = 2.2 if is_crowded else 3.4
        axes.plot(xs.repeat(seeds) + spread, values, color=style.colour, ms=size, **_SEED)
    for x, point in zip(xs, line.itertuples(), strict=True):
        if point.published:
            axes.errorbar(x, *point.published[:2], color=style.colour, zorder=4, **_PUBLISHED)


def _shade_training(axes: Axes, panel: pd.DataFrame, means: pd.DataFrame) -> bool:
    """Mark the lengths that training held, if the panel goes past them."""
    trained = means[means["cell"].isin(panel["cell"]) & (means["split"] == "train")]
    inside = panel.loc[panel["x"].isin(metrics.lengths(trained["metric"], "accuracy")), "position"]
    if len(inside) in (0, len(panel)):
        return False
    axes.axvspan(min(inside), max(inside), color=canvas.ink(_TRAINED), linewidth=0, zorder=0)
    return True


def _legend(points: pd.DataFrame, styles: Mapping[Variant, ModelStyle], is_shaded: bool) -> Legend:
    legend: Legend = [
        (model.label, Line2D([], [], color=style.colour, marker=style.marker, markersize=3.6))
        for model, style in styles.items()
    ]
    looks: dict[str, dict[str, Any]] = {}
    if points["split"].nunique() > 1:
        for split in points["split"]:
            looks[f"{metrics.split_title(split)} set"] = {"ls": _DASHES[split], "lw": 1.1}
    if points["seeds"].max() > 1:
        looks[ONE_SEED] = _SEED | {"ms": 3.4}
    for point in points.dropna(subset="published").itertuples():
        looks[f"{metrics.split_title(point.split)} score in {point.published.source}"] = _PUBLISHED
    legend += [(name, Line2D([], [], color=canvas.grey(), **look)) for name, look in looks.items()]
    return legend + [("Lengths in training", Patch(color=canvas.ink(_TRAINED)))] * is_shaded
