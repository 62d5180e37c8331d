"""The check that a user's network follows from its seed, and from nothing that trials share."""

import keras
import numpy as np
from keras import ops

from nested_models.errors import InputError
from nested_models.training import seeding
from nested_models.training.batches import Batch
from nested_models.training.network import CompiledNetwork

_USE_A_GENERATOR = (
    "give the layer a keras.random.SeedGenerator as an attribute, and pass it as the seed of "
    "keras.random's functions"
)


def require_repeatable(network: CompiledNetwork, batch: Batch) -> None:
    """Build it twice more from its seed, run both uncompiled, and refuse it if they differ."""
    first, second = (CompiledNetwork(network.blueprint, network.seed) for _ in range(2))
    theirs = set(map(id, second.model.variables))
    if shared := [variable.path for variable in first.model.variables if id(variable) in theirs]:
        raise InputError(
            f"build returns the same {shared[0]} at every call, so each trial would go on training "
            "the last one's weights; make or load every layer inside build"
        )
    with seeding.seeded(network.seed):
        results = [_results(twin, batch) for twin in (first, second)]
    for one, other in zip(*results, strict=True):
        if one.shape != other.shape or not np.allclose(one, other, atol=1e-7, equal_nan=True):
            raise InputError(
                "two networks built from one seed differ, so no result could be repeated; in "
                "build, draw from np.random's functions or Keras's initializers, not from a "
                f"generator of your own; in call, {_USE_A_GENERATOR}"
            )


def _results(network: CompiledNetwork, batch: Batch) -> list[np.ndarray]:
    """Its weights, and its outputs in and out of training."""
    own, before = set(map(id, network.model.variables)), seeding.states()
    tensors = {name: ops.convert_to_tensor(array) for name, array in batch.items()}
    with network.running(), keras.StatelessScope(initialize_variables=False) as scope:
        outputs = [network.model(tensors, training=training) for training in (True, False)]
    if used := [name for name, state in seeding.states().items() if state != before[name]]:
        raise InputError(
            f"a layer draws from {used[0]}, which compiled code would freeze or leave unseeded; "
            + _USE_A_GENERATOR
        )
    if set(scope.state_mapping) - own:
        raise InputError(
            "a layer changes a variable or a SeedGenerator that is no part of the network, and "
            "that trials would share; make it in the layer's __init__, as an attribute"
        )
    return [np.array(ops.cast(value, "float32")) for value in (*network.model.weights, *outputs)]
