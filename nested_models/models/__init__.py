"""The zoo: settings that, given training data and a seed, yield a trained predictor.

Importing this package does not import Keras; each family does so when it trains or loads.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from nested_models.models.base import BuiltIn, Model, Predictor
from nested_models.models.nested.indirection import Indirection
from nested_models.models.nested.inner import (
    Inner,
    InnerLSTM,
    InnerPointer,
    InnerSizes,
    InnerTransformer,
    NeuralInner,
    TrainedInner,
    WordVectors,
)
from nested_models.models.nested.outer import Outer, OuterLSTM, OuterTransformer
from nested_models.training.context import Context

# A family is registered by importing its classes and presets here. `list` keeps this order.
# isort: off
from nested_models.models.nested import Nested, OL_IL, OL_IL_EMBED, OL_IT, OT_IL, OT_IT
from nested_models.models.nested import OL_IND, OT_IND, OL_IP
from nested_models.models.memories import Kriete, SRN, WM, WMO, TWO_LEVEL
from nested_models.models.memories import Jovanovich, JOVANOVICH, JOVANOVICH_PRETRAINED
from nested_models.models.bert import Bert, Roberta, BERT, ROBERTA
from nested_models.models.baselines import KerasEncoder, PlainLSTM, PlainTransformer
from nested_models.models.baselines import TRANSFORMER, LSTM
from nested_models.models.decoder_only import DecoderOnly, InnerDecoderOnly, GPT, MAMBA, DELTANET
from nested_models.models.binder import BindingTransformer, BINDER, PLACES_BESIDE, PLACES_INSTEAD
from nested_models.models.binder import STATE_MARKERS, IDENTITY_ATTENTION, LEXINVARIANT
from nested_models.models.esbn import EmergentSymbols, ESBN
from nested_models.models.relational import Relational, LearnedRelational, InnerRelational
from nested_models.models.relational import RELATIONAL, RELATIONAL_LEARNED, OL_IR
from nested_models.models.looped import Looped, LOOPED
from nested_models.models.looped.inner import InnerLooped, OL_LOOPED
from nested_models.models.primitives import Primitives, PRIMITIVES
from nested_models.models.lexical import Lexical, LEXICAL
from nested_models.models.symbol_invariant import SymbolInvariant, SYMBOL_INVARIANT
from nested_models.models.abstractor import Abstractor, ABSTRACTOR
from nested_models.models.dual_attention import DualAttentionTransformer, DUAL_ATTENTION
from nested_models.models.tp_transformer import TPTransformer, TP_TRANSFORMER
from nested_models.models.forgetting import Forgetting, FORGETTING
# isort: on

if TYPE_CHECKING:
    from nested_models.adapters import Hosted, HuggingFace, Prompted, TorchDecoder, TorchEncoder

MODELS: dict[str, Model] = {
    preset.name: preset for preset in [*globals().values()] if isinstance(preset, Model)
}
"""Every preset, by its name on the command line."""

_ADAPTERS = ("Hosted", "HuggingFace", "Prompted", "TorchDecoder", "TorchEncoder")
__all__ = sorted(
    {name for name in [*globals(), *_ADAPTERS] if name[0].isupper()} - {"Any", "TYPE_CHECKING"}
)


def __getattr__(name: str) -> Any:
    """The adapters build on this package, so they are imported when they are first asked for."""
    if name in _ADAPTERS:
        return getattr(import_module("nested_models.adapters"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
