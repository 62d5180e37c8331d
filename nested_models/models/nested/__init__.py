"""Nested encoder-decoders: a frozen outer model spells words; an inner one recalls sentences."""

from nested_models.models.nested.indirection import Indirection
from nested_models.models.nested.inner import (
    Inner,
    InnerLSTM,
    InnerPointer,
    InnerTransformer,
    NeuralInner,
)
from nested_models.models.nested.model import Nested
from nested_models.models.nested.outer import Outer, OuterLSTM, OuterTransformer
from nested_models.models.nested.parts import InnerSizes, TrainedInner, WordVectors

__all__ = [
    "Indirection",
    "Inner",
    "InnerLSTM",
    "InnerPointer",
    "InnerSizes",
    "InnerTransformer",
    "Nested",
    "NeuralInner",
    "Outer",
    "OuterLSTM",
    "OuterTransformer",
    "TrainedInner",
    "WordVectors",
]
