"""What all plots share, those of inspections too: style, legend and the finished picture."""

from base64 import b64encode
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager
from functools import cached_property
from html import escape
from io import BytesIO
from math import ceil
from pathlib import Path
from typing import Any, get_args

import numpy as np
from matplotlib import rc_context, rcParams, rcParamsDefault
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.colors import to_hex, to_rgb
from matplotlib.figure import Figure

from nested_models.analysis.figures import Format, NothingToShowError
from nested_models.analysis.frame import encoded
from nested_models.analysis.plots import text
from nested_models.analysis.tables import Table, to_latex
from nested_models.errors import InputError
from nested_models.runs.outputs import publish

INK = "#1a1a1a"
GREY = "#595959"
PALETTE = {
    # These ten are from Petroff (2021), Accessible Color Sequences for Data Visualization.
    "#3f90da": "ol_il relational",
    "#ffa90e": "ol_il_embed roberta",
    "#bd1f01": "ol_it esbn",
    "#94a4a2": "ot_il gpt",
    "#832db6": "ot_it binder",
    "#a96b59": "ol_ind lexinvariant",
    "#e76300": "transformer srn",
    "#b9ac70": "lstm wm wm_reward",
    "#717581": "wmo wmo_reward wmo_fixed mamba",
    "#92dadd": "two_level two_level_reward two_level_fixed deltanet",
    # Each of these is as far from all above it as can be, under three kinds of colour blindness.
    "#880077": "ot_ind looped",
    "#882222": "jovanovich",
    "#00eeaa": "relational_learned ol_ir",
    "#aadd66": "places_beside primitives",
    "#ccbbff": "places_instead",
    "#bb44aa": "ol_ip ol_looped",
    "#115555": "bert",
    "#cc7744": "state_markers",
    "#bb88bb": "identity_attention",
    "#7777ee": "jovanovich_pretrained",
}
"""The presets of each colour. Those that share one are related, or seldom shown together."""
COLOURS = tuple(PALETTE)[:10]
TEXT = 8
"""The size of labels, in points, unless the user's style has another."""
_LOOK: dict[str, Any] = {
    "axes.axisbelow": True,
    "axes.linewidth": 0.6,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlesize": "medium",
    "font.size": TEXT,
    "grid.color": "#e6e6e6",
    "grid.linewidth": 0.6,
    "hatch.linewidth": 0.5,
    "legend.frameon": False,
    "savefig.dpi": 220,
    "xtick.major.width": 0.6,
    "ytick.major.width": 0.6,
}
_ALWAYS: dict[str, Any] = {
    "axes.formatter.use_mathtext": False,
    "figure.autolayout": False,
    "pdf.fonttype": 42,
    "savefig.bbox": None,
    "svg.hashsalt": "0",
    "text.parse_math": False,
    "text.usetex": False,
}
"""Fonts are TrueType, a file has the size that was asked for, and a user's text stays text."""
STYLE: dict[str, Any] = {**_LOOK, **_ALWAYS, "font.family": text.FONTS}
"""For a picture that must look the same for everyone."""
LEAST_WIDTH = 5.0
"""In inches."""
CAPTION = ".caption.txt"
"""The end of the name of a caption's file."""
_LEGEND: Any = {
    "handlelength": 1.5,
    "handletextpad": 0.4,
    "columnspacing": 1.0,
    "labelspacing": 0.3,
}
_NO_DATE = {"pdf": {"CreationDate": None}, "svg": {"Date": None}}
PIXELS_AN_INCH = 110

Legend = list[tuple[str, Artist]]


