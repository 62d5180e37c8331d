"""Puts a user's layer in a `KerasEncoder`, or in either part of a nested model."""

import random
import sys

import keras
import numpy as np
import pytest
from keras import ops

from nested_models.layers import Decoder, Dense, dense
from nested_models.models import (
    OL_IL,
    Context,
    KerasEncoder,
    Nested,
    NeuralInner,
    Outer,
)
from nested_models.tasks import REPETITION_DETECTION, SG
from tests.pins.curves import tiny

IS_JAX = keras.backend.backend() == "jax"
TASK = REPETITION_DETECTION.replace(
    min_length=6, max_length=6, train_size=66, eval_size=10, test_size=20
)
SMALL = {"epochs": 1, "epoch_size": 32, "batch_size": 32}


class Apply(keras.Layer):
    """`function(self, vectors, training)`"""

    def __init__(self, function):
        super().__init__()
        self.function = function

    def compute_output_shape(self, shape):
        return shape

    def call(self, vectors, training=False):
        return self.function(self, vectors, training)


class Reader(keras.Model):
    def __init__(self, layer, first):
        super().__init__()
        self.first, self.layer = first, layer
        layer(ops.ones((2, 3, 4)))

    def call(self, given, present=None, training=False):
        return ops.mean(self.layer(self.first(dense(given)), training=training), axis=1)


class Writer(Decoder):
    def __init__(self, outputs):
        super().__init__()
        self.head = Dense(4, outputs)

    def call(self, prefix, memory, training=False):
        return ops.repeat(self.head(memory)[:, None], dense(prefix).shape[1], axis=1)


def as_encoder(layer):
    def build(size, length):
        return keras.Sequential([keras.layers.Embedding(size, 4), layer()])

    return KerasEncoder(build=build, width=4, **SMALL), TASK


LAYERS = {}
"""What the parts below put in their encoder, by a name that can be a setting."""


class OwnInner(NeuralInner):
    layer: str

    def build(self, sizes):
        return Reader(LAYERS[self.layer](), Dense(sizes.vector, 4)), Writer(sizes.vector + 2)


class OwnOuter(Outer):
    layer: str

    def vector_shape(self, longest):
        return 1, 4

    def build(self, letters, longest):
        embedding = keras.layers.Embedding(letters, 4)
        embedding.build()
        return Reader(LAYERS[self.layer](), embedding), Writer(letters)


def named(layer):
    LAYERS[name := str(len(LAYERS))] = layer
    return name


def as_inner(layer):
    return Nested(outer=tiny(OL_IL).outer, inner=OwnInner(layer=named(layer), **SMALL)), SG


def as_outer(layer):
    outer = OwnOuter(layer=named(layer), min_accuracy=0, **SMALL)
    return Nested(outer=outer, inner=tiny(OL_IL).inner.replace(epochs=0)), SG


every_part = pytest.mark.parametrize(
    "part", [as_encoder, *(pytest.param(p, marks=pytest.mark.slow) for p in (as_inner, as_outer))]
)
shared_context = Context()


def fit(model, task, seed=0, context=shared_context):
    """The predictor, and the losses of training."""
    context.history = []
    predictor = model.fit(task.data(seed).for_training(), seed, context)
    return predictor, [value for _, _, metric, value in context.history if metric == "loss"]


OWN_RNG, OWN_GENERATOR = np.random.default_rng(0), keras.random.SeedGenerator(0)
NOISES = {
    "numpy.random": lambda: np.random.normal(),
    "from random": random.random,
    "generator of your own": OWN_RNG.normal,
    "no part of the network": lambda: keras.random.normal((), seed=OWN_GENERATOR),
}
if not IS_JAX:
    NOISES["tf.random"] = lambda: sys.modules["tensorflow"].random.normal(())
