"""Tokens to ids and back. Id 0 is padding everywhere."""

from collections.abc import Iterable
from itertools import takewhile
from typing import NamedTuple

import numpy as np

PAD, START, STOP, MASK = range(4)
RESERVED = 4
"""The first id of an ordinary token."""
IMAGE_SIDE = 32
"""The pixels along each side of a symbol's picture."""


class Sizes(NamedTuple):
    """What a network of tokens is built for."""

    vocabulary: int
    length: int
    """The most tokens that the encoder reads."""
    steps: int
    """The most steps that the decoder takes."""
    classes: int = 0
    markers: int = 0
    """They take the first ids after the reserved ones."""
    blank: int = 0
    """The id of the marker that stands where an answer belongs, if the task has one."""
    contexts: tuple[int, ...] = ()
    images: tuple[str, ...] = ()
    """These two are as in the task's `Schema`."""
    most_shown: int = 0
    """If set, the most distinct ids in a batch."""
    spare: int = 0
    """So many ids at the end of the vocabulary are kept for symbols that the task does not list."""
    targets_in_input: bool = False
    fixed_positions: bool = False
    """These two are as in the task's `Schema`."""

    @property
    def first_symbol(self) -> int:
        return RESERVED + self.markers


class Vocabulary:
    """Numbers tokens, or letters, after the reserved ids. Each has its own; none is "unknown"."""

    def __init__(self, tokens: Iterable[str]) -> None:
        self.tokens = tuple(tokens)
        self._ids = {token: number for number, token in enumerate(self.tokens, start=RESERVED)}
        self.names = ["<pad>", "<start>", "<stop>", "<mask>", *self.tokens]
        """By id."""

    def __len__(self) -> int:
        return len(self.names)

    def ids(self, tokens: Iterable[str]) -> list[int]:
        return [self._ids[token] for token in tokens]

    def read(self, rows: np.ndarray) -> list[tuple[str, ...]]:
        """The tokens of each decoded row, up to its first stop."""
        kept = (takewhile(lambda number: number != STOP, row) for row in rows.tolist())
        return [tuple(self.names[number] for number in row) for row in kept]
