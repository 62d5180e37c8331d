"""Position schemes. Each may add to the input vectors, or to the logits of self-attention."""

import numpy as np
from keras import ops

from nested_models.layers.linear import Factored, Tensor, Vectors, dense, normal
from nested_models.layers.serializable import Layer

_FARTHEST = 8
"""Greater distances share this one's bias."""


class Positions(Layer):
    """No positions at all."""

    def call(self, vectors: Vectors, step: Tensor | None = None) -> Vectors:
        """A whole sequence, or with `step` the one vector at that position."""
        return vectors

    def bias(self, length: int) -> Tensor | None:
        """[layers, 1, heads, queries, keys]"""
        return None


class LearnedPositions(Positions):
    """A vector for each position, after `offset` unused ones."""

    def __init__(self, length: int, width: int, stddev: float | None = None, offset: int = 0):
        super().__init__()
        self.offset = offset
        initializer = normal(stddev, "uniform")
        self.table = self.add_weight((length + offset, width), initializer, name="table")

    def call(self, vectors: Vectors, step: Tensor | None = None) -> Vectors:
        if step is not None:
            return dense(vectors) + ops.take(self.table, step + self.offset, axis=0)
        if not isinstance(vectors, Factored):
            return vectors + self.table[self.offset : self.offset + vectors.shape[1]]
        batch, length, _ = vectors.coefficients.shape
        one_hot = ops.broadcast_to(ops.eye(length), (batch, length, length))
        return Factored(
            ops.concatenate([vectors.coefficients, one_hot], axis=-1),
            ops.concatenate(
                [vectors.basis, self.table[self.offset : self.offset + length]], axis=0
            ),
        )


class RelativePositions(Positions):
    """Each head of an encoder learns a bias for each distance."""

    def __init__(self, layers: int, heads: int) -> None:
        super().__init__()
        self.table = self.add_weight((layers, heads, 2 * _FARTHEST + 1), normal(1.0), name="table")

    def bias(self, length: int) -> Tensor:
        distance = np.clip(np.subtract.outer(range(length), range(length)), -_FARTHEST, _FARTHEST)
        which = ops.one_hot(distance + _FARTHEST, 2 * _FARTHEST + 1)
        return ops.einsum("lhd,qkd->lhqk", self.table, which)[:, None]
