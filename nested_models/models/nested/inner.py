"""Inner models, which read a sentence of word vectors and answer with another."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Sequence
from math import ceil
from pathlib import Path
from typing import Any, ClassVar, Literal, NamedTuple, Self

import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveFloat

from nested_models import hooks
from nested_models.models.base import (
    BuiltIn,
    FeedForward,
    Heads,
    Layers,
    LazyModules,
    Mixer,
    Width,
    partial_pass,
    require_targets_in_input,
)
from nested_models.models.footprint import Blocks, Footprint, Load, lstm_pair_footprint
from nested_models.models.nested.scaling import Scaling
from nested_models.settings import Settings
from nested_models.tasks.base import Input, Schema, TrainingData
from nested_models.tasks.role_filler import is_papers_run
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
    Recipe,
    Share,
)

_lazy = LazyModules("nested_models.models.nested")

PAPER_SENTENCES = 200
Column = Literal["ol", "ot"]
"""The paper's Table 1 gives an inner model other settings under each outer model."""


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


class Inner(Settings):
    """The part of a nested model that each trial trains anew."""

    built_in: ClassVar[BuiltIn] = BuiltIn("not stated")

    def resolved(self, is_papers_task: bool) -> Self:
        """A copy with values for the settings whose defaults depend on the task."""
        return self

    def check(self, schema: Schema) -> None:
        """Raise `InputError` if this part cannot serve such a task."""

    def unused_settings(self, schema: Schema) -> dict[str, str]:
        return {}

    def footprint(self, load: Load, vector: int) -> Footprint:
        """As `Model.footprint`, given the width of a word vector."""
        return Footprint()

    def caveats(self, data: TrainingData) -> list[str]:
        return []

    @abstractmethod
    def fit(
        self, data: TrainingData, vectors: WordVectors, seed: int, context: Context
    ) -> TrainedInner: ...

    @abstractmethod
    def load(self, folder: Path, schema: Schema, vectors: WordVectors) -> TrainedInner: ...


