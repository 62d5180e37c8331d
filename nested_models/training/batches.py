"""Examples as arrays of ids, and their order in training.

Id 0 is padding everywhere. Compiled code needs fixed shapes, so a short batch is filled with rows
of zeros, which every loss ignores. Without `fill` it stays short, and is compiled apart.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache

import numpy as np

from nested_models.vocabulary import PAD, START, STOP

Batch = dict[str, np.ndarray]


def padded(rows: Sequence[Sequence[int]], length: int) -> np.ndarray:
    """[rows, length], filled with `PAD` on the right."""
    lengths = np.fromiter(map(len, rows), int, len(rows))
    array = np.zeros((len(rows), length), np.int32)
    array[np.arange(length) < lengths[:, None]] = [item for row in rows for item in row]
    return array


def teacher_forced(targets: Sequence[Sequence[int]], longest: int) -> Batch:
    """What a decoder reads (start, then the target) and predicts (the target, then stop)."""
    return {
        "prefix": padded([(START, *target) for target in targets], longest + 1),
        "target": padded([(*target, STOP) for target in targets], longest + 1),
    }


def subseed(seed: int, purpose: str) -> int:
    """A seed of its own for each purpose, so that no stage's draws shift another's."""
    return int(np.random.default_rng([seed, *purpose.encode()]).integers(2**31 - 1))


@dataclass(frozen=True)
class Examples:
    """Arrays with a row for each example. Those of ids are [examples] or [examples, length]."""

    arrays: Mapping[str, np.ndarray]
    constants: Mapping[str, np.ndarray] = field(default_factory=dict)
    """What every batch carries whole, such as a table of word vectors."""

    def __len__(self) -> int:
        return len(next(iter(self.arrays.values())))

    def in_order(self, size: int, fill: bool = True) -> Iterator[Batch]:
        """Batches that hold every example once, in order."""
        for start in range(0, len(self), size):
            yield self._batch(np.arange(start, min(start + size, len(self))), size, fill)

    def shuffled(
        self,
        seed: int,
        epoch: int,
        batch_size: int,
        epoch_size: int | None,
        buckets: int,
        fill: bool = True,
    ) -> Iterator[tuple[float, Batch]]:
        """One epoch's batches, each with the share of the epoch that is done at its middle.

        Epochs are cut from an endless run of shuffled passes. The order depends on the seed and
        the epoch alone, so a resumed run continues it.
        """
        count, size = len(self), epoch_size or len(self)
        first, last = epoch * size // count, ((epoch + 1) * size - 1) // count
        passes = np.concatenate([_permutation(seed, p, count) for p in range(first, last + 1)])
        rows = passes[epoch * size - first * count :][:size]

        batch_size, longest = min(batch_size, size), max(int(self._lengths.max()), 1)
        edges = np.unique(-(-longest * np.arange(1, buckets + 1) // buckets))
        bucket = np.searchsorted(edges, self._lengths[rows])
        plan = [
            (members[start : start + batch_size], int(edge) if buckets > 1 else None)
            for members, edge in ((rows[bucket == b], edge) for b, edge in enumerate(edges))
            for start in range(0, len(members), batch_size)
        ]
        if buckets > 1:
            np.random.default_rng([seed, epoch, 1]).shuffle(plan)
        for step, (members, length) in enumerate(plan):
            yield (step + 0.5) / len(plan), self._batch(members, batch_size, fill, length)

    @cached_property
    def _lengths(self) -> np.ndarray:
        """For each example, the furthest position at which any array of ids is not padding."""
        lengths = np.zeros(len(self), int)
        for array in filter(_is_sequence, self.arrays.values()):
            used = (array != PAD) * np.arange(1, array.shape[1] + 1, dtype=np.int16)
            lengths = np.maximum(lengths, used.max(axis=1))
        return lengths

    def _batch(self, rows: np.ndarray, size: int, fill: bool, length: int | None = None) -> Batch:
        batch = {}
        for name, array in self.arrays.items():
            part = array[rows, :length] if _is_sequence(array) else array[rows]
            if fill and len(rows) < size:
                part = np.concatenate([part, np.zeros_like(part, shape=(size, *part.shape[1:]))])
            batch[name] = part[:size]
        return batch | dict(self.constants)


def _is_sequence(array: np.ndarray) -> bool:
    return array.ndim == 2 and array.dtype.kind == "i"


@lru_cache(maxsize=2)
def _permutation(seed: int, number: int, count: int) -> np.ndarray:
    return np.random.default_rng([seed, number]).permutation(count)
