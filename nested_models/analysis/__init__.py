"""From finished trials to tables, plots and a page to send to a colleague.

An experiment lists the figures that it wants, and its report draws them. `results`, `compare` and
`draw` give what a paper needs. Every command imports this file, so it is the boundary behind which
pandas, SciPy and matplotlib are loaded.
"""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from nested_models.analysis.figures import (
    Bars,
    Curves,
    Heatmap,
    NothingToShowError,
    PairedInterval,
    PaperTable,
    Plot,
    Scorecard,
)
from nested_models.errors import InputError
from nested_models.models import Model
from nested_models.runs.store import Store

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

    from nested_models.analysis.comparison import Comparison
    from nested_models.analysis.plots.canvas import Picture

__all__ = ["Bars", "Curves", "Heatmap", "PaperTable", "Scorecard", "draw"]


def results(
    out: str | Path = "runs",
    experiment: str | None = None,
    *,
    with_published: bool | Sequence[str] = False,
) -> pd.DataFrame:
    """The scores in a store, with the columns of `results.csv`: a row a trial, split and metric.

    They are those of one experiment as it last ran, or by default of every trial that `run` has
    finished there. `with_published` adds the package's own scores on the same tasks and seeds:
    those of the usual models, or of the named ones.
    """
    from nested_models.analysis import stored

    return stored.for_user(out, experiment, with_published)


def compare(
    a: str | Model,
    b: str | Model,
    out: str | Path = "runs",
    *,
    tasks: Sequence[str] | None = None,
    metric: str | None = None,
    experiment: str | None = None,
    interval: PairedInterval = "t",
    with_published: bool = False,
) -> Comparison:
    """A less B on each task's test set, paired by seed, with its interval and a paired t test.

    A model is given as itself, by name, or as `lstm:epochs=4` if it ran with several settings.
    `metric` is by default each task's headline metric. `experiment` narrows the trials to one's.
    It writes `comparison.csv` and `comparison.tex` to `reports/compare_<a>_<b>/` in the store.
    With `with_published`, either model may be one whose scores come with the package.

    Two audits, given by their folders or as `audit_lstm`, are compared ability by ability.
    """
    from nested_models.analysis.comparison import compare_stored

    names = [tasks] if isinstance(tasks, str) else tasks or ()
    return compare_stored((a, b), Store(out), names, metric, experiment, interval, with_published)


def draw(figure: Plot, scores: pd.DataFrame, ax: Axes | Sequence[Axes] | None = None) -> Picture:
    """Draw a plot, such as `Bars`, from what `results` returned, or from some rows of it.

    It goes onto a figure of its own, or onto `ax`: an `Axes` for each of its panels.
    """
    from nested_models.analysis import cells, plots, stored

    if not isinstance(figure, Plot):
        raise InputError(f"draw takes Bars(), Curves() or Scorecard(), not {figure!r}")
    frame = stored.from_user(scores, keep=getattr(figure, "x", ""))
    figure.check_names(list(frame["model"].unique()), list(frame["task"].unique()))
    try:
        return plots.draw(figure, cells.over_seeds(frame), ax)
    except NothingToShowError as reason:
        raise InputError(f"cannot draw {figure.name}: {reason}") from None
