"""Stratified sampling, so that no position or distance is left to luck."""

from collections.abc import Hashable, Sequence
from itertools import combinations
from random import Random
from typing import Any, TypeVar

T = TypeVar("T")

_ALL_PAIRS_UP_TO = 12


class Deck(Random):
    """A random generator that can also deal choices without replacement."""

    def __init__(self, seed: str) -> None:
        super().__init__(seed)
        self._piles: dict[Hashable, list[Any]] = {}

    def deal(self, key: Hashable, options: Sequence[T]) -> T:
        """Under one key, every option comes up once before any comes up again."""
        if not self._piles.get(key):
            self._piles[key] = self.sample(options, len(options))
        option: T = self._piles[key].pop()
        return option

    def position(self, key: Hashable, length: int) -> int:
        """Each position in turn, and the two ends twice as often."""
        return self.deal((key, length), [0, *range(length), length - 1])

    def two_positions(self, key: Hashable, length: int) -> tuple[int, int]:
        """By turns each distance and each pair; or, in a long input, each start and end."""
        if self.deal((key, length, "by"), (True, False)):
            return self.apart(key, length)
        if length <= _ALL_PAIRS_UP_TO:
            return self.deal((key, length), list(combinations(range(length), 2)))
        is_start = self.deal((key, length), (True, False))
        number = 1 + self.position((key, is_start), length - 1)
        if is_start:
            return number - 1, self.randrange(number, length)
        return self.randrange(number), number

    def apart(self, key: Hashable, length: int) -> tuple[int, int]:
        """Two positions, at each distance in turn."""
        distance = 1 + self.position((key, "distance"), length - 1)
        start = self.deal((key, length, distance), range(length - distance))
        return start, start + distance
