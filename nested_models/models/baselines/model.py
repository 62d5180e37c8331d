"""The settings of the baselines: an encoder of tokens, under a classifier or before a decoder."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable
from math import ceil
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Self

from pydantic import Field, model_validator

from nested_models.models.base import Model, Predictor, is_users, unseen_outputs
from nested_models.tasks.base import Schema, Task, TrainingData
from nested_models.training.batches import RESERVED
from nested_models.training.context import Context
from nested_models.training.recipe import Recipe

if TYPE_CHECKING:
    import keras

    from nested_models.layers.decoder import Decoder

_BUCKET_WIDTH = 16
"""A narrower range of lengths saves less time than it takes to compile."""


class Sizes(NamedTuple):
    """What a network is built for."""

    vocabulary: int
    length: int
    """The most tokens that the encoder reads."""
    steps: int
    """The most steps that the decoder takes."""
    classes: int
    markers: int
    """They take the first ids after the reserved ones."""

    @property
    def first_symbol(self) -> int:
        return RESERVED + self.markers


class Baseline(Model, Recipe):
    """Trained from scratch, for the same number of steps whatever the size of the task.

    A class is read off the mean of the encoder's vectors; a sequence is decoded from them.
    """

    width: int = Field(64, ge=2, le=4_096)
    dropout: float = Field(0.0, ge=0, lt=1)

    epoch_size: int | None = Field(16_000, ge=1, le=10_000_000)
    buckets: int = Field(3, ge=1, le=8)
    """At most; a task of short sequences gets fewer."""
    learning_rate: float = Field(0.002, gt=0)
    weight_decay: float = Field(0.01, ge=0)
    clip_norm: float | None = Field(1.0, gt=0)
    warmup: float = Field(0.06, ge=0, lt=1)
    decay: Literal["none", "linear", "cosine"] = "linear"

    @abstractmethod
    def encoder(self, sizes: Sizes) -> keras.Model:
        """From token ids to a `Memory` of vectors as wide as `width`."""

    @abstractmethod
    def decoder(self, sizes: Sizes) -> Decoder:
        """From a prefix of token ids and the encoder's `Memory` to logits."""

    @property
    def is_custom(self) -> bool:
        """Whether the network holds a user's layers."""
        return is_users(self.encoder, self.decoder)

    def revision_on(self, task: Task) -> int:
        """A user's encoder or decoder trains as that of a `KerasEncoder` does."""
        return KerasEncoder.revision * is_users(self.encoder, self.decoder)

    def recipe(self, sizes: Sizes) -> Recipe:
        worthwhile = ceil(max(sizes.length, sizes.steps) / _BUCKET_WIDTH)
        return self.replace(buckets=min(self.buckets, worthwhile))

    def caveats(self, data: TrainingData) -> list[str]:
        return unseen_outputs(data) + self.budget_caveats(data)

    def budget_caveats(self, data: TrainingData) -> list[str]:
        if self.epoch_size and (shown := self.epochs * self.epoch_size) < len(data.train):
            return [f"training meets {shown:,} of {len(data.train):,} examples (model.epochs)"]
        return []

    def fit(self, data: TrainingData, seed: int, context: Context) -> Predictor:
        from nested_models.models.baselines.heads import fit

        return fit(self, data, seed, context)

    def load(self, folder: Path, schema: Schema) -> Predictor:
        from nested_models.models.baselines.heads import load

        return load(self, folder, schema)


class WithTransformerDecoder(Baseline):
    """A baseline that answers a sequence task with the standard decoder."""

    layers: int = Field(2, ge=1, le=48)
    heads: int = Field(4, ge=1, le=64)
    feed_forward: int = Field(128, ge=1, le=16_384)

    @model_validator(mode="after")
    def _whole_heads(self) -> Self:
        if self.width % self.heads:
            raise ValueError(f"width={self.width} is not a multiple of heads={self.heads}")
        return self

    def decoder(self, sizes: Sizes) -> Decoder:
        from nested_models.models.baselines.transformer import TransformerDecoder

        return TransformerDecoder(self, sizes)


class PlainTransformer(WithTransformerDecoder):
    """A plain Transformer over tokens, with learned positions and no pretraining."""

    def encoder(self, sizes: Sizes) -> keras.Model:
        from nested_models.models.baselines.transformer import TransformerEncoder

        return TransformerEncoder(self, sizes)


class PlainLSTM(Baseline):
    """A bidirectional LSTM over tokens, and an LSTM decoder that attends to it."""

    width: int = Field(64, ge=2, le=4_096, multiple_of=2)
    learning_rate: float = Field(0.005, gt=0)

    def encoder(self, sizes: Sizes) -> keras.Model:
        from nested_models.models.baselines.lstm import LSTMEncoder

        return LSTMEncoder(self, sizes)

    def decoder(self, sizes: Sizes) -> Decoder:
        from nested_models.models.baselines.lstm import LSTMDecoder

        return LSTMDecoder(self, sizes)


class KerasEncoder(WithTransformerDecoder):
    """Your own Keras encoder, under a linear classifier or before a Transformer decoder.

    `width`, `layers`, `heads`, `feed_forward` and `dropout` shape those, and not the encoder.
    """

    revision = 1

    build: Callable[[int, int], Any]
    """`build(vocabulary_size, length)` gives a Keras model of token ids, [batch, length], in which
    0 pads. That returns [batch, length, width] or [batch, width], of any width."""
    buckets: int = Field(1, ge=1, le=8)
    """They shorten only the decoder's work: the encoder always gets the full length."""

    @property
    def is_custom(self) -> bool:
        return True

    def encoder(self, sizes: Sizes) -> keras.Model:
        from nested_models.models.baselines.adapter import Adapter

        return Adapter(self, sizes)
