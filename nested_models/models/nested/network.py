"""The networks of the outer and inner models."""

from typing import Any

import keras
from keras import ops

from nested_models.layers.attention import Pointer
from nested_models.layers.base import Layer, Tensor
from nested_models.layers.linear import Dense, Embedding, dense, lookup
from nested_models.layers.lstm import LSTM
from nested_models.layers.noise import Dropout
from nested_models.layers.transformer import BlockShape, LearnedPositions
from nested_models.models.nested.inner import (
    InnerLSTM,
    InnerPointer,
    InnerSizes,
    NeuralInner,
)
from nested_models.models.nested.outer import Outer, OuterLSTM, OuterTransformer
from nested_models.networks.coupled import Batch, EncoderDecoder, tapped
from nested_models.networks.heads import Head, LinearHead, VectorHead
from nested_models.networks.recurrent import RecurrentDecoder, RecurrentEncoder
from nested_models.networks.transformer import FLAGS, Decoder, Encoder, Memory, blocks
from nested_models.training.global_state import precision_of
from nested_models.vocabulary import PAD


def outer(part: Outer, letters: int, longest: int) -> EncoderDecoder:
    with precision_of(part.build):
        encoder, decoder = part.build(letters, longest)
    return EncoderDecoder(encoder, decoder, part.label_smoothing)


def inner(part: NeuralInner, sizes: InnerSizes) -> EncoderDecoder:
    with precision_of(part.build):
        encoder, decoder = part.build(sizes)
    return VectorModel(encoder, decoder, part.flag_weight)


def outer_lstm(part: OuterLSTM, letters: int, longest: int) -> tuple[Any, Any]:
    def side() -> dict[str, Any]:
        width = part.embedding
        embedding = Embedding(letters, width, factored=True) if width else OneHot(letters)
        return {"embedding": embedding, "lstm": LSTM(width or letters, part.units)}

    encoder = RecurrentEncoder(**side(), gives="vector")
    return encoder, RecurrentDecoder(**side(), head=LinearHead(part.units, letters))


def outer_transformer(part: OuterTransformer, letters: int, longest: int) -> tuple[Any, Any]:
    shape = BlockShape(part.width, part.heads, part.width, part.feed_forward, part.dropout)

    def stack(decoder: bool) -> dict[str, Any]:
        return {
            "embedding": Embedding(letters, part.width, factored=True),
            "positions": LearnedPositions(longest + decoder, part.width),
            "blocks": blocks(1, shape, decoder, part.mixer),
        }

    encoder = Encoder(**stack(False), flat_length=longest)
    return encoder, Decoder(**stack(True), head=LinearHead(part.width, letters))


def inner_lstm(part: InnerLSTM, sizes: InnerSizes) -> tuple[Any, Any]:
    encoder, flagged = RecurrentEncoder(lstm=LSTM(sizes.vector, part.units)), sizes.vector + FLAGS
    lstm = LSTM(flagged, part.units)
    return encoder, RecurrentDecoder(lstm=lstm, head=LinearHead(part.units, flagged))


def inner_transformer(part: Any, sizes: InnerSizes) -> tuple[Any, Any]:
    """`part` is a resolved `InnerTransformer`."""
    width, stddev = part.width, 1.0 if part.positions == "normal" else None
    shape = BlockShape(width, part.heads, part.head_width, part.feed_forward, part.dropout)

    def stack(length: int, decoder: bool) -> dict[str, Any]:
        return {
            "embedding": Dense(sizes.vector, width) if sizes.vector != width else None,
            "positions": LearnedPositions(length, width, stddev),
            "blocks": blocks(part.layers, shape, decoder, part.mixer),
        }

    return Encoder(**stack(sizes.inputs, False)), Decoder(
        **stack(sizes.steps, True),
        flags=Dense(FLAGS, width),
        head=VectorHead(width, sizes.rows, sizes.columns),
    )


def inner_pointer(part: InnerPointer, sizes: InnerSizes) -> tuple[Any, Any]:
    """The decoder reads the flags and its own position, but not the word just emitted."""
    width, shape = part.width, BlockShape(part.width, 4, part.width // 4, 2 * part.width)
    encoder = Encoder(
        noise=Dropout(part.noise),
        embedding=Dense(sizes.vector, width, 0.1 * sizes.vector**-0.5),
        positions=LearnedPositions(sizes.inputs, width, 1.0),
        blocks=blocks(part.layers, shape, False),
    )
    flags_in, flags_out = Dense(FLAGS, width), Dense(width, FLAGS)
    return encoder, Decoder(
        flags=flags_in,
        positions=LearnedPositions(sizes.steps, width, 1.0),
        blocks=blocks(part.layers, shape, True),
        head=VectorPointerHead(flags_out),
    )


class VectorModel(EncoderDecoder):
    """Regenerates word vectors. A batch's ids point into its table, `vectors`.

    The decoder reads a zero vector and then the words, and predicts the words and then a zero
    vector. The loss is their mean squared error, plus the binary cross-entropy of the two flags.
    """

    def __init__(
        self, encoder: keras.Model, decoder: keras.Model, flag_weight: float = 1.0
    ) -> None:
        super().__init__(encoder, decoder)
        self.flag_weight = flag_weight

    def read(self, words: Any, padding_mask: Tensor, training: bool = False) -> Any:
        return tapped(self, self.encoder(words, padding_mask, training=training))

    def call(self, batch: Batch, training: bool = False) -> Tensor:
        prefix = lookup(batch["vectors"], batch["prefix"])
        words = lookup(batch["vectors"][:, :-FLAGS], batch["source"])
        return self.decode(prefix, self.read(words, batch["source"] != PAD, training), training)

    def losses_of(self, outputs: Tensor, batch: Batch) -> Tensor:
        wanted = dense(lookup(batch["vectors"], batch["target"]))
        error = ops.square(outputs[..., :-FLAGS] - wanted[..., :-FLAGS])
        flags = ops.binary_crossentropy(wanted[..., -FLAGS:], outputs[..., -FLAGS:], True)
        return ops.mean(error, -1) + self.flag_weight * ops.mean(flags, -1)


class VectorPointerHead(Head):
    """A mixture of the input's word vectors. A stop comes with a zero vector."""

    reads_memory = True

    def __init__(self, flags: Dense) -> None:
        super().__init__()
        self.flags, self.pointer = flags, Pointer(flags.kernel.shape[0])

    def write(self, hidden: Tensor, memory: Memory, training: bool) -> Tensor:
        pointed, flags = (
            self.pointer(hidden, memory.vectors, memory.padding_mask),
            self.flags(hidden),
        )
        words = ops.matmul(pointed, dense(memory.source))
        return ops.concatenate([words * ops.sigmoid(-flags[..., -1:]), flags], axis=-1)


class OneHot(Layer):
    def __init__(self, size: int) -> None:
        super().__init__()
        self.size = size

    def call(self, ids: Tensor) -> Tensor:
        return ops.one_hot(ids, self.size)
