"""Times work of which only a share is done."""

from collections import defaultdict
from time import perf_counter

import numpy as np


class Clock:
    """What is done is timed. Each step that is left out counts as the median of those done."""

    def __init__(self) -> None:
        self._start = perf_counter()
        self._ticks: defaultdict[str, list[float]] = defaultdict(list)

    def tick(self, stage: str) -> None:
        self._ticks[stage].append(perf_counter())

    def whole(self, share: float) -> float:
        """The seconds that all the work would take."""
        left_out = (len(t) * (1 / share - 1) * np.median(np.diff(t)) for t in self._ticks.values())
        return perf_counter() - self._start + float(sum(left_out))
