"""Standardises the word vectors for an inner network, and undoes that for the outer decoder."""

import json
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

_FILE = "scaling.json"


class Scaling(NamedTuple):
    """`(v - mean) / deviation`

    All units share one deviation, so angles and relative distances between words are kept, and a
    unit that hardly varies in training is not magnified for a new word.
    """

    mean: tuple[float, ...]
    deviation: float

    @classmethod
    def of(cls, vectors: np.ndarray) -> Self:
        """That which gives these vectors a mean of 0, and their units a mean variance of 1."""
        deviation = float(np.sqrt(vectors.var(axis=0).mean()))
        return cls(tuple(vectors.mean(axis=0).tolist()), deviation or 1.0)

    @classmethod
    def load(cls, folder: Path) -> Self | None:
        """None if the model in the folder reads the outer model's own vectors."""
        if not (folder / _FILE).exists():
            return None
        mean, deviation = json.loads((folder / _FILE).read_bytes())
        return cls(tuple(mean), deviation)

    def save(self, folder: Path) -> None:
        (folder / _FILE).write_text(json.dumps(self), encoding="utf-8")

    def apply(self, vectors: np.ndarray) -> np.ndarray:
        return (vectors - np.array(self.mean, np.float32)) / self.deviation

    def undo(self, vectors: np.ndarray) -> np.ndarray:
        return vectors * self.deviation + np.array(self.mean, np.float32)
