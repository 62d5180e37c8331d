"""The zoo: settings that, given training data and a seed, yield a trained predictor.

Importing this package does not import Keras; each family does so when it trains or loads.
"""

from nested_models.models.base import Model, Predictor
from nested_models.models.baselines import KerasEncoder, PlainLSTM, PlainTransformer
from nested_models.models.bert import Bert, Roberta
from nested_models.models.binder import Binder
from nested_models.models.nested import (
    Indirection,
    InnerLSTM,
    InnerTransformer,
    Nested,
    NeuralInner,
    Outer,
    OuterLSTM,
    OuterTransformer,
)

OL_IL = Nested(name="ol_il", label="OL/IL", outer=OuterLSTM(), inner=InnerLSTM())
OL_IL_EMBED = Nested(
    name="ol_il_embed", label="OL/IL (embedded)", outer=OuterLSTM(embedding=64), inner=InnerLSTM()
)
OL_IT = Nested(name="ol_it", label="OL/IT", outer=OuterLSTM(), inner=InnerTransformer())
OT_IL = Nested(
    name="ot_il",
    label="OT/IL",
    outer=OuterTransformer(),
    inner=InnerLSTM(optimizer="nadam", epochs=40, batch_size=25),
)
OT_IT = Nested(
    name="ot_it",
    label="OT/IT",
    outer=OuterTransformer(),
    inner=InnerTransformer(width=128, feed_forward=32, epochs=250, batch_size=50),
)
OL_IND = Nested(name="ol_ind", label="OL/IND", outer=OuterLSTM(), inner=Indirection())
OT_IND = Nested(name="ot_ind", label="OT/IND", outer=OuterTransformer(), inner=Indirection())

BERT = Bert()
ROBERTA = Roberta()

TRANSFORMER = PlainTransformer(name="transformer", label="Transformer")
LSTM = PlainLSTM(name="lstm", label="LSTM")

BINDER = Binder()

MODELS: dict[str, Model] = {
    model.name: model
    for model in (
        OL_IL,
        OL_IL_EMBED,
        OL_IT,
        OT_IL,
        OT_IT,
        OL_IND,
        OT_IND,
        BERT,
        ROBERTA,
        TRANSFORMER,
        LSTM,
        BINDER,
    )
}
"""Every preset, by its name on the command line."""

__all__ = [
    "BERT",
    "BINDER",
    "LSTM",
    "MODELS",
    "OL_IL",
    "OL_IL_EMBED",
    "OL_IND",
    "OL_IT",
    "OT_IL",
    "OT_IND",
    "OT_IT",
    "ROBERTA",
    "TRANSFORMER",
    "Bert",
    "Binder",
    "Indirection",
    "InnerLSTM",
    "InnerTransformer",
    "KerasEncoder",
    "Model",
    "Nested",
    "NeuralInner",
    "Outer",
    "OuterLSTM",
    "OuterTransformer",
    "PlainLSTM",
    "PlainTransformer",
    "Predictor",
    "Roberta",
]