class NeuralInner(Inner):
    """An encoder-decoder that regenerates word vectors, and flags the start and the stop.

    The decoder reads a zero vector and then the words, and predicts the words and then a zero
    vector; two more units are the flags. The loss is the mean squared error of the vectors plus the
    cross-entropy of the flags. Training is teacher-forced. For scoring, `encoder` and `decoder` run
    apart, and the raw predicted vectors are fed back until the stop flag.

    `run` on a role-filler task is the paper's experiment. There the word vectors are the outer
    model's own, and each setting left at None has the paper's value: 1,600 epochs in batches of
    100, unless a subclass says otherwise. With those it would not fit longer sentences. So on other
    tasks and in audits the vectors are standardised, as `(v - mean) / deviation` over the words of
    training, which makes their error weigh as much as the flags'. The settings left at None then
    give 250 epochs of 256 examples, in batches of 32, and an audit trains until it has fitted.
    """

    former_defaults: ClassVar = {"as_in_paper": True}
    general_defaults: ClassVar[dict[str, Any]] = {
        "epochs": 250,
        "epoch_size": 256,
        "batch_size": 32,
        "learning_rate": 0.001,
    }

    as_in_paper: bool | None = None
    """Set it to have the paper's vectors and defaults, or the others, whatever the task."""
    flag_weight: PositiveFloat = 1.0
    """Of the flags' cross-entropy in the loss, beside the vectors' mean squared error."""

    # Training, as in `Recipe`.
    epochs: Epochs | None = None
    epoch_size: EpochSize | None = None
    batch_size: BatchSize | None = None
    buckets: Buckets = 1
    optimizer: Optimizer = "adam"
    learning_rate: PositiveFloat | None = None
    adam_epsilon: PositiveFloat = 1e-7
    weight_decay: NonNegativeFloat = 0.0
    decayed_weights: Decayed = "matrices"
    clip_norm: PositiveFloat | None = None
    warmup: Share = 0.0
    decay: Decay = "none"

    @abstractmethod
    def build(self, sizes: InnerSizes) -> tuple[Any, Any]:
        """An encoder of (vectors, padding mask), and a `Decoder` of vectors with two flags."""

    def network(self, sizes: InnerSizes) -> Any:
        return _lazy.network.inner(self, sizes)

    def resolved(self, is_papers_task: bool) -> Self:
        as_in_paper = is_papers_task if self.as_in_paper is None else self.as_in_paper
        defaults = self.paper_defaults if as_in_paper else self.general_defaults
        unset = {key: value for key, value in defaults.items() if getattr(self, key) is None}
        return self.replace(unset, as_in_paper=as_in_paper)

    @property
    def paper_defaults(self) -> dict[str, Any]:
        return {"epochs": 1_600, "batch_size": 100, "learning_rate": 0.001}

    def recipe(self, data: TrainingData) -> Recipe:
        """With the paper's defaults, a trial on another task takes the paper's number of steps."""
        own = self.resolved(is_papers_run(data))
        if own.epoch_size or data.schema.roles or len(data.train) <= PAPER_SENTENCES:
            return Recipe.of(own)
        return Recipe.of(own, epoch_size=PAPER_SENTENCES)

    def caveats(self, data: TrainingData) -> list[str]:
        if not (own := self.resolved(is_papers_run(data))).as_in_paper:
            unlike = "its word vectors are standardised, and its defaults are not the paper's"
            return [f"{unlike} (model.as_in_paper)", *partial_pass(own, data)]
        if self.recipe(data).epoch_size == self.epoch_size:
            return []
        return [f"an epoch is {PAPER_SENTENCES} of {len(data.train):,} examples (model.epoch_size)"]

    def fit(
        self, data: TrainingData, vectors: WordVectors, seed: int, context: Context
    ) -> TrainedInner:
        own, start = self.resolved(is_papers_run(data)), subseed(seed, "inner")
        words = {word for e in data.train for word in (*e.input.tokens, *e.target)}
        words -= set(data.schema.markers)
        scaling = None if own.as_in_paper else Scaling.of(vectors.of(sorted(words)))
        trained = _lazy.predictor.TrainedNeuralInner(own, data.schema, vectors, start, scaling)
        recipe = own.recipe(data)
        return trained.train(data, recipe.for_data(data) if scaling else recipe, seed, context)

    def load(self, folder: Path, schema: Schema, vectors: WordVectors) -> TrainedInner:
        scaling = Scaling.load(folder)
        own = self.resolved(is_papers_task=scaling is None)
        return _lazy.predictor.TrainedNeuralInner(own, schema, vectors, folder, scaling)


class InnerLSTM(NeuralInner):
    """The encoder's last state starts the decoder."""

    built_in: ClassVar = BuiltIn("learned")

    table_1: Column = "ol"
    """Whether the paper's defaults are OL/IL's, or OT/IL's: 40 epochs in batches of 25."""
    units: int = Field(300, ge=1, le=8_192)

    @property
    def paper_defaults(self) -> dict[str, Any]:
        shorter = {"epochs": 40, "batch_size": 25} if self.table_1 == "ot" else {}
        return super().paper_defaults | shorter

    def build(self, sizes: InnerSizes) -> tuple[Any, Any]:
        return _lazy.network.inner_lstm(self, sizes)

    def footprint(self, load: Load, vector: int) -> Footprint:
        return lstm_pair_footprint(self.units, load.batch(self), load, vector)


