"""The global random generators of Python, NumPy, Keras and TensorFlow, borrowed and given back."""

import pickle
import random
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import keras
import numpy as np
from keras.src.backend.common import global_state

_KERAS_SEED, _KERAS_GENERATOR = "global_random_seed", "global_seed_generator"


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """All of them follow from `seed`. Afterwards they go on from where the caller left them."""
    with ExitStack() as stack:
        stack.callback(random.setstate, random.getstate())
        stack.callback(np.random.set_state, np.random.get_state())
        for name in (_KERAS_SEED, _KERAS_GENERATOR):
            stack.enter_context(keras_global(name, None))
        if (context := _tensorflow_context()) is not None:
            for name in ("_seed", "_rng"):
                stack.callback(setattr, context, name, getattr(context, name, None))
        keras.utils.set_random_seed(seed)
        yield


@contextmanager
def drawing_from(generator: keras.random.SeedGenerator | None) -> Iterator[None]:
    """Calls to `keras.random` that give no seed take theirs from `generator`."""
    with keras_global(_KERAS_GENERATOR, generator):
        yield


@contextmanager
def keras_global(name: str, value: Any) -> Iterator[None]:
    """Set a piece of Keras's global state, which has no public way to be put back as it was."""
    before = global_state.get_global_attribute(name)
    global_state.set_global_attribute(name, value)
    try:
        yield
    finally:
        global_state.set_global_attribute(name, before)


def states() -> dict[str, bytes]:
    """By the module that draws from it, the state of each generator that is not Keras's."""
    found = {
        "random": random.getstate(),
        "numpy.random": np.random.get_state(),
        "tf.random": getattr(_tensorflow_context(), "_rng", None),
    }
    return {name: pickle.dumps(state) for name, state in found.items()}


def _tensorflow_context() -> Any:
    module = sys.modules.get("tensorflow.python.eager.context")
    return module and module.context()
