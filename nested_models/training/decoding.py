"""Encoder-decoders: coupled for training, and decoupled for free-running decoding."""

from collections.abc import Callable
from typing import Any

import keras
import numpy as np

from nested_models.layers.decoder import Decoder
from nested_models.layers.linear import Tensor
from nested_models.training.batches import MASK, PAD, START, STOP, Batch
from nested_models.training.network import Network, cross_entropy, masked_sum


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
            previous, stops = choose(np.asarray(outputs).astype(np.float32))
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