class InnerTransformer(NeuralInner):
    """A Transformer of word vectors. Those of another width are projected in and out.

    In the paper it has one block a side, with wide heads, dropout of 0.1 and a feed-forward layer
    of 4 or 32 units. One block hardly learns to look up a role. So elsewhere it has two, with no
    dropout and 256 units. Its heads then share the width, which halves the time of a step, and it
    takes twice the steps at half the rate, since at the whole rate some seeds stall.
    """

    built_in: ClassVar = BuiltIn("learned")
    general_defaults: ClassVar = NeuralInner.general_defaults | {
        "epochs": 500,
        "learning_rate": 0.0005,
        "layers": 2,
        "wide_heads": False,
        "feed_forward": 256,
        "dropout": 0.0,
    }

    table_1: Column = "ol"
    """Whether the paper's defaults are OL/IT's, or OT/IT's: 250 epochs in batches of 50."""
    width: Width = 200
    layers: Layers | None = None
    heads: Heads = 4
    wide_heads: bool | None = None
    """Whether each head is as wide as the model, as in the authors' code. If not, they share it."""
    feed_forward: FeedForward | None = None
    dropout: Share | None = None
    positions: Literal["normal", "uniform"] = "normal"
    """How the position vectors start: from N(0, 1), or within ±0.05 as in Keras."""
    mixer: Mixer | None = None
    """Replaces self-attention."""

    # At the paper's constant rate, a late spike in the loss can undo a whole run.
    warmup: Share = 0.05
    decay: Decay = "linear"
    clip_norm: PositiveFloat | None = 1.0

    @property
    def paper_defaults(self) -> dict[str, Any]:
        shared = super().paper_defaults | {"layers": 1, "wide_heads": True, "dropout": 0.1}
        if self.table_1 == "ot":
            return shared | {"feed_forward": 32, "epochs": 250, "batch_size": 50}
        return shared | {"feed_forward": 4}

    @property
    def head_width(self) -> int:
        return self.width if self.wide_heads else ceil(self.width / self.heads)

    def build(self, sizes: InnerSizes) -> tuple[Any, Any]:
        return _lazy.network.inner_transformer(self, sizes)

    def footprint(self, load: Load, vector: int) -> Footprint:
        blocks = Blocks.of(self)._replace(attention_width=self.heads * self.head_width)
        return blocks.of_vectors(load.batch(self), load, vector)


class InnerPointer(NeuralInner):
    """A Transformer that answers with a mixture of its input vectors, by the same loss as the rest.

    It is told neither the roles nor which vectors are markers.

    It chooses from the word vectors themselves, under dropout (`noise`), and its decoder does not
    read the word that it has just emitted.
    """

    built_in: ClassVar = BuiltIn("partly built in", how="it copies, and learns from where")

    width: int = Field(64, ge=4, le=4_096, multiple_of=4)
    layers: Layers = 2
    noise: Share = 0.5
    """The dropout on the word vectors that it looks at. Those that it points to are whole."""

    epochs: Epochs = 30
    epoch_size: EpochSize | None = 1_600
    batch_size: BatchSize = 32
    learning_rate: PositiveFloat = 0.002
    warmup: Share = 0.05
    decay: Decay = "linear"
    clip_norm: PositiveFloat | None = 1.0

    def check(self, schema: Schema) -> None:
        require_targets_in_input(schema)

    def build(self, sizes: InnerSizes) -> tuple[Any, Any]:
        return _lazy.network.inner_pointer(self, sizes)

    def footprint(self, load: Load, vector: int) -> Footprint:
        blocks = Blocks(self.layers, self.width, 4, self.width, self.width)
        return blocks.of_vectors(load.batch(self), load, vector)


def sentence_vectors(
    vectors: WordVectors, inputs: Sequence[Input], length: int, skipped: Collection[str] = ()
) -> np.ndarray:
    """[inputs, length, vector width], with zeros for padding and for `skipped` tokens."""
    rows = ((*given.tokens, *[""] * length)[:length] for given in inputs)
    tokens = ["" if token in skipped else token for row in rows for token in row]
    if hooks.active():
        with hooks.grouped(len(inputs)):
            return vectors.of(tokens).reshape(len(inputs), length, -1)
    words, numbers = np.unique(["", *tokens], return_inverse=True)  # Each is encoded once.
    table = np.pad(vectors.of(words[1:].tolist()), [(1, 0), (0, 0)])
    return table[numbers[1:].reshape(len(inputs), length)]