class Picture:
    """A finished plot and its `caption`. A plot of scores also has them as a `table`."""

    def __init__(
        self, figure: Figure, sentences: Iterable[str], table: Table | None = None
    ) -> None:
        self.figure, self.caption, self.table = figure, " ".join(sentences), table
        self.inches = float(figure.get_figwidth())
        self._style: Any = {key: rcParams[key] for key in rcParams if key != "backend"}

    def save(self, path: str | Path) -> None:
        """Write a `.pdf`, `.png` or `.svg` with its `.caption.txt`, or the table as `.tex`.

        The file that is named is replaced, as by `savefig`. A caption that the user wrote is not.
        """
        path, kinds = Path(path), [*get_args(Format), *["tex"] * bool(self.table)]
        if (kind := path.suffix.lower().removeprefix(".")) not in kinds:
            raise InputError(f"{path}: a plot is saved as .{' or .'.join(kinds)}")
        contents = self.render(kind)
        if kind != "tex":
            publish(self.files(path.stem, ()), path.parent, "caption", tidy=False)
        try:
            path.write_bytes(contents)
        except OSError as error:
            raise InputError(f"{path}: {error.strerror}") from None

    def files(self, stem: str, kinds: Iterable[str] = ("png", "pdf")) -> dict[str, bytes]:
        """The plot in these formats, and its caption."""
        plots = {f"{stem}.{k}": self.png if k == "png" else self.render(k) for k in kinds}
        return plots | encoded({stem + CAPTION: f"{self.caption}\n"})

    def render(self, kind: str) -> bytes:
        """Without a date, so that the same results give the same bytes."""
        if kind == "tex" and self.table:
            return to_latex(self.table).encode(errors="backslashreplace")
        with rc_context(self._style):
            self.figure.savefig(file := BytesIO(), format=kind, metadata=_NO_DATE.get(kind))
        return file.getvalue()

    @cached_property
    def png(self) -> bytes:
        return self.render("png")

    def html(self, more: str = "") -> str:
        """For a notebook: the plot over its caption, and then this text."""
        source, width = b64encode(self.render("png")).decode(), round(self.inches * PIXELS_AN_INCH)
        image = f'<img src="data:image/png;base64,{source}" width="{width}">'
        words = escape(f"{self.caption} {more}".strip())
        return f'{image}<p class="tex2jax_ignore mathjax_ignore">{words}</p>'

    _repr_html_ = html

    def __repr__(self) -> str:
        return self.caption


def styled(own_figure: bool = True) -> AbstractContextManager[None]:
    """The user's matplotlib style, with our look wherever theirs is matplotlib's default."""
    theirs: Any = rcParams
    usual: Any = rcParamsDefault
    look = {key: value for key, value in _LOOK.items() if theirs[key] == usual[key] and own_figure}
    fonts = list(dict.fromkeys([*theirs["font.family"], *text.FONTS]))
    settings: Any = {**look, **_ALWAYS, "font.family": fonts}
    return rc_context(settings)


def ink(strength: float = 0.9) -> str:
    """The style's colour of text, thinned with that of the paper."""
    face = rcParams["axes.facecolor"]
    full, paper = np.array(
        [to_rgb(rcParams["text.color"]), to_rgb("w" if face == "none" else face)]
    )
    return to_hex(full * strength + paper * (1 - strength))


def grey() -> str:
    return ink(0.65)


def chance_style() -> dict[str, Any]:
    return {"color": grey(), "linestyle": (0, (1, 1.5)), "linewidth": 1.1}


def at_most(limit: int, count: int, things: str) -> None:
    if count > limit:
        raise NothingToShowError(
            f"it would have {count:,} {things}, and {limit} is the most that fit"
        )


def canvas(inches_wide: float, inches_high: float) -> Figure:
    """A figure with this much room for its panels. `finish` adds room for the legend."""
    return Figure(figsize=(max(inches_wide, LEAST_WIDTH), inches_high), layout="constrained")


def finish(figure: Figure, legend: Legend, sentences: Sequence[str]) -> Picture:
    """Add the legend, and room for it."""
    figure.set_figheight(figure.get_figheight() + add_heading(figure, legend))
    return Picture(figure, sentences)


def add_heading(figure: Figure, legend: Legend, title: str = "") -> float:
    """Add the title and the legend, and give the inches that they take."""
    wide = figure.get_figwidth() - 0.1
    parts: list[Artist] = []
    if title:
        parts.append(figure.suptitle(text.wrapped(title, wide, text.points("figure.titlesize"))))
    if legend:
        side = "lower" if title else "upper"
        parts.append(add_legend(figure, legend, wide, loc=f"outside {side} center"))
    return sum(part.get_window_extent().height / figure.dpi + 0.06 for part in parts)


def add_legend(owner: Figure | Axes, entries: Legend, inches: float, **where: Any) -> Artist:
    """In as few rows as fit this width."""
    size = text.points("legend.fontsize")
    handle = 2.9 * size / 72
    labels = [text.wrapped(label, inches - handle, size) for label, _ in entries]
    widths = np.array([text.width(label, size) + handle for label in labels])
    shapes = (ceil(len(labels) / rows) for rows in range(1, len(labels) + 1))
    fitting = (n for n in shapes if sum(map(max, np.array_split(widths, n))) <= inches)
    handles = [artist for _, artist in entries]
    return owner.legend(handles, labels, ncols=next(fitting, 1), **_LEGEND, **where)
