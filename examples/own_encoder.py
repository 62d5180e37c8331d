"""Your own Keras encoder needs only a function that builds it.

nested-models run examples/own_encoder.py --tasks repetition_detection nf
nested-models audit examples/own_encoder.py
"""

import keras

from nested_models.models import KerasEncoder


def convolutions(vocabulary_size: int, length: int) -> keras.Model:
    """From token ids, [batch, length], to a vector for each token, [batch, length, 64]."""
    ids = keras.Input((length,), dtype="int32")
    vectors = keras.layers.Embedding(vocabulary_size, 64)(ids)
    for dilation in (1, 2, 4):
        layer = keras.layers.Conv1D(64, 3, padding="same", dilation_rate=dilation)
        vectors = keras.layers.LayerNormalization()(vectors + keras.ops.gelu(layer(vectors)))
    return keras.Model(ids, vectors)


model = KerasEncoder(name="convolutions", build=convolutions, epochs=4)
