"""Your own token mixer, in place of self-attention: a gated convolution.

nested-models run examples/own_mixer.py --tasks sg nf
"""

import keras
from keras import ops

from nested_models.layers import Tensor
from nested_models.models import BERT, OT_IT, TRANSFORMER


@keras.saving.register_keras_serializable()  # So that an export loads.
class GatedConvolution(keras.Layer):
    def __init__(self, width: int, causal: bool, **options: object) -> None:
        super().__init__(**options)
        self.convolution = keras.layers.Conv1D(2 * width, 3, padding="causal" if causal else "same")
        self.convolution.build((None, None, width))
        self.built = True

    def call(self, vectors: Tensor, padding_mask: Tensor) -> Tensor:
        mixed = self.convolution(ops.where(padding_mask[..., None], vectors, 0.0))
        values, gates = ops.split(mixed, 2, axis=-1)
        return values * ops.sigmoid(gates)


def convolution(width: int, causal: bool) -> keras.Layer:
    return GatedConvolution(width, causal)


baseline = TRANSFORMER.replace(name="conv", label="", mixer=convolution)
bert = BERT.replace(name="conv_bert", label="", mixer=convolution)
nested = OT_IT.replace({"outer.mixer": convolution}, name="oc_ic", label="", mixer=convolution)
