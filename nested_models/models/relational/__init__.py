"""Models that see relations between positions, and answer by pointing."""

from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar, Literal, get_args

from pydantic import Field, NonNegativeFloat, PositiveFloat, field_validator

from nested_models.models.base import (
    LONGEST,
    MARKERS,
    MUTE,
    NO_DECODER,
    BuiltIn,
    Layers,
    LazyModules,
    Model,
    Predictor,
    partial_pass,
    require_markers,
    require_targets_in_input,
    unused,
)
from nested_models.models.footprint import Footprint, Load
from nested_models.models.nested import Nested
from nested_models.models.nested.anonymous import Anonymiser, AnonymousInner
from nested_models.models.nested.inner import Inner, TrainedInner, WordVectors
from nested_models.models.nested.outer import OuterLSTM
from nested_models.settings import Settings
from nested_models.tasks.base import Schema, TrainingData
from nested_models.training.batches import subseed
from nested_models.training.context import Context
from nested_models.training.recipe import (
    BatchSize,
    Buckets,
    Decay,
    Decayed,
    Epochs,
    EpochSize,
    Optimizer,
    Share,
)
from nested_models.vocabulary import Sizes

_lazy = LazyModules(__name__)

Relation = Literal["offset", "same_symbol", "same_segment", "same_rank", "mirrored_rank"]
RELATIONS: tuple[Relation, ...] = get_args(Relation)


class Architecture(Settings):
    """Blocks that pool over pairs of positions, under a class head or a pointer."""

    width: int = Field(32, ge=2, le=1_024)
    layers: Layers = 3
    reach: int = Field(3, ge=1, le=64)
    """Offsets of this size and greater look alike."""
    modes: int = Field(2, ge=1, le=16)
    """The states that the pointer can be in at one position."""
    without: tuple[Relation, ...] = ()
    """The relations to leave out, for an ablation."""

    cycles: int = Field(3, ge=1, le=16)
    """The most cycles of the learning rate. The first has `epochs`, and each then doubles."""
    tolerance: NonNegativeFloat = 0.001
    """Training ends with the first cycle whose last epoch has a lower loss than this."""

    # Training, as in `Recipe`.
    epochs: Epochs = 4
    epoch_size: EpochSize | None = 1_200
    batch_size: BatchSize = 16
    buckets: Buckets = 1
    optimizer: Optimizer = "adam"
    learning_rate: PositiveFloat = 0.01
    adam_epsilon: PositiveFloat = 1e-7
    weight_decay: NonNegativeFloat = 0.0
    decayed_weights: Decayed = "matrices"
    clip_norm: PositiveFloat | None = 1.0
    warmup: Share = 0.1
    decay: Decay = "linear"

    @field_validator("without", mode="before")
    @classmethod
    def _split(cls, value: Any) -> Any:
        return value.split() if isinstance(value, str) else value

    @field_validator("without")
    @classmethod
    def _spell_one_way(cls, value: tuple[Relation, ...]) -> tuple[Relation, ...]:
        if set(value) == set(RELATIONS):
            raise ValueError("at least one relation must be left")
        return tuple(name for name in RELATIONS if name in value)

    @property
    def relations(self) -> list[str]:
        return [name for name in RELATIONS if name not in self.without]

    @property
    def points(self) -> bool:
        """Whether a pointer answers a sequence task. The inner model always has one."""
        return getattr(self, "pointer", True)

    def network(self, sizes: Sizes) -> Any:
        return _lazy.network.build(self, sizes)

    def check(self, schema: Schema) -> None:
        require_targets_in_input(schema)
        require_markers(schema)

    def unused_settings(self, schema: Schema) -> dict[str, str]:
        return (
            unused("the offsets are left out", "reach", when="offset" in self.without)
            | unused("it has no pointer", "modes", when=not self.points)
            | unused(NO_DECODER, "pointer", "modes", when=schema.classes)
        )

    def footprint(self, load: Load, vector: int = 0) -> Footprint:
        """Only the weights. The size of its batches is checked when it trains."""
        return Footprint(7 * self.layers * self.width**2)

    def caveats(self, data: TrainingData) -> list[str]:
        return partial_pass(self, data) if self.points or data.schema.classes else [MUTE]


