"""A model that applies one block for as long as its input needs, and answers by pointing."""

from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal

from pydantic import AfterValidator, BeforeValidator, Field, NonNegativeFloat, PositiveFloat

from nested_models.models.base import (
    LONGEST,
    MARKERS,
    BuiltIn,
    Layers,
    LazyModules,
    partial_pass,
    require_markers,
    require_targets_in_input,
    unused,
)
from nested_models.models.footprint import Footprint, Load
from nested_models.models.token_model import TokenModel
from nested_models.tasks.base import Schema, TrainingData
from nested_models.training.recipe import BatchSize, Buckets, Epochs, EpochSize
from nested_models.vocabulary import Sizes

_lazy = LazyModules(__name__)

Relation = Literal["offset", "same_symbol", "same_rank", "mirrored_rank"]
Relations = Annotated[
    tuple[Relation, ...],
    BeforeValidator(lambda names: names.split() if isinstance(names, str) else names),
    AfterValidator(lambda names: tuple(sorted(set(names)))),
]


class Looped(TokenModel):
    """One block passes values between registers at related positions, until they settle.

    It is told which tokens are markers, and sees no variable's identity and no position.

    1. A reader of a few layers gives each position i a vector `hᵢ`, from its relations to others.
    2. Each register k at i chooses, by a softmax of `hᵢ`, between keeping the position's own value
       `vᵢ`, with weight `aᵢₖ`, and copying register n at the end of link r, with weight `Wᵢₖᵣₙ`.
       A position's value is its address, or in a classification task `softmax(C hᵢ)`.
    3. The block is linear, and has the same weights in every pass t. It is applied until nothing
       moves, and at most as often as the input has positions. The registers then hold `Σₜ xᵗ`:

            x⁰ᵢₖ = aᵢₖ vᵢ        xᵗ⁺¹ᵢₖ = Σᵣₙ Wᵢₖᵣₙ xᵗ[r(i), n]

    4. A pointer moves from register to register, and after each move says what it finds there.

    The loss is `-log P(answer)`, summed over all paths, plus `exploration × KL(uniform ‖ choice)`,
    averaged over the choices. Its gradient through the loop is that of the fixed point.
    """

    built_in: ClassVar = BuiltIn("built in", (MARKERS,))
    longest_input = LONGEST

    width: int = Field(32, ge=4, le=1_024, multiple_of=4)
    layers: Layers = 2
    """Of the reader."""
    registers: int = Field(4, ge=1, le=16)
    """At each position."""
    reach: int = Field(2, ge=1, le=16)
    """The greatest offset."""
    passes: int | None = Field(None, ge=0, le=64)
    """If set, the block is applied at most so often, for an ablation."""
    without: Relations = ()
    """The relations to leave out, for an ablation."""
    discount: float = Field(0.97, gt=0, le=1)
    """In training, the share of a value that survives a pass. It favours short paths."""
    exploration: NonNegativeFloat = 0.1
    """The weight of a penalty on narrow choices. It falls to 0 over the first half of training."""

    epochs: Epochs = 10
    epoch_size: EpochSize | None = 2_048
    batch_size: BatchSize = 16
    buckets: Buckets = 1
    learning_rate: PositiveFloat = 0.01

    def network(self, sizes: Sizes) -> Any:
        return _lazy.network.build(self, sizes)

    def check(self, schema: Schema) -> None:
        require_targets_in_input(schema)
        require_markers(schema)

    def unused_settings(self, schema: Schema) -> dict[str, str]:
        no_offsets = unused("the offsets are left out", "reach", when="offset" in self.without)
        return no_offsets | unused("it makes no passes", "discount", when=self.passes == 0)

    def footprint(self, load: Load) -> Footprint:
        return Footprint(10 * self.layers * self.width**2, load.batch(self) * load.length**2)

    def caveats(self, data: TrainingData) -> list[str]:
        return partial_pass(self, data)

    def _predictor(self, schema: Schema, start: int | Path) -> Any:
        return _lazy.predictor.LoopedPredictor.of(self, schema, start)


LOOPED = Looped(name="looped", label="Looped")
