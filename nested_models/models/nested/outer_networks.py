"""The character-level encoders and decoders. Letter ids are [batch, letters], and 0 pads."""

from typing import Any

import keras
from keras import ops

from nested_models.layers.decoder import Decoder
from nested_models.layers.linear import (
    Dense,
    Embedding,
    Tensor,
    Vectors,
    dense,
    lookup,
    with_positions,
)
from nested_models.layers.lstm import LSTM
from nested_models.layers.transformer import BlockShape, Memory, Transformer
from nested_models.models.nested.outer import Outer, OuterLSTM, OuterTransformer
from nested_models.training.batches import PAD
from nested_models.training.decoding import EncoderDecoder
from nested_models.training.layer_errors import explained
from nested_models.training.precision import precision_of


class OuterNetwork(EncoderDecoder):
    """Any outer model, coupled."""

    def __init__(self, settings: Outer, letters: int, longest: int) -> None:
        super().__init__()
        self.is_custom = settings.is_custom
        with precision_of(settings.build), explained(self.is_custom):
            self.encoder, self.decoder = settings.build(letters, longest)
        self.label_smoothing = settings.label_smoothing


class Letters(keras.Layer):
    """One-hot vectors, or a learned embedding."""

    def __init__(self, letters: int, width: int | None) -> None:
        super().__init__()
        self.width = width or letters
        self.embedding = Embedding(letters, width) if width else None

    def call(self, ids: Tensor) -> Vectors:
        if self.embedding:
            return lookup(ops.convert_to_tensor(self.embedding.table), ids)
        return ops.one_hot(ids, self.width)


class LSTMEncoder(keras.Model):
    def __init__(self, settings: OuterLSTM, letters: int) -> None:
        super().__init__()
        self.letters = Letters(letters, settings.embedding)
        self.lstm = LSTM(self.letters.width, settings.units)

    def call(self, ids: Tensor, training: bool = False) -> Tensor:
        _, state = self.lstm(self.letters(ids), present=ids != PAD)
        return ops.concatenate(state, axis=-1)


class LSTMDecoder(Decoder):
    def __init__(self, settings: OuterLSTM, letters: int) -> None:
        super().__init__()
        self.letters = Letters(letters, settings.embedding)
        self.lstm = LSTM(self.letters.width, settings.units)
        self.logits = Dense(settings.units, letters)

    def call(self, prefix: Tensor, memory: Tensor, training: bool = False) -> Tensor:
        outputs, _ = self.lstm(self.letters(prefix), state=self.begin(memory, prefix)[1])
        return self.logits(outputs)

    def begin(self, memory: Tensor, blank: Tensor) -> tuple[Any, Any]:
        return (), tuple(ops.split(memory, 2, axis=-1))

    def step(
        self, previous: Tensor, position: Tensor, fixed: Any, state: Any
    ) -> tuple[Tensor, Any]:
        state = self.lstm.step(dense(self.letters(previous)), state)
        return self.logits(state[0]), state


def _block_shape(settings: OuterTransformer) -> BlockShape:
    width = settings.width
    return BlockShape(width, settings.heads, width, settings.feed_forward, settings.dropout)


class TransformerEncoder(keras.Model):
    """Rows past the end of a word are zero, so that the vector itself says how long it is."""

    def __init__(self, settings: OuterTransformer, letters: int, longest: int) -> None:
        super().__init__()
        self.letters = Letters(letters, settings.width)
        self.positions = Embedding(longest, settings.width)
        self.transformer = Transformer(1, _block_shape(settings))

    def call(self, ids: Tensor, training: bool = False) -> Tensor:
        vectors = with_positions(self.letters(ids), self.positions.table)
        rows = self.transformer(vectors, present=ids != PAD, training=training)
        rows = ops.where((ids != PAD)[..., None], rows, 0.0)
        rows = ops.pad(rows, [(0, 0), (0, self.positions.table.shape[0] - ids.shape[1]), (0, 0)])
        return ops.reshape(rows, (ids.shape[0], -1))


class TransformerDecoder(Decoder):
    def __init__(self, settings: OuterTransformer, letters: int, longest: int) -> None:
        super().__init__()
        self.letters = Letters(letters, settings.width)
        self.positions = Embedding(longest + 1, settings.width)
        self.transformer = Transformer(1, _block_shape(settings), decoder=True)
        self.logits = Dense(settings.width, letters)

    def call(self, prefix: Tensor, memory: Tensor, training: bool = False) -> Tensor:
        vectors = with_positions(self.letters(prefix), self.positions.table)
        return self.logits(self.transformer(vectors, memory=self._rows(memory), training=training))

    def begin(self, memory: Tensor, blank: Tensor) -> tuple[Any, Any]:
        return self.transformer.begin(self._rows(memory), blank.shape[1])

    def step(
        self, previous: Tensor, position: Tensor, fixed: Any, state: Any
    ) -> tuple[Tensor, Any]:
        vector = dense(self.letters(previous)) + self.positions(position[None])
        output, state = self.transformer.step(vector, position, fixed, state)
        return self.logits(output), state

    def _rows(self, memory: Tensor) -> Memory:
        rows = ops.reshape(memory, (memory.shape[0], -1, self.letters.width))
        return Memory(rows, ops.ones(rows.shape[:2], "bool"))
