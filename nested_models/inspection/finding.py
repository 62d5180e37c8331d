"""What an inspection gives back."""

from collections.abc import Callable
from functools import cached_property
from pathlib import Path

import pandas as pd
from matplotlib import style

from nested_models.analysis.figures import NothingToShowError
from nested_models.analysis.plots.canvas import STYLE, Picture
from nested_models.errors import InputError

_PIXELS_AN_INCH = 110


class Finding:
    """A table and its plot. A notebook shows the plot, which is drawn only when it is wanted."""

    def __init__(self, table: pd.DataFrame, draw: Callable[[], Picture]) -> None:
        self.table, self._draw = table, draw

    @cached_property
    def picture(self) -> Picture:
        """The plot as `png` and `pdf` bytes, and its `caption`."""
        try:
            with style.context(["default", STYLE]):
                return self._draw()
        except NothingToShowError as reason:
            raise InputError(f"cannot plot this: {reason}; `.table` has the data") from None

    def save(self, path: str | Path) -> None:
        """Write the plot to a `.png` or `.pdf` file."""
        path = Path(path)
        if (suffix := path.suffix.lower()) not in (".png", ".pdf"):
            raise InputError(f"{path}: a plot is saved as .png or .pdf")
        try:
            path.write_bytes(self.picture.png if suffix == ".png" else self.picture.pdf)
        except OSError as error:
            raise InputError(f"{path}: {error.strerror}") from None

    def __repr__(self) -> str:
        return self.table.to_string(max_rows=12, index=False)

    def _repr_png_(self) -> tuple[bytes, dict[str, int]]:
        return self.picture.png, {"width": round(self.picture.inches * _PIXELS_AN_INCH)}
