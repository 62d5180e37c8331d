"""What passes between the two parts of a nested model."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from nested_models import hooks
from nested_models.tasks.base import Input


class WordVectors(NamedTuple):
    """All that an inner model gets of the outer one."""

    of: Callable[[Sequence[str]], np.ndarray]
    """From tokens to [tokens, rows × columns]."""
    shape: tuple[int, int]
    """The rows and columns of a vector."""


class TrainedInner(ABC):
    """What `Inner.fit` gives. It is handed inputs only, as a `Predictor` is."""

    @abstractmethod
    def recall(self, inputs: Sequence[Input]) -> list[np.ndarray]:
        """For each input, the vectors of its answer: [words, vector width]."""

    @abstractmethod
    def save(self, folder: Path) -> None:
        """Write what `Inner.load` needs."""


class InnerSizes(NamedTuple):
    """What an inner network is built for."""

    rows: int
    columns: int
    inputs: int
    """The most words that the encoder reads."""
    steps: int
    """The most steps that the decoder takes, the one for stop included."""

    @property
    def vector(self) -> int:
        return self.rows * self.columns


def sentence_vectors(
    vectors: WordVectors, inputs: Sequence[Input], length: int, skipped: Collection[str] = ()
) -> np.ndarray:
    """[inputs, length, vector width], with zeros for padding and for `skipped` tokens."""
    rows = ((*given.tokens, *[""] * length)[:length] for given in inputs)
    tokens = ["" if token in skipped else token for row in rows for token in row]
    if hooks.active():
        with hooks.grouped(len(inputs)):
            return vectors.of(tokens).reshape(len(inputs), length, -1)
    words, numbers = np.unique(["", *tokens], return_inverse=True)  # Each is encoded once.
    table = np.pad(vectors.of(words[1:].tolist()), [(1, 0), (0, 0)])
    return table[numbers[1:].reshape(len(inputs), length)]
