"""One score over seeds: its mean, its interval, and its difference from another."""

from dataclasses import dataclass
from math import sqrt
from statistics import fmean

from scipy.special import stdtrit

from nested_models.analysis.figures import Interval


@dataclass(frozen=True)
class Sample:
    by_seed: dict[int, float]

    def __len__(self) -> int:
        return len(self.by_seed)

    def __sub__(self, other: "Sample") -> "Sample":
        """Paired differences, over the seeds that both have."""
        shared = (seed for seed in self.by_seed if seed in other.by_seed)
        return Sample({seed: self.by_seed[seed] - other.by_seed[seed] for seed in shared})

    @property
    def values(self) -> list[float]:
        return list(self.by_seed.values())

    @property
    def mean(self) -> float:
        return fmean(self.values)

    def half_width(self, interval: Interval = "t") -> float:
        """Half the interval around the mean; NaN for one seed, which has none."""
        seeds = len(self)
        if seeds < 2:
            return float("nan")
        mean = self.mean
        standard_error = sqrt(
            sum((value - mean) ** 2 for value in self.values) / (seeds - 1) / seeds
        )
        return standard_error * (float(stdtrit(seeds - 1, 0.975)) if interval == "t" else 1.96)

    def text(self, digits: int = 3, seeds: int | None = None, sign: str = "") -> str:
        """As `0.940±0.020`, with a 95% t interval; with `[3]` if it has not that many `seeds`."""
        if not self:
            return "–"
        text = f"{self.mean:{sign}z.{digits}f}"
        if len(self) > 1:
            text += f"±{self.half_width():.{digits}f}"
        return text if seeds in (None, len(self)) else f"{text} [{len(self)}]"
