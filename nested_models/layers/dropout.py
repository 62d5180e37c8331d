"""Dropout whose mask comes from an integer hash.

On a CPU the backends' own generators take a third of a small Transformer's training step. A hash of
the seed, the step and the position costs almost nothing, and gives the same masks on every backend
and device.
"""

from math import prod

import keras
from keras import ops

from nested_models.layers.dense import Tensor

_BITS = 24


class Dropout(keras.Layer):
    """In training, zeroes each value with chance `rate`, and scales up the rest."""

    def __init__(self, rate: float) -> None:
        super().__init__()
        self.rate = rate
        self.seed_generator = keras.random.SeedGenerator()

    def call(self, values: Tensor, training: bool = False) -> Tensor:
        if not training or self.rate == 0:
            return values
        state = ops.cast(self.seed_generator.next(), "int32")
        key = _mix(_mix(state[0]) + state[1])
        places = ops.reshape(ops.arange(prod(values.shape), dtype="int32"), values.shape)
        draws = ops.bitwise_and(_mix(ops.bitwise_xor(places * 0x61C88647, key)), 2**_BITS - 1)
        return ops.where(draws >= round(self.rate * 2**_BITS), values / (1 - self.rate), 0.0)


def _mix(bits: Tensor) -> Tensor:
    """Two rounds of xor-shift and multiply, which spread every input bit over the output."""
    for _ in range(2):
        bits = _fold(bits) * 0x45D9F3B
    return _fold(bits)


def _fold(bits: Tensor) -> Tensor:
    return ops.bitwise_xor(bits, ops.bitwise_and(ops.right_shift(bits, 16), 0xFFFF))