class Relational(Architecture, Model):
    """It sees relations between positions, but no symbol and no position, and points at its answer.

    It is told which tokens are markers.
    """

    built_in: ClassVar = BuiltIn("built in", (MARKERS,))
    longest_input = LONGEST

    pointer: bool = True
    """Without it, an LSTM decoder with attention names each token of an answer."""

    def fit(self, data: TrainingData, seed: int, context: Context) -> Predictor:
        start = subseed(seed, "weights")
        predictor = _lazy.predictor.RelationalPredictor.of(self, data.schema, start)
        return predictor.train(data, self, seed, context, "training")

    def load(self, folder: Path, schema: Schema) -> Predictor:
        return _lazy.predictor.RelationalPredictor.of(self, schema, folder)


class LearnedRelational(Architecture, Model):
    """A relational model that learns which tokens are variables, under a penalty on the others.

    It is not told the markers. A search, with every token's identity on offer, trains up to three
    networks from other weights, and keeps that of the lowest training objective. If that does not
    fit, it searches again for twice as long, up to `cycles` times in all. Training then goes on
    with only the identities that the search left above `threshold`.
    """

    built_in: ClassVar = BuiltIn("partly built in", how="it learns which tokens are variables")
    longest_input = LONGEST

    pointer: bool = True
    """Without it, an LSTM decoder with attention names each token of an answer."""
    identity_width: int = Field(8, ge=1, le=1_024)
    noise: PositiveFloat = 0.3
    """The standard deviation of the noise on identities in training."""
    penalty: NonNegativeFloat = 0.01
    """What each token's identity adds to the loss, for each unit of its norm."""
    threshold: NonNegativeFloat = 0.1
    """A token whose identity is shorter than this after the search is a variable."""

    def check(self, schema: Schema) -> None:
        require_targets_in_input(schema)

    def fit(self, data: TrainingData, seed: int, context: Context) -> Predictor:
        data = replace(data, schema=_unmarked(data.schema))
        predictor = _lazy.predictor.search(self, data, seed, context)
        return predictor.train(data, self, seed, context, "training")

    def load(self, folder: Path, schema: Schema) -> Predictor:
        return _lazy.predictor.RelationalPredictor.of(self, _unmarked(schema), folder)


class InnerRelational(Architecture, Inner):
    """Sees only which word vectors are equal and which are markers, and hands back some of them."""

    built_in: ClassVar = BuiltIn("built in", (MARKERS,))

    def fit(
        self, data: TrainingData, vectors: WordVectors, seed: int, context: Context
    ) -> TrainedInner:
        inner = self._inner(data.schema, vectors, subseed(seed, "inner"))
        inner.predictor.train(inner.anonymiser.data(data), self, seed, context, "inner")
        return inner

    def load(self, folder: Path, schema: Schema, vectors: WordVectors) -> TrainedInner:
        return self._inner(schema, vectors, folder)

    def _inner(self, schema: Schema, vectors: WordVectors, start: int | Path) -> AnonymousInner:
        anonymiser = Anonymiser(schema, vectors)
        predictor = _lazy.predictor.RelationalPredictor.of(self, anonymiser.schema, start)
        return AnonymousInner(anonymiser, predictor)


def _unmarked(schema: Schema) -> Schema:
    """Not even the order of the ids says which tokens were markers."""
    return replace(schema, markers=(), symbols=tuple(sorted(schema.tokens)))


RELATIONAL = Relational(name="relational", label="Relational")
RELATIONAL_LEARNED = LearnedRelational(name="relational_learned", label="Relational (learned)")
OL_IR = Nested(name="ol_ir", label="OL/IR", outer=OuterLSTM(), inner=InnerRelational())
