"""Trains and runs any inner encoder-decoder that regenerates word vectors.

The decoder reads a zero vector and then the words, and predicts the words and then a zero vector.
Two more units flag the start and the stop. The loss is the mean squared error of the vectors plus
the binary cross-entropy of the flags.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
from keras import ops

from nested_models.layers.linear import Tensor, dense, lookup
from nested_models.models.nested.inner import InnerSizes, NeuralInner, TrainedInner, WordVectors
from nested_models.tasks.base import Example, Input, Schema, TrainingData
from nested_models.training.batches import (
    PAD,
    START,
    STOP,
    Batch,
    Examples,
    padded,
    subseed,
    teacher_forced,
)
from nested_models.training.context import Context
from nested_models.training.decoding import EncoderDecoder
from nested_models.training.layer_errors import explained
from nested_models.training.loop import train
from nested_models.training.network import masked_sum
from nested_models.training.precision import precision_of
from nested_models.training.vocabulary import Vocabulary

FLAGS = 2
_START_FLAG, _STOP_FLAG = -2, -1


class InnerNetwork(EncoderDecoder):
    """Any inner encoder-decoder, coupled. A batch's ids point into its table, `vectors`."""

    def __init__(self, settings: NeuralInner, sizes: InnerSizes) -> None:
        super().__init__()
        self.is_custom = settings.is_custom
        with precision_of(settings.build), explained(self.is_custom):
            self.encoder, self.decoder = settings.build(sizes)

    def encode(self, batch: Batch, training: bool = False) -> Any:
        words = lookup(batch["vectors"][:, :-FLAGS], batch["source"])
        return self.encoder(words, batch["source"] != PAD, training=training)

    def call(self, batch: Batch, training: bool = False) -> Tensor:
        prefix = lookup(batch["vectors"], batch["prefix"])
        return self.decoder(prefix, self.encode(batch, training), training=training)

    def objective(self, batch: Batch, training: bool = False) -> tuple[Tensor, Tensor]:
        outputs = ops.cast(self(batch, training=training), "float32")
        wanted = dense(lookup(batch["vectors"], batch["target"]))
        error = ops.square(outputs[..., :-FLAGS] - wanted[..., :-FLAGS])
        flags = ops.binary_crossentropy(wanted[..., -FLAGS:], outputs[..., -FLAGS:], True)
        return masked_sum(ops.mean(error, -1) + ops.mean(flags, -1), batch["target"] != PAD)


class Regenerator(TrainedInner):
    def __init__(self, network: InnerNetwork, schema: Schema, vectors: WordVectors) -> None:
        self.network, self.vectors, self.sizes = network, vectors, _sizes(schema, vectors)
        self._training_length = schema.training_length

    @classmethod
    def fit(
        cls,
        settings: NeuralInner,
        data: TrainingData,
        vectors: WordVectors,
        seed: int,
        context: Context,
    ) -> Self:
        network = InnerNetwork.create(
            subseed(seed, "inner"), settings, _sizes(data.schema, vectors)
        )
        self = cls(network, data.schema, vectors)
        examples = self.examples(data.train)
        train(network, examples, settings.recipe(data), seed=seed, context=context, stage="inner")
        return self

    @classmethod
    def load(
        cls, settings: NeuralInner, folder: Path, schema: Schema, vectors: WordVectors
    ) -> Self:
        return cls(InnerNetwork.restore(folder, settings, _sizes(schema, vectors)), schema, vectors)

    def save(self, folder: Path) -> None:
        self.network.store(folder)

    def examples(self, examples: Sequence[Example]) -> Examples:
        """Examples as the coupled model takes them."""
        sources, targets = [e.input.tokens for e in examples], [e.target for e in examples]
        words, table = self._table([*sources, *targets])
        short = self._training_length
        arrays = {
            "source": padded(list(map(words.ids, sources)), short or self.sizes.inputs),
            **teacher_forced(list(map(words.ids, targets)), short or self.sizes.steps - 1),
        }
        return Examples(arrays, {"vectors": table})

    def recall(self, inputs: Sequence[Input]) -> list[np.ndarray]:
        words, table = self._table([given.tokens for given in inputs])
        source = padded([words.ids(given.tokens) for given in inputs], self.sizes.inputs)
        answers = []
        for batch in self.network.batches(Examples({"source": source})):
            ids = batch["source"]
            memory = self.network.run("encoder", table[ids, :-FLAGS], ids != PAD)
            first = table[np.full(len(ids), START)]
            for steps in self.network.free_run(memory, first, self.sizes.steps, _feed_back):
                stop = np.flatnonzero(steps[:, _STOP_FLAG])
                answers.append(steps[: stop[0] if len(stop) else None, :-FLAGS])
        return answers[: len(inputs)]

    def _table(self, sentences: Sequence[Sequence[str]]) -> tuple[Vocabulary, np.ndarray]:
        """Each distinct word is encoded once."""
        words = Vocabulary(sorted({word for sentence in sentences for word in sentence}))
        table = np.zeros((len(words), self.sizes.vector + FLAGS), np.float32)
        table[words.ids(words.tokens), :-FLAGS] = self.vectors.of(words.tokens)
        table[START, _START_FLAG] = table[STOP, _STOP_FLAG] = 1
        return words, table


def _feed_back(outputs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The raw predicted vector is the next input. Decoding ends on the predicted stop flag."""
    stops = outputs[:, _STOP_FLAG] > 0
    outputs[:, _START_FLAG], outputs[:, _STOP_FLAG] = 0, stops
    return outputs, stops


def _sizes(schema: Schema, vectors: WordVectors) -> InnerSizes:
    return InnerSizes(*vectors.shape, schema.max_input_length, schema.max_target_length + 1)
