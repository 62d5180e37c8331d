"""Dropout whose mask is a hash of the seed, the step and the position."""

from math import prod

import keras
from keras import ops

from nested_models.layers.hashing import BITS, draws, fresh_key
from nested_models.layers.linear import Tensor
from nested_models.layers.serializable import Layer


class Dropout(Layer):
    """In training, zeroes each value with probability `rate`, and scales up the rest."""

    def __init__(self, rate: float) -> None:
        super().__init__()
        self.rate = rate
        self.seed_generator = keras.random.SeedGenerator()

    def call(self, values: Tensor, training: bool = False) -> Tensor:
        if not training or self.rate == 0:
            return values
        counters = ops.reshape(ops.arange(prod(values.shape), dtype="int32"), values.shape)
        kept = draws(counters, fresh_key(self.seed_generator)) >= round(self.rate * 2**BITS)
        return ops.where(kept, values / (1 - self.rate), 0.0)
