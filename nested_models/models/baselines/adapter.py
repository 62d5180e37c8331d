"""Makes a user's Keras encoder fit the baselines' classifier and decoder."""

import keras
from keras import ops

from nested_models.errors import InputError
from nested_models.layers.linear import Dense, Tensor
from nested_models.layers.transformer import Memory
from nested_models.models.baselines.model import KerasEncoder, Sizes
from nested_models.training.batches import PAD, START
from nested_models.training.layer_errors import cause, explained
from nested_models.training.precision import precision_of

_ROWS = 3
"""In the batch on which a new encoder is tried."""


class Adapter(keras.Model):
    """The user's encoder, and a projection from its width to the model's."""

    def __init__(self, model: KerasEncoder, sizes: Sizes) -> None:
        super().__init__()
        self.length = sizes.length
        origin = f"{model.build.__name__}({sizes.vocabulary}, {sizes.length})"
        with precision_of(model.build), explained():
            self.encoder = model.build(sizes.vocabulary, sizes.length)
            if not isinstance(self.encoder, keras.Layer):
                kind = type(self.encoder).__name__
                raise InputError(f"{origin} must return a Keras model or layer, not a {kind}")
            for layer in self.encoder._flatten_layers():
                if hasattr(layer, "use_cudnn"):
                    layer.use_cudnn = False  # XLA cannot compile it.
            width = _width(self.encoder, sizes.length, origin)
        self.projection = Dense(width, model.width)

    def call(self, ids: Tensor, training: bool = False) -> Memory:
        # A row that only fills up a batch gets a start token too: a mean of nothing would be NaN.
        rest = ops.pad(ids[:, 1:], [(0, 0), (0, self.length - ids.shape[1])])
        ids = ops.concatenate([ops.full_like(ids[:, :1], START), rest], axis=1)
        vectors = ops.cast(self.encoder(ids, training=training), "float32")
        if len(vectors.shape) == 2:
            # Twice, which changes no result: Keras warns of a softmax over one place.
            vectors, ids = ops.stack([vectors, vectors], axis=1), ops.repeat(ids[:, :1], 2, axis=1)
        present = ids != PAD
        return Memory(self.projection(ops.where(present[..., None], vectors, 0.0)), present)


def _width(encoder: keras.Layer, length: int, origin: str) -> int:
    """Calls the encoder once, which also builds it, and refuses a wrong shape."""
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
        return int(output.shape[-1])
    raise InputError(
        f"the encoder from {origin} must give floats of shape [batch, {length}, width] or "
        f"[batch, width], but gives {found}"
    )
