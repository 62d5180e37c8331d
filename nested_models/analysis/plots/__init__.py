"""Draws the figure descriptions with matplotlib. No window opens, and no global setting changes."""

from matplotlib import style

from nested_models.analysis.figures import Bars, Curves, Plot, Scorecard
from nested_models.analysis.grid import Grid
from nested_models.analysis.plots.bars import draw_bars
from nested_models.analysis.plots.canvas import STYLE, Picture
from nested_models.analysis.plots.curves import draw_curves
from nested_models.analysis.plots.scorecard import draw_scorecard

__all__ = ["Picture", "draw"]


def draw(plot: Plot, grid: Grid) -> Picture:
    """Raises `NothingToShowError` if these results cannot fill it."""
    with style.context(["default", STYLE]):
        match plot:
            case Bars():
                return draw_bars(plot, grid)
            case Curves():
                return draw_curves(plot, grid)
            case Scorecard():
                return draw_scorecard(plot, grid)
    raise TypeError(f"cannot draw a {type(plot).__name__}")
