"""Draws the accuracy of a task's checks, cell by cell."""

from collections.abc import Mapping
from io import BytesIO
from typing import Any

import numpy as np
from matplotlib import colormaps, style
from matplotlib.colors import BoundaryNorm
from matplotlib.figure import Figure

from nested_models.analysis.plots.canvas import STYLE
from nested_models.auditing.cells import PLOTTED
from nested_models.auditing.findings import Check, TaskFindings

_STEPS = (0, 0.1, 0.4, 0.6, 0.8, 0.9, 0.97, 1)
"""The heatmaps' colour steps are finer near 1, where a flaw has to be told from a slip."""
_FEWEST_TO_SHADE = 3
"""A cell with fewer questions is left hatched: one slip would look like a blind spot."""
_TICK_SPACING = 0.028
"""The least gap between two ticks, as a share of the width of all the panels."""


def heatmap(task: TaskFindings) -> bytes:
    """A PNG with a row for each check, and a panel for each facet."""
    checks = {name: check for name, check in task.checks.items() if check.cells}
    columns = {facet: own for facet in PLOTTED if (own := _column_widths(checks, facet))}
    colours = colormaps["YlOrRd_r"]  # It darkens steadily, so it also reads in grey.
    norm = BoundaryNorm(_STEPS, colours.N)
    with style.context(["default", STYLE]):
        height = 1.15 + 0.19 * max(len(checks), 5) + 0.4 * ("wording" in columns)
        figure = Figure(figsize=(9.5, height), layout="constrained")
        widths = {facet: sum(own.values()) ** 0.7 + 1 for facet, own in columns.items()}
        ratios = list(widths.values())
        panels = figure.subplots(1, len(columns), sharey=True, width_ratios=ratios, squeeze=False)
        for axes, (facet, own) in zip(panels[0], columns.items(), strict=True):
            values, edges = list(own), np.cumsum([0, *own.values()])
            grid = np.full((len(checks), len(values)), np.nan)
            for row, check in enumerate(checks.values()):
                for value, right, count in check.cells.get(facet, ()):
                    if count >= _FEWEST_TO_SHADE:
                        grid[row, values.index(value)] = right / count
            rows = np.arange(len(checks) + 1) - 0.5
            axes.axvspan(0, edges[-1], fill=False, hatch="////", color="#ccc", lw=0, zorder=0)
            image = axes.pcolormesh(edges, rows, grid, cmap=colours, norm=norm)
            middles = (edges[1:] + edges[:-1]) / 2
            ticks = _spaced(middles, _TICK_SPACING * edges[-1] / widths[facet] * sum(ratios))
            labels, rotation = [values[n] for n in ticks], 90 if isinstance(values[0], str) else 0
            axes.set_xticks(middles[ticks], labels, rotation=rotation)
            axes.set(title=PLOTTED[facet], frame_on=False, ylim=(len(checks) - 0.5, -0.5))
            axes.tick_params(axis="y", length=0)
        names = [f"{name}*" if check.holds is False else name for name, check in checks.items()]
        panels[0, 0].set_yticks(range(len(checks)), names)
        figure.colorbar(image, ax=panels[0], label="Accuracy", pad=0.01, aspect=12)
        figure.savefig(png := BytesIO(), format="png", dpi=150)
    return png.getvalue()


def _column_widths(checks: Mapping[str, Check], facet: str) -> dict[Any, float]:
    """The width of each value's column. Values that only `longer` reaches are narrow."""
    cells = [(cell[0], name) for name, own in checks.items() for cell in own.cells.get(facet, ())]
    trained = {value for value, name in cells if name != "longer"}
    return {value: 1 if value in trained else 0.25 for value in sorted(dict(cells))}


def _spaced(positions: np.ndarray, gap: float) -> list[int]:
    """Which of the positions get a tick, so that no two are closer than the gap."""
    ticks = [0]
    for number, position in enumerate(positions):
        if position - positions[ticks[-1]] >= gap:
            ticks.append(number)
    return ticks
