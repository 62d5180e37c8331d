"""What all plots share: style, colours, legend, caption and files."""

from collections.abc import Iterable, Sequence
from io import BytesIO
from math import ceil
from typing import Any, NamedTuple

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from nested_models.analysis.cells import Variant
from nested_models.analysis.figures import NothingToShowError
from nested_models.analysis.grid import Grid
from nested_models.analysis.plots.text import FONTS, width, wrapped
from nested_models.analysis.sample import Sample

INK = "#1a1a1a"
GREY = "#595959"
TEXT = 8
"""The size of labels, in points."""
STYLE: dict[str, Any] = {
    "axes.axisbelow": True,
    "axes.labelsize": 9,
    "axes.linewidth": 0.6,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlesize": 9,
    "font.family": FONTS,
    "font.size": TEXT,
    "grid.color": "#e6e6e6",
    "grid.linewidth": 0.6,
    "hatch.color": "white",
    "legend.frameon": False,
    "pdf.fonttype": 42,
    "text.parse_math": False,
    "xtick.major.width": 0.6,
    "ytick.major.width": 0.6,
}
CHANCE: dict[str, Any] = {"color": GREY, "linestyle": (0, (1, 1.5)), "linewidth": 1.1}
MAX_MODELS = 20
LEAST_WIDTH = 5.0
"""In inches."""

Legend = list[tuple[str, Artist]]

COLOURS = (
    *("#3f90da", "#ffa90e", "#bd1f01", "#94a4a2", "#832db6"),
    *("#a96b59", "#e76300", "#b9ac70", "#717581", "#92dadd"),
)
"""Ten that stay apart under colour blindness (Petroff, 2021, Accessible Color Sequences)."""
_MARKERS = "os^DvP<X>h*"
_CAPTION = 7


class Picture(NamedTuple):
    png: bytes
    pdf: bytes
    caption: str
    inches: float
    """Its width."""


class ModelStyle(NamedTuple):
    """How a model is drawn. Past ten models, colours recur with a hatch and another marker."""

    colour: str
    marker: str
    hatch: str | None


def model_styles(grid: Grid) -> dict[Variant, ModelStyle]:
    """Each model's style, the same in every plot of a report. Swept variants choose last."""
    firsts = {model.name: model for model in reversed(grid.models)}
    models = sorted(grid.models, key=lambda model: model != firsts[model.name])
    return {
        model: ModelStyle(
            COLOURS[at % 10], _MARKERS[at % len(_MARKERS)], (None, "////")[at // 10 % 2]
        )
        for at, model in enumerate(models)
    }


def at_most(limit: int, count: int, things: str) -> None:
    if count > limit:
        raise NothingToShowError(
            f"it would have {count:,} {things}, and {limit} is the most that fit"
        )


def score_axis(axes: Axes, samples: Iterable[Sample], floor: float = 0.0) -> None:
    """From 0 to 1, unless a task's own metric lies outside that."""
    axes.grid(axis="y")
    if all(0 <= value <= 1 for sample in samples for value in sample.values):
        axes.set_ylim(floor, 1.04)


def canvas(inches_wide: float, inches_high: float) -> Figure:
    """A figure with this much room for its panels. `finish` adds room for legend and caption."""
    return Figure(figsize=(max(inches_wide, LEAST_WIDTH), inches_high), layout="constrained")


def finish(figure: Figure, legend: Legend, sentences: Sequence[str]) -> Picture:
    """Add the legend above and the caption below, and render."""
    wide, high = map(float, figure.get_size_inches())
    caption = " ".join(sentences)
    lines = wrapped(caption, wide - 0.2, _CAPTION)
    below = (lines.count("\n") + 1) * _CAPTION * 1.3 / 72 + 0.16
    above = _add_legend(figure, legend, wide) if legend else 0.0
    high += above + below
    figure.set_size_inches(wide, high)
    figure.text(
        0.1 / wide, 0.07 / high, lines, size=_CAPTION, color=GREY, va="bottom", linespacing=1.3
    )
    figure.set_layout_engine("constrained", rect=(0, below / high, 1, 1 - (above + below) / high))
    png, pdf = BytesIO(), BytesIO()
    figure.savefig(png, format="png", dpi=220)
    figure.set_layout_engine(None)
    # Without a date, the same results give the same bytes.
    figure.savefig(pdf, format="pdf", metadata={"CreationDate": None})
    return Picture(png.getvalue(), pdf.getvalue(), caption, wide)


def _add_legend(figure: Figure, entries: Legend, wide: float) -> float:
    """Returns the inches that it takes."""
    labels = [wrapped(label, wide - 1, TEXT) for label, _ in entries]
    widths = [width(label, TEXT) + 0.4 for label in labels]
    fit = len(labels) if sum(widths) < wide else max(int(wide / max(widths)), 1)
    rows = ceil(len(labels) / fit)
    # matplotlib hides a label that starts with an underscore, so the real ones go in afterwards.
    legend = figure.legend(
        [handle for _, handle in entries],
        ["?"] * len(labels),
        loc="upper center",
        ncols=ceil(len(labels) / rows),
        handlelength=1.8,
        handletextpad=0.5,
        columnspacing=1.3,
    )
    for text, label in zip(legend.get_texts(), labels, strict=True):
        text.set_text(label)
    return float(legend.get_window_extent().height / figure.dpi + 0.08)
