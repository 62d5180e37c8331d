"""The Symbol-Invariant Transformer (Işık and Li, 2026, arXiv:2601.23169)."""

from pathlib import Path
from typing import Any, ClassVar

from pydantic import Field

from nested_models.models.base import (
    MARKERS,
    BuiltIn,
    FeedForward,
    LazyModules,
    partial_pass,
    require_markers,
    require_targets_in_input,
)
from nested_models.models.token_model import TransformerModel
from nested_models.tasks.base import Schema, TrainingData
from nested_models.vocabulary import Sizes

_lazy = LazyModules(__name__)


class SymbolInvariant(TransformerModel):
    """A stream for each symbol of the input, with the same weights in all of them.

    In the stream of a symbol, that symbol has one vector, all other symbols share a second, and
    markers keep their own. So renaming the symbols only reorders the streams.

        aggregate:  at a symbol, the vector in its own stream; at a marker, the mean of all streams
        block:      each stream attends to itself, and then to the aggregate
        logits:     of a symbol, from its own stream; of a marker, the mean of all streams

    Unlike the paper, positions are learned, the decoder's streams meet only in the logits, the loss
    is plain cross-entropy, and a class is read off the mean of the aggregate.
    """

    built_in: ClassVar = BuiltIn("built in", (MARKERS,))

    width: int = Field(32, ge=2, le=4_096)
    feed_forward: FeedForward = 64

    def network(self, sizes: Sizes) -> Any:
        return _lazy.network.build(self, sizes)

    def check(self, schema: Schema) -> None:
        require_targets_in_input(schema)
        require_markers(schema)

    def caveats(self, data: TrainingData) -> list[str]:
        return partial_pass(self, data)

    def _predictor(self, schema: Schema, start: int | Path) -> Any:
        return _lazy.network.StreamPredictor.of(self, schema, start)


SYMBOL_INVARIANT = SymbolInvariant(name="symbol_invariant", label="Symbol-invariant")
