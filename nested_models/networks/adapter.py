"""Makes a user's Keras encoder fit the baselines' classifier and decoder."""

import keras
from keras import ops

from nested_models.layers.linear import Dense, Tensor
from nested_models.layers.serializable import Model
from nested_models.networks.transformer import Memory
from nested_models.vocabulary import PAD, START

ROWS = 3
"""In the batch on which an encoder is first called, and so built."""


class Adapter(Model):
    """The user's encoder of `length` ids, and a projection from its width to the model's."""

    def __init__(self, encoder: keras.Layer, length: int, own_width: int, width: int) -> None:
        super().__init__()
        self.length, self.encoder, self.projection = length, encoder, Dense(own_width, width)
        if not encoder.built:  # It comes from a file.
            encoder(ops.full((ROWS, length), START, "int32"))

    def call(self, ids: Tensor, training: bool = False) -> Memory:
        # A row that only fills up a batch gets a start token too: a mean of nothing would be NaN.
        rest = ops.pad(ids[:, 1:], [(0, 0), (0, self.length - ids.shape[1])])
        ids = ops.concatenate([ops.full_like(ids[:, :1], START), rest], axis=1)
        vectors = ops.cast(self.encoder(ids, training=training), "float32")
        if len(vectors.shape) == 2:
            # Twice, which changes no result: Keras warns of a softmax over one key.
            vectors, ids = ops.stack([vectors, vectors], axis=1), ops.repeat(ids[:, :1], 2, axis=1)
        mask = ids != PAD
        return Memory(self.projection(ops.where(mask[..., None], vectors, 0.0)), mask)
