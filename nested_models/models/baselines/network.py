"""The networks of the baselines, and the adapter that makes a user's encoder one of them."""

from typing import Any

import keras
from keras import ops

from nested_models.errors import InputError
from nested_models.layers.base import Layer, Model, Tensor, without_cudnn
from nested_models.layers.linear import Dense, Embedding
from nested_models.layers.lstm import LoopedLSTM
from nested_models.layers.noise import Dropout
from nested_models.layers.panels import ContextNorm, ImageEmbedding
from nested_models.layers.transformer import BlockShape, LearnedPositions
from nested_models.models.baselines import KerasEncoder, PlainLSTM, PlainTransformer
from nested_models.models.baselines.pointer import PointerDecoder
from nested_models.models.token_model import STDDEV
from nested_models.networks.coupled import Classifier, EncoderDecoder, Network
from nested_models.networks.heads import ClassHead, LinearHead
from nested_models.networks.recurrent import RecurrentEncoder, attending_decoder
from nested_models.networks.transformer import Decoder, Encoder, Memory, blocks
from nested_models.training.global_state import precision_of
from nested_models.training.network import cause
from nested_models.vocabulary import PAD, START, Sizes

_ROWS = 3
"""The rows of the batch on which an encoder is first called, and so built."""


def transformer(model: PlainTransformer, sizes: Sizes) -> Network:
    shape = BlockShape.of(model)
    encoder = Encoder(
        embedding=_embedding(model, sizes, STDDEV),
        positions=LearnedPositions(sizes.length, model.width, STDDEV),
        blocks=blocks(model.layers, shape, False, model.mixer),
    )
    return _with_head(encoder, model, sizes)


def lstm(model: PlainLSTM, sizes: Sizes) -> Network:
    encoder = RecurrentEncoder(
        embedding=_embedding(model, sizes, 1.0),
        dropout=Dropout(model.dropout),
        lstm=LoopedLSTM(model.width, model.width // 2, bidirectional=True),
        gives="memory",
    )
    if sizes.classes:
        return Classifier(encoder, ClassHead(model.width, sizes.classes))
    return EncoderDecoder(encoder, attending_decoder(sizes.vocabulary, model.width, model.dropout))


def own_encoder(model: KerasEncoder, sizes: Sizes) -> Network:
    origin = f"{model.build.__name__}({sizes.vocabulary}, {sizes.length})"
    with precision_of(model.build):
        if not isinstance(encoder := model.build(sizes.vocabulary, sizes.length), keras.Layer):
            kind = type(encoder).__name__
            raise InputError(f"{origin} must return a Keras model or layer, not a {kind}")
        *positions, own_width = _output_shape(without_cudnn(encoder), sizes.length, origin)
    adapter = Adapter(encoder, sizes.length, own_width, model.width)
    if positions and model.may_point(sizes):
        pointer = PointerDecoder(model.width, sizes.vocabulary, not sizes.fixed_positions)
        return EncoderDecoder(adapter, pointer)
    return _with_head(adapter, model, sizes)


def _with_head(encoder: Model, model: PlainTransformer | KerasEncoder, sizes: Sizes) -> Network:
    """A linear classifier, or the standard Transformer decoder."""
    if sizes.classes:
        return Classifier(encoder, ClassHead(model.width, sizes.classes))
    shape = BlockShape.of(model)
    decoder = Decoder(
        embedding=Embedding(sizes.vocabulary, model.width, STDDEV),
        positions=LearnedPositions(sizes.steps, model.width, STDDEV),
        blocks=blocks(model.layers, shape, True, getattr(model, "mixer", None)),
        head=LinearHead(model.width, sizes.vocabulary),
    )
    return EncoderDecoder(encoder, decoder)


def _embedding(model: PlainTransformer | PlainLSTM, sizes: Sizes, stddev: float) -> Layer:
    """A table of tokens, or on the problems of Webb, Sinha and Cohen (2021) what theirs read."""
    contexts = sizes.contexts if model.context_norm else ()
    if not contexts and not sizes.images:
        return Embedding(sizes.vocabulary, model.width, stddev)
    if sizes.images:
        pace = model.image_learning_rate / model.learning_rate
        shown = sizes.images, sizes.first_symbol, sizes.most_shown
        codes: Any = ImageEmbedding(*shown, model.code_width, pace)
    else:
        codes = Embedding(sizes.vocabulary, model.code_width, stddev)
    return ContextNorm(codes, model.code_width, contexts, model.width, stddev)


class Adapter(Model):
    """The user's encoder of `length` ids, and a projection from its width to the model's."""

    def __init__(self, encoder: keras.Layer, length: int, own_width: int, width: int) -> None:
        super().__init__()
        self.length, self.encoder, self.projection = length, encoder, Dense(own_width, width)
        if not encoder.built:  # It comes from a file.
            encoder(ops.full((_ROWS, length), START, "int32"))

    def call(self, ids: Tensor, training: bool = False) -> Memory:
        # A row that only fills up a batch gets a start token too: a mean of nothing would be NaN.
        ids = ops.concatenate([ops.full_like(ids[:, :1], START), ids[:, 1:]], axis=1)
        whole = ops.pad(ids, [(0, 0), (0, self.length - ids.shape[1])])
        vectors = ops.cast(self.encoder(whole, training=training), "float32")
        if len(vectors.shape) == 2:
            # Twice, which changes no result: Keras warns of a softmax over one key.
            vectors, ids = ops.stack([vectors, vectors], axis=1), ops.repeat(ids[:, :1], 2, axis=1)
        vectors, mask = vectors[:, : ids.shape[1]], ids != PAD
        return Memory(self.projection(ops.where(mask[..., None], vectors, 0.0)), mask, ids)


def _output_shape(encoder: keras.Layer, length: int, origin: str) -> tuple[int, ...]:
    """The shape of one example's output. The call also builds the encoder."""
    try:
        output = encoder(ops.full((_ROWS, length), START, "int32"))
    except Exception as error:
        raise InputError(
            f"the encoder from {origin} cannot read token ids of shape [batch, {length}]: "
            + cause(error)
        ) from error
    if not ops.is_tensor(output):
        found = f"a {type(output).__name__}"
    elif tuple(output.shape[:-1]) not in ((_ROWS,), (_ROWS, length)):
        found = f"shape {list(output.shape)} for a batch of {_ROWS}"
    elif not keras.backend.is_float_dtype(output.dtype):
        found = f"values of type {keras.backend.standardize_dtype(output.dtype)}"
    else:
        return tuple(output.shape[1:])
    raise InputError(
        f"the encoder from {origin} must give floats of shape [batch, {length}, width] or "
        f"[batch, width], but gives {found}"
    )
