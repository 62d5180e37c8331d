"""Draws the figure descriptions with matplotlib. No window opens, and no global setting changes."""

from collections.abc import Sequence

import pandas as pd
from matplotlib.axes import Axes

from nested_models.analysis.figures import Bars, Curves, Heatmap, Plot, Scorecard
from nested_models.analysis.plots.bars import draw_bars
from nested_models.analysis.plots.canvas import Picture, styled
from nested_models.analysis.plots.curves import draw_curves
from nested_models.analysis.plots.heatmap import draw_heatmap
from nested_models.analysis.plots.scorecard import draw_scorecard
from nested_models.analysis.plots.sheet import Sheet


def draw(plot: Plot, means: pd.DataFrame, axes: Axes | Sequence[Axes] | None = None) -> Picture:
    """Raises `NothingToShowError` if these results cannot fill it."""
    with styled(own_figure=axes is None):
        sheet = Sheet(plot, means, axes)
        match plot:
            case Bars():
                return draw_bars(plot, sheet)
            case Curves():
                return draw_curves(plot, sheet)
            case Heatmap():
                return draw_heatmap(plot, sheet)
            case Scorecard():
                return draw_scorecard(plot, sheet)
    raise TypeError(f"cannot draw a {type(plot).__name__}")
