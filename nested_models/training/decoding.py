"""Encoder-decoders: coupled for training, and decoupled for free-running decoding."""

from collections.abc import Callable
from typing import Any

import keras
import numpy as np
from keras import ops

from nested_models.layers import Tensor
from nested_models.training.batches import MASK, PAD, START, STOP, Batch
from nested_models.training.network import Network, cross_entropy, masked_sum


class Decoder(keras.Model):
    """Reads a prefix and an encoder's memory, and gives an output at each position.

    A subclass must write `call`, and be causal. The `begin` and `step` given here run `call` on the
    prefix so far; a decoder with a state or a cache replaces them to save that work.
    """

    def call(self, prefix: Any, memory: Any, training: bool = False) -> Tensor:
        """Teacher-forced: [batch, steps, …] to [batch, steps, outputs]."""
        raise NotImplementedError

    def begin(self, memory: Any, blank: Tensor) -> tuple[Any, Any]:
        """What stays fixed through decoding, and the first state. `blank` is a prefix of zeros."""
        return memory, blank

    def step(
        self, previous: Tensor, position: Tensor, fixed: Any, state: Any
    ) -> tuple[Tensor, Any]:
        """The output at one position, given the input there, and the next state."""
        here = ops.arange(state.shape[1]) == position
        here = ops.reshape(here, (1, -1) + (1,) * (len(state.shape) - 2))
        prefix = ops.where(here, previous[:, None], state)
        return ops.take(self(prefix, fixed), position, axis=1), prefix


class EncoderDecoder(Network):
    """The coupled model. Its `encoder` and `decoder` are Keras models that also run apart.

    A batch has `source`, and for training `prefix` and `target`. As given, all are token ids.
    """

    encoder: keras.Model
    decoder: Decoder
    label_smoothing = 0.0

    def encode(self, batch: Batch, training: bool = False) -> Any:
        """The encoder's memory of a batch."""
        return self.encoder(batch["source"], training=training)

    def call(self, batch: Batch, training: bool = False) -> Tensor:
        return self.decoder(batch["prefix"], self.encode(batch, training), training=training)

    def objective(self, batch: Batch, training: bool = False) -> tuple[Tensor, Tensor]:
        logits, target = self(batch, training=training), batch["target"]
        return masked_sum(cross_entropy(logits, target, self.label_smoothing), target != PAD)

    def free_run(
        self,
        memory: Any,
        first: np.ndarray,
        steps: int,
        choose: Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]],
    ) -> np.ndarray:
        """Decode by feeding the decoder its own choices: [batch, steps, …].

        `choose` turns outputs into the next inputs, and says which rows have stopped. Decoding ends
        when all have; the later steps are then zeros.
        """
        chosen = np.zeros((len(first), steps, *first.shape[1:]), first.dtype)
        fixed, state = self.run("decoder.begin", memory, chosen.copy())
        previous, stopped = first, np.zeros(len(first), bool)
        for position in range(steps):
            place = np.array(position, np.int32)
            outputs, state = self.run("decoder.step", previous, place, fixed, state)
            previous, stops = choose(np.array(outputs))
            chosen[:, position] = previous
            if (stopped := stopped | stops).all():
                break
        return chosen

    def greedy(self, memory: Any, rows: int, steps: int) -> np.ndarray:
        """The likeliest token id at each step: [rows, steps]."""

        def likeliest(logits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            logits[:, [PAD, START, MASK]] = -np.inf
            ids = logits.argmax(axis=-1).astype(np.int32)
            return ids, ids == STOP

        return self.free_run(memory, np.full(rows, START, np.int32), steps, likeliest)
