"""Tokens to ids and back."""

from collections.abc import Iterable
from itertools import takewhile

import numpy as np

from nested_models.training.batches import RESERVED, STOP


class Vocabulary:
    """Numbers tokens, or letters, after the reserved ids. Each has its own; none is "unknown"."""

    def __init__(self, tokens: Iterable[str]) -> None:
        self.tokens = tuple(tokens)
        self._ids = {token: number for number, token in enumerate(self.tokens, start=RESERVED)}

    def __len__(self) -> int:
        return RESERVED + len(self.tokens)

    def ids(self, tokens: Iterable[str]) -> list[int]:
        return [self._ids[token] for token in tokens]

    def read(self, rows: np.ndarray) -> list[tuple[str, ...]]:
        """The tokens of each decoded row, up to its first stop."""
        kept = (takewhile(lambda number: number != STOP, row) for row in rows.tolist())
        return [tuple(self.tokens[number - RESERVED] for number in row) for row in kept]
