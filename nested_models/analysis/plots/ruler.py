"""The x axis of `Curves`: where each value of a setting stands."""

from collections.abc import Iterable
from math import isfinite, log10

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from nested_models.analysis.cells import brief, key_label
from nested_models.analysis.figures import Curves
from nested_models.analysis.plots import canvas, text

_FEW = 8
_MAX_NAMES = 24


class Ruler:
    """Numbers stand to scale, by their logarithm, or evenly in order; names stand evenly."""

    def __init__(self, values: Iterable[str], plot: Curves) -> None:
        names = list(dict.fromkeys(values))
        numbers = _numbers(names)
        self._title = "Length" if plot.x == "length" else key_label(plot.x)
        self._linear = False
        self.caveat = ""
        if numbers and plot.scale == "log" and min(numbers.values()) > 0:
            self._places = {name: log10(number) for name, number in numbers.items()}
            self._title += " (log scale)"
        elif numbers and (plot.scale == "linear" or plot.x == "length" or len(names) > _FEW):
            self._places, self._linear = numbers, True
        else:
            canvas.at_most(_MAX_NAMES, len(names), f"values of {plot.x}")
            self._places = {name: float(at) for at, name in enumerate(numbers or names)}
            if len(set(np.diff(list(numbers.values())).round(9))) > 1:
                self.caveat = f"Values of {self._title} are evenly spaced, not to scale"
        places = list(self._places.values())
        self._span = (places[-1] - places[0]) or 1.0
        self._gap = min([*np.diff(places), self._span / 3])

    def place(self, value: str, nudge: float = 0.0) -> float:
        """A nudge of up to ± 0.5 parts the lines of several models, and stays nearest its value."""
        return float(self._places[value] + nudge * self._gap * 0.5)

    def label(self, axes: Axes, inches: float) -> None:
        places = list(self._places.values())
        margin = self._span * (0.09 if len(places) <= _FEW else 0.03)
        axes.set_xlim(places[0] - margin, places[-1] + margin)
        axes.set_xlabel(text.drawable(self._title), size=canvas.TEXT)
        if self._linear:
            whole = all(place.is_integer() for place in places)
            axes.xaxis.set_major_locator(MaxNLocator(6, integer=whole, steps=[1, 2, 5, 10]))
            return
        labels = {place: text.drawable(brief(name, 20)) for name, place in self._places.items()}
        room = max(text.width(label, canvas.TEXT) for label in labels.values()) / (inches - 0.5)
        if self._title.endswith("(log scale)"):
            kept = [places[0]]
            for place in places:
                if place - kept[-1] >= room * self._span:
                    kept.append(place)
            axes.set_xticks(kept, [labels[place] for place in kept])
        elif room * len(places) > 1:
            axes.set_xticks(
                places, labels.values(), rotation=35, ha="right", rotation_mode="anchor"
            )
        else:
            axes.set_xticks(places, labels.values())


def _numbers(names: Iterable[str]) -> dict[str, float]:
    """In rising order; empty unless all are numbers."""
    try:
        numbers = {name: float(name) for name in sorted(names, key=float)}
    except ValueError:
        return {}
    return numbers if all(map(isfinite, numbers.values())) else {}
