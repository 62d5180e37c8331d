"""The settings of inner models, which read a sentence of word vectors and answer with another."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple

import numpy as np
from pydantic import Field

from nested_models.models.base import is_users, require_targets_in_input
from nested_models.settings import Settings
from nested_models.tasks.base import Input, Schema, TrainingData
from nested_models.training.context import Context
from nested_models.training.recipe import Recipe

if TYPE_CHECKING:
    import keras

    from nested_models.layers.decoder import Decoder

PAPER_SENTENCES = 200


class WordVectors(NamedTuple):
    """All that an inner model gets of the outer one."""

    of: Callable[[Sequence[str]], np.ndarray]
    """From tokens to [tokens, rows × columns]."""
    shape: tuple[int, int]
    """The rows and columns of a vector."""


class TrainedInner(ABC):
    """What `Inner.fit` gives. It is handed inputs only, as a `Predictor` is."""

    @abstractmethod
    def recall(self, inputs: Sequence[Input]) -> list[np.ndarray]:
        """For each input, the vectors of its answer: [words, vector width]."""

    @abstractmethod
    def save(self, folder: Path) -> None:
        """Write what `Inner.load` needs."""


class Inner(Settings):
    """The part of a nested model that each trial trains anew."""

    @property
    def is_custom(self) -> bool:
        """Whether a user's code makes it."""
        return is_users(self.fit)

    def check(self, schema: Schema) -> None:
        """Raise `InputError` if this part cannot serve such a task."""

    def caveats(self, data: TrainingData) -> list[str]:
        return []

    @abstractmethod
    def fit(
        self, data: TrainingData, vectors: WordVectors, seed: int, context: Context
    ) -> TrainedInner: ...

    @abstractmethod
    def load(self, folder: Path, schema: Schema, vectors: WordVectors) -> TrainedInner: ...


class InnerSizes(NamedTuple):
    """What an inner network is built for."""

    rows: int
    columns: int
    inputs: int
    """The most words that the encoder reads."""
    steps: int
    """The most steps that the decoder takes, the one for stop included."""

    @property
    def vector(self) -> int:
        return self.rows * self.columns


class NeuralInner(Inner, Recipe):
    """An encoder-decoder that regenerates word vectors, and flags the start and the stop."""

    epochs: int = Field(1_600, ge=0, le=1_000_000)
    batch_size: int = Field(100, ge=1, le=65_536)

    @abstractmethod
    def build(self, sizes: InnerSizes) -> tuple[keras.Model, Decoder]:
        """An encoder of (vectors, present), and a decoder whose vectors have two flags appended."""

    @property
    def is_custom(self) -> bool:
        return is_users(self.fit, self.build)

    def recipe(self, data: TrainingData) -> Recipe:
        """Outside the role-filler tasks, a trial takes as many steps as it does inside them."""
        if self.epoch_size or data.schema.roles or len(data.train) <= PAPER_SENTENCES:
            return self
        return self.replace(epoch_size=PAPER_SENTENCES)

    def caveats(self, data: TrainingData) -> list[str]:
        if self.recipe(data) is self:
            return []
        return [f"an epoch is {PAPER_SENTENCES} of {len(data.train):,} examples (model.epoch_size)"]

    def fit(
        self, data: TrainingData, vectors: WordVectors, seed: int, context: Context
    ) -> TrainedInner:
        from nested_models.models.nested.regenerator import Regenerator

        return Regenerator.fit(self, data, vectors, seed, context)

    def load(self, folder: Path, schema: Schema, vectors: WordVectors) -> TrainedInner:
        from nested_models.models.nested.regenerator import Regenerator

        return Regenerator.load(self, folder, schema, vectors)


class InnerLSTM(NeuralInner):
    """The encoder's last state starts the decoder."""

    units: int = Field(300, ge=1, le=8_192)

    def build(self, sizes: InnerSizes) -> tuple[keras.Model, Decoder]:
        from nested_models.models.nested.inner_networks import LSTMDecoder, LSTMEncoder

        return LSTMEncoder(self, sizes), LSTMDecoder(self, sizes)


class InnerTransformer(NeuralInner):
    """One block a side. Word vectors of another width are projected in and out."""

    width: int = Field(200, ge=1, le=4_096)
    heads: int = Field(4, ge=1, le=64)
    """Each is as wide as the model, as in the authors' code."""
    feed_forward: int = Field(4, ge=1, le=16_384)
    dropout: float = Field(0.1, ge=0, lt=1)
    positions: Literal["normal", "uniform"] = "normal"
    """How the position vectors start: from N(0, 1), or within ±0.05 as in Keras."""

    # At the paper's constant rate, a late spike in the loss can undo a whole run.
    warmup: float = Field(0.05, ge=0, lt=1)
    decay: Literal["none", "linear", "cosine"] = "linear"
    clip_norm: float | None = Field(1.0, gt=0)

    def build(self, sizes: InnerSizes) -> tuple[keras.Model, Decoder]:
        from nested_models.models.nested.inner_networks import (
            TransformerDecoder,
            TransformerEncoder,
        )

        return TransformerEncoder(self, sizes), TransformerDecoder(self, sizes)


class InnerPointer(NeuralInner):
    """A Transformer that answers with a mixture of its input vectors, by the same loss as the rest.

    It is told neither the roles nor which vectors are markers.
    """

    width: int = Field(64, ge=4, le=4_096, multiple_of=4)
    layers: int = Field(2, ge=1, le=48)
    noise: float = Field(0.5, ge=0, lt=1)
    """The dropout on the word vectors that it looks at. Those that it points to are whole."""

    epochs: int = Field(30, ge=0, le=1_000_000)
    epoch_size: int | None = Field(1_600, ge=1, le=10_000_000)
    batch_size: int = Field(32, ge=1, le=65_536)
    learning_rate: float = Field(0.002, gt=0)
    warmup: float = Field(0.05, ge=0, lt=1)
    decay: Literal["none", "linear", "cosine"] = "linear"
    clip_norm: float | None = Field(1.0, gt=0)

    def check(self, schema: Schema) -> None:
        require_targets_in_input(schema)

    def build(self, sizes: InnerSizes) -> tuple[keras.Model, Decoder]:
        from nested_models.models.nested.pointer import PointerDecoder, PointerEncoder

        return PointerEncoder(self, sizes), PointerDecoder(self, sizes)
