"""Equality attention and a pointer output.

Departures from a plain Transformer: symbols share an embedding; attention logits get `b · E`, where
`E[i, j] = 1` if places i ≠ j hold the same symbol; and the decoder neither reads nor writes a
symbol's identity (after Vinyals, Fortunato and Jaitly, 2015).
"""

from typing import Any, NamedTuple

import keras
from keras import ops

from nested_models.layers import BlockShape, Dense, Embedding, Tensor, Transformer
from nested_models.models.baselines.model import Sizes
from nested_models.models.binder.model import Binder
from nested_models.training.batches import PAD, RESERVED
from nested_models.training.decoding import Decoder

_DEVIATION = 0.5
_EQUALITY_START = 4.0
"""`b` starts here on half the heads, and at 0 on the rest."""


class Places(NamedTuple):
    """A `Memory`, and what stands at each place of the input."""

    vectors: Tensor
    present: Tensor
    ids: Tensor


def _shape(model: Binder) -> BlockShape:
    head_width = model.width // model.heads
    return BlockShape(model.width, model.heads, head_width, model.feed_forward, model.dropout)


class EqualityEncoder(keras.Model):
    def __init__(self, model: Binder, sizes: Sizes) -> None:
        super().__init__()
        self.first_symbol = RESERVED + sizes.markers
        self.rows = self.first_symbol + 1 if model.anonymous else sizes.vocabulary
        self.tokens = Embedding(self.rows, model.width, _DEVIATION)
        self.positions = Embedding(sizes.length, model.width, _DEVIATION)
        self.transformer = Transformer(model.layers, _shape(model))
        start = [_EQUALITY_START * (head < model.heads / 2) for head in range(model.heads)]
        initializer = keras.initializers.Constant([start] * model.layers)
        shape = (model.layers, model.heads)
        self.equality = self.add_weight(shape, initializer, name="b") if model.equality else None

    def call(self, ids: Tensor, training: bool = False) -> Places:
        length, present, biases = ids.shape[1], ids != PAD, None
        vectors = self.tokens(ops.minimum(ids, self.rows - 1)) + self.positions.table[:length]
        if self.equality is not None:
            same = (ids[:, :, None] == ids[:, None]) & (ids >= self.first_symbol)[:, None]
            others = ops.cast(same, "float32") * (1 - ops.eye(length))
            biases = self.equality[:, None, :, None, None] * others[:, None]
        hidden = self.transformer(vectors, present=present, biases=biases, training=training)
        return Places(hidden, present, ids)


class PointerDecoder(Decoder):
    """One softmax covers the input's places. The input ends in a stop, so that is among them.

    A token's probability is the sum over the places that hold it. The token just emitted is read
    back as the mean of the encoder's vectors at those places.
    """

    def __init__(self, model: Binder, sizes: Sizes) -> None:
        super().__init__()
        self.vocabulary = sizes.vocabulary
        self.positions = Embedding(sizes.steps, model.width, _DEVIATION)
        self.transformer = Transformer(model.layers, _shape(model), decoder=True)
        self.query, self.key = Dense(model.width, model.width), Dense(model.width, model.width)

    def call(self, prefix: Tensor, memory: Places, training: bool = False) -> Tensor:
        vectors = self._read(prefix, memory) + self.positions.table[: prefix.shape[1]]
        return self._point(self.transformer(vectors, memory=memory, training=training), memory)

    def begin(self, memory: Any, blank: Tensor) -> tuple[Any, Any]:
        sources, cache = self.transformer.begin(memory, blank.shape[1])
        return (memory, sources), cache

    def step(
        self, previous: Tensor, position: Tensor, fixed: Any, state: Any
    ) -> tuple[Tensor, Any]:
        memory, sources = fixed
        vector = self._read(previous[:, None], memory)[:, 0] + self.positions(position[None])
        hidden, state = self.transformer.step(vector, position, sources, state)
        return self._point(hidden[:, None], memory)[:, 0], state

    def _read(self, tokens: Tensor, memory: Places) -> Tensor:
        holds = ops.cast(tokens[:, :, None] == memory.ids[:, None], "float32")
        return ops.matmul(holds / ops.maximum(ops.sum(holds, -1, keepdims=True), 1), memory.vectors)

    def _point(self, hidden: Tensor, memory: Places) -> Tensor:
        """Log-probabilities of tokens: [batch, steps, vocabulary]."""
        keys = ops.swapaxes(self.key(memory.vectors), 1, 2)
        logits = ops.matmul(self.query(hidden), keys) * hidden.shape[-1] ** -0.5
        places = ops.softmax(ops.where(memory.present[:, None], logits, -1e9))
        return ops.log(ops.matmul(places, ops.one_hot(memory.ids, self.vocabulary)) + 1e-20)
