"""The base class of whatever is trained by gradient descent."""

import io
import json
from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from operator import attrgetter
from pathlib import Path
from typing import Any, Self, TypeVar

import keras
import numpy as np
from keras import ops

from nested_models.layers.linear import Tensor
from nested_models.training import backend
from nested_models.training.batches import PAD, Batch, Examples
from nested_models.training.layer_errors import explained
from nested_models.training.precision import default_precision
from nested_models.training.seeding import drawing_from, seeded

_WEIGHTS = "network.weights.h5"
_ABOUT = "network.json"
_KEPT = 12
_compiled: OrderedDict[Hashable, Any] = OrderedDict()

T = TypeVar("T")


class Network(keras.Model):
    """A Keras model with a loss. Its `__init__` takes hashable arguments and builds every layer.

    Networks made from equal arguments share compiled code, so only the first seed of a sweep pays
    for compilation.
    """

    is_custom = False
    """Whether it holds a user's layers, which may mix the rows of a batch, or keep state that is in
    no variable. Such a network gets no filler rows, and shares no compiled code."""

    @classmethod
    def create(cls, seed: int, *arguments: Hashable) -> Self:
        """A new network, whose starting weights and dropout follow from the seed alone."""
        with seeded(seed), default_precision():
            network = cls(*arguments)
            network.seed_generator = keras.random.SeedGenerator() if network.is_custom else None
        network.build_seed, network.fills_batches = seed, not network.is_custom
        # A layer with no `build` of its own is whole by now; Keras would trace it to find out.
        for layer in network._flatten_layers():
            if type(layer).build in (keras.Layer.build, keras.Model.build):
                layer.built = True
        # Through a function, since Keras would wrap a tuple in a type that cannot be hashed.
        network.blueprint = lambda: (cls, arguments)
        network.sharing_key = object() if network.is_custom else None
        return network

    @classmethod
    def restore(cls, folder: Path, *arguments: Hashable) -> Self:
        """The network that `store` wrote."""
        about = folder / _ABOUT
        seed = json.loads(about.read_bytes())["seed"] if about.exists() else 0
        network = cls.create(seed, *arguments)
        # A custom network that was stored without its seed was scored with filler.
        network.fills_batches |= not about.exists()
        network.load_weights(folder / _WEIGHTS)
        return network

    def store(self, folder: Path) -> None:
        """Write the weights, and for a custom network the seed that rebuilds its constants."""
        self.save_weights(weights := _WeightsInMemory())
        (folder / _WEIGHTS).write_bytes(weights.getvalue())
        if not self.fills_batches:
            (folder / _ABOUT).write_text(json.dumps({"seed": self.build_seed}), encoding="utf-8")

    @contextmanager
    def running(self) -> Iterator[None]:
        """Surrounds each call, so that nothing in Keras's global state decides its result."""
        with default_precision(), drawing_from(self.seed_generator), explained(self.is_custom):
            yield

    def objective(self, batch: Batch, training: bool = False) -> tuple[Tensor, Tensor]:
        """The summed loss of a batch, and the number of terms in the sum. Padding is neither."""
        raise NotImplementedError

    def run(self, method: str, *arguments: Any) -> Any:
        """Call a method, such as `"decoder.step"`, as compiled code."""
        function = self.shared(method, lambda: backend.compiled(self, attrgetter(method)(self)))
        with self.running():
            return function([variable.value for variable in self.variables], *arguments)

    def batches(self, examples: Examples) -> Iterator[Batch]:
        """The examples in order, for inference. There are few sizes, since each is compiled."""
        return examples.in_order(16 if len(examples) <= 16 else 128, self.fills_batches)

    def map(self, function: Callable[[Batch], Tensor], examples: Examples) -> np.ndarray:
        """A function's rows for all the examples, computed in batches."""
        parts = [np.asarray(function(batch)) for batch in self.batches(examples)]
        return np.concatenate(parts)[: len(examples)]

    def shared(self, key: Hashable, make: Callable[[], T]) -> T:
        """Something compiled that all networks of this blueprint share. Only a few are kept."""
        key = (self.blueprint(), self.sharing_key, key)
        _compiled[key] = kept = _compiled.pop(key) if key in _compiled else make()
        while len(_compiled) > _KEPT:
            _compiled.popitem(last=False)
        return kept


class Classifier(Network):
    """A network whose `call` gives [batch, classes] logits. Targets count from 1, as 0 pads."""

    def objective(self, batch: Batch, training: bool = False) -> tuple[Tensor, Tensor]:
        losses = cross_entropy(self(batch, training=training), batch["target"] - 1)
        return masked_sum(losses, batch["target"] != PAD)


class _WeightsInMemory(io.BytesIO):
    """HDF5 crashes the process if a write to disk fails, where Python raises `OSError`."""

    def __str__(self) -> str:
        """Keras picks the format by this name."""
        return _WEIGHTS


def cross_entropy(logits: Tensor, target: Tensor, smoothing: float = 0.0) -> Tensor:
    """The loss at each place."""
    logits, classes = ops.cast(logits, "float32"), logits.shape[-1]
    wanted = ops.one_hot(target, classes) * (1 - smoothing) + smoothing / classes
    return -ops.sum(wanted * ops.log_softmax(logits), axis=-1)


def masked_sum(losses: Tensor, counted: Tensor) -> tuple[Tensor, Tensor]:
    """The sum of the losses that count, and their number."""
    weights = ops.cast(counted, losses.dtype)
    return ops.sum(losses * weights), ops.sum(weights)
