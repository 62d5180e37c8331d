"""`binder` and its relatives, which are told the markers and learn every rule by themselves."""

from typing import Any, Literal

from pydantic import Field

from nested_models.models.base import (
    MARKERS,
    MUTE,
    NO_DECODER,
    BuiltIn,
    LazyModules,
    partial_pass,
    require_markers,
    require_targets_in_input,
    unused,
)
from nested_models.models.token_model import TransformerModel
from nested_models.tasks.base import Schema, TrainingData
from nested_models.training.recipe import Buckets, Epochs
from nested_models.vocabulary import Sizes

_lazy = LazyModules(__name__)


class BindingTransformer(TransformerModel):
    """A Transformer with a switch for each mechanism of binding.

    With all of them off it is a plain Transformer whose input and output share their embeddings.

    - `symbols="anonymous"`: all symbols share one vector. Markers and separators keep their own.
    - `symbols="random"`: each example draws its symbols' vectors afresh. In scoring, the draw
      follows from the input.
    - `equality`: each head adds a learned `b` to its logits where two positions hold the same
      symbol. `b` starts at 4 on half the heads, and at 0 on the rest. It follows the first term of
      identity attention, with one-hot symbols and without the diagonal.
    - `identity`: each head adds `a·XXᵀ` to its logits and `b·AX` to its output.
    - `pointer`: the decoder attends to the input and emits what stands there. It reads back the
      encoder's vectors at those positions, never a symbol.
    - `first_places`: a rule renames each symbol by where it first stands, `k m k` as `0 1 0`. That
      name's vector is added to the symbol's.
    - `states`: each hidden state is named by the nearest of so many learned centres. The same
      encoder then reads the input again, with those names added.
    - `positions="relative"`: the encoder learns a bias for each distance up to 8, instead of a
      vector for each position.
    """

    symbols: Literal["learned", "anonymous", "random"] = "learned"
    """Each symbol has a learned vector; all share one; or each example draws them afresh.

    Markers and separators always have learned vectors of their own.
    """
    first_places: bool = False
    """A symbol's vector also says where it first stands in the input: `k m k` is `0 1 0`."""
    equality: bool = False
    """Each head adds a learned amount to its logits where two positions hold the same symbol."""
    identity: bool = False
    """Each head also compares, and passes on, its vectors without projecting them."""
    states: int = Field(0, ge=0, le=4_096)
    """With so many state markers, the encoder reads the input again beside its own states."""
    pointer: bool = False
    """The decoder emits what stands at the positions that it attends to."""
    positions: Literal["absolute", "relative"] = "absolute"
    """The encoder learns a vector for each position, or a bias for each distance between two."""

    epochs: Epochs = 3
    buckets: Buckets = 1

    def network(self, sizes: Sizes) -> Any:
        return _lazy.network.build(self, sizes)

    @property
    def built_in(self) -> BuiltIn:
        told = (MARKERS, "where each symbol first stands") if self.first_places else (MARKERS,)
        if self.symbols == "anonymous":
            return BuiltIn("built in", told)
        if self.symbols == "random":
            return BuiltIn("from the data", told, "each example draws its symbols' vectors afresh")
        if self.pointer:
            return BuiltIn("partly built in", told, "it copies, and learns from where")
        return BuiltIn("learned", told if self.first_places else ())

    @property
    def summary(self) -> str:
        mechanisms = {
            f"{self.symbols} symbols": self.symbols != "learned",
            "each symbol's first position": self.first_places,
            "equality attention": self.equality,
            "identity attention": self.identity,
            "state markers": self.states > 0,
            "a pointer": self.pointer,
            "relative positions": self.positions == "relative",
        }
        used = ", ".join(name for name, is_on in mechanisms.items() if is_on)
        return f"A Transformer with {used or 'tied embeddings'}."

    @property
    def names_only_its_input(self) -> bool:
        """Whether the decoder has no way to choose among the symbols that its input lacks."""
        return self.pointer or self.symbols != "learned"

    def check(self, schema: Schema) -> None:
        if self.names_only_its_input:
            require_targets_in_input(schema)
        if self.symbols != "learned":
            require_markers(schema)

    def unused_settings(self, schema: Schema) -> dict[str, str]:
        return unused(NO_DECODER, "pointer", when=schema.classes)

    def caveats(self, data: TrainingData) -> list[str]:
        if not self.names_only_its_input:
            return super().caveats(data)
        is_mute = self.symbols == "anonymous" and not (self.pointer or self.first_places)
        if is_mute and not data.schema.classes:
            return [MUTE]
        return partial_pass(self, data)


BINDER = BindingTransformer(
    name="binder", label="Binder", symbols="anonymous", equality=True, pointer=True
)
PLACES_BESIDE = BindingTransformer(
    name="places_beside", label="First places (beside)", first_places=True
)
PLACES_INSTEAD = BindingTransformer(
    name="places_instead", label="First places (instead)", first_places=True, symbols="anonymous"
)
STATE_MARKERS = BindingTransformer(name="state_markers", label="State markers", states=16)
IDENTITY_ATTENTION = BindingTransformer(
    name="identity_attention", label="Identity attention", identity=True
)
LEXINVARIANT = BindingTransformer(
    name="lexinvariant", label="Lexinvariant", symbols="random", identity=True
)
