"""Decoder-only models, which differ in their token mixer alone."""

from typing import Any, ClassVar, Literal, Self

from pydantic import Field, NonNegativeFloat, PositiveFloat, model_validator

from nested_models.models.base import (
    BuiltIn,
    FeedForward,
    Heads,
    Layers,
    LazyModules,
    Predictor,
    unused,
)
from nested_models.models.footprint import Blocks, Footprint, Load
from nested_models.models.nested.inner import InnerSizes, NeuralInner
from nested_models.models.token_model import TokenModel
from nested_models.settings import Settings
from nested_models.tasks.base import Schema, TrainingData
from nested_models.training.batches import subseed
from nested_models.training.context import Context
from nested_models.training.recipe import BatchSize, Buckets, Decay, Epochs, EpochSize, Share
from nested_models.vocabulary import Sizes

_lazy = LazyModules(__name__)

_TITLES = {"gpt": "GPT", "mamba": "Mamba", "deltanet": "DeltaNet"}
_SUMMARIES = {
    "gpt": "A decoder-only Transformer with rotary positions.",
    "mamba": "A decoder-only model whose mixer is the selective state space of Mamba-2.",
    "deltanet": "A decoder-only model whose mixer is linear attention with the delta rule.",
}


class Stack(Settings):
    """The shape of a causal stack."""

    architecture: Literal["gpt", "mamba", "deltanet"] = "gpt"
    width: int = Field(64, ge=2, le=4_096)
    layers: Layers = 2
    heads: Heads = 2
    feed_forward: FeedForward = 128
    state_size: int = Field(16, ge=1, le=1_024)
    """Of Mamba: the numbers that each of its channels remembers."""

    @model_validator(mode="after")
    def _has_paired_units(self) -> Self:
        """Rotary positions turn the units of a head in pairs."""
        if self.width % (2 * self.heads):
            raise ValueError(f"width={self.width} is not a multiple of twice heads={self.heads}")
        return self

    def unused_settings(self, schema: Schema) -> dict[str, str]:
        is_mamba = self.architecture == "mamba"
        return unused("only Mamba has a state size", "state_size", when=not is_mamba)


class DecoderOnly(Stack, TokenModel):
    """One causal stack reads the input and then writes the answer, through tied embeddings.

    A class is read off the last position. Where a task's input has blanks, each is predicted as the
    next token at the position before it, as in Zoology (Arora et al., 2023).

    Two starting values let attention learn `recall` in about 1,000 steps. Embeddings start at a
    standard deviation of 1, since the tied output pushes all keys one way and small ones soon look
    alike. Half of the heads start by looking just behind them, where the others have a convolution.
    """

    built_in: ClassVar = BuiltIn("learned", ("where an input's blanks are",))

    curriculum: Epochs = 0
    """So many further epochs come first. They start with the shortest examples alone, and admit
    longer ones at an even pace."""

    epochs: Epochs = 25
    epoch_size: EpochSize | None = 6_400
    buckets: Buckets = 1
    warmup: Share = 0.02
    stop_loss: NonNegativeFloat = 0.003

    @property
    def title(self) -> str:
        """A preset that is given another architecture must not pass for its own."""
        return _TITLES[self.architecture] if self.label in _TITLES.values() else super().title

    @property
    def summary(self) -> str:
        return _SUMMARIES[self.architecture]

    def network(self, sizes: Sizes) -> Any:
        return _lazy.network.build(self, sizes)

    def fit(self, data: TrainingData, seed: int, context: Context) -> Predictor:
        predictor = self._predictor(data.schema, subseed(seed, "weights"))
        recipe = self.recipe(predictor.layout.sizes)
        if self.curriculum:
            early = recipe.replace(epochs=self.curriculum, decay="none", stop_loss=0.0)
            _lazy.network.train_shortest_first(predictor, data.train, early, seed, context)
        return predictor.train(data, recipe, seed, context, "training")

    def footprint(self, load: Load) -> Footprint:
        blocks = Blocks.of(self)._replace(heads=self.heads if self.architecture == "gpt" else 0)
        return super().footprint(load) + blocks.encoder(load.batch(self), load.length)


class InnerDecoderOnly(Stack, NeuralInner):
    """The stack of `gpt`, `mamba` or `deltanet`, over word vectors."""

    built_in: ClassVar = BuiltIn("learned")

    epochs: Epochs = 400
    batch_size: BatchSize = 50
    learning_rate: PositiveFloat = 0.003
    warmup: Share = 0.05
    decay: Decay = "linear"
    clip_norm: PositiveFloat | None = 1.0

    def build(self, sizes: InnerSizes) -> tuple[Any, Any]:
        return _lazy.network.inner(self, sizes)

    def footprint(self, load: Load, vector: int) -> Footprint:
        blocks = Blocks.of(self)._replace(heads=0)
        return blocks.encoder(load.batch(self), load.length + load.steps)


GPT = DecoderOnly(name="gpt", label="GPT", learning_rate=0.001)
# Its mixer is larger, and a narrower feed-forward layer makes up for that.
MAMBA = DecoderOnly(
    name="mamba", label="Mamba", architecture="mamba", feed_forward=42, learning_rate=0.01
)
DELTANET = DecoderOnly(
    name="deltanet",
    label="DeltaNet",
    architecture="deltanet",
    feed_forward=121,
    learning_rate=0.003,
)
