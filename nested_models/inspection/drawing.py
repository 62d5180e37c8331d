"""The two kinds of panel that several inspections draw."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Patch

from nested_models.analysis.plots import canvas, text
from nested_models.analysis.plots.canvas import COLOURS, GREY, INK, Picture

_CONTROL = "#c4c4c4"
_LONGEST = 24


def short(label: str) -> str:
    """A user's word, fit to draw on one line."""
    return text.drawable(label if len(label) <= _LONGEST else f"{label[: _LONGEST - 1]}…")


def inches(labels: Sequence[str], points: float = canvas.TEXT) -> float:
    """The width of the longest."""
    return max(text.width(short(label), points) for label in labels)


def shade(
    axes: Axes,
    shares: np.ndarray,
    rows: Sequence[str],
    columns: Sequence[str],
    cells: Sequence[Sequence[str]] = (),
    upright: bool = False,
) -> None:
    """A matrix from white at 0 to dark blue at 1, with any text in its cells.

    `upright` turns the labels of narrow columns.
    """
    axes.pcolormesh(shares, cmap="Blues", vmin=0, vmax=1, edgecolors="white", linewidth=0.4)
    axes.invert_yaxis()
    axes.set_yticks(np.arange(len(rows)) + 0.5, map(short, rows))
    axes.set_xticks(np.arange(len(columns)) + 0.5, map(short, columns))
    for label in axes.get_xticklabels():
        label.set_rotation(90 if upright and len(label.get_text()) > 1 else 0)
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    for row, line in enumerate(cells):
        for column, cell in enumerate(line):
            colour = "white" if shares[row, column] > 0.55 else INK
            axes.text(column + 0.5, row + 0.5, short(cell), color=colour, ha="center", va="center")


def against_control(
    labels: Sequence[str],
    bars: dict[str, Sequence[float]],
    notes: Sequence[str],
    axis: str,
    caption: Sequence[str],
) -> Picture:
    """For each label a share and, under it, its control. `bars` names the two."""
    canvas.at_most(64, len(labels), "rows")
    figure = canvas.canvas(5.8, 0.55 + 0.36 * len(labels))
    axes, legend = figure.subplots(), []
    positions = np.arange(len(labels))
    for (name, shares), colour, shift in zip(
        bars.items(), (COLOURS[0], _CONTROL), (-0.19, 0.19), strict=True
    ):
        drawn = axes.barh(positions + shift, shares, height=0.36, color=colour)
        axes.bar_label(drawn, fmt="%.3f", padding=2, size=7, color=GREY)
        legend.append((name, Patch(color=colour)))
    axes.set_yticks(positions, [text.wrapped(label, 2.0, canvas.TEXT) for label in labels])
    axes.set(xlim=(0, 1.12), ylim=(len(labels) - 0.5, -0.5), xlabel=axis)
    right = axes.secondary_yaxis("right")
    right.set_ticks(positions, notes, color=GREY)
    right.tick_params(length=0)
    right.spines[:].set_visible(False)
    return canvas.finish(figure, [*legend], caption)
