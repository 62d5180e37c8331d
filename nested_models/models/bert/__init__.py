"""BERT (Devlin et al., 2019) and RoBERTa (Liu et al., 2019), pretrained and then fine-tuned."""

from pathlib import Path
from typing import Any, ClassVar, NamedTuple, Self

from pydantic import PositiveFloat, field_validator, model_validator

from nested_models.errors import InputError, unknown
from nested_models.models.base import (
    BuiltIn,
    FeedForward,
    Heads,
    Layers,
    LazyModules,
    Mixer,
    Model,
    Predictor,
    Width,
    unseen_outputs,
    unused,
    whole_heads,
)
from nested_models.models.footprint import Blocks, Footprint, Load, table_footprint
from nested_models.tasks.base import Schema, TrainingData
from nested_models.training.context import Context
from nested_models.training.recipe import BatchSize, Buckets, Epochs, EpochSize, Recipe, Share
from nested_models.vocabulary import Sizes

_lazy = LazyModules(__name__)


class Size(NamedTuple):
    """A network, with the training that suits it."""

    layers: int
    width: int
    heads: int
    feed_forward: int
    deviation: float
    """The standard deviation of the starting weights."""
    dropout: float
    learning_rate: float
    batch_size: int
    buckets: int
    pretrain_epochs: int


SIZES = {
    "tiny": Size(1, 32, 2, 64, 0.1, 0.0, 3e-3, 64, 1, 1),
    "small": Size(2, 64, 4, 128, 0.1, 0.0, 3e-3, 64, 1, 3),
    "medium": Size(4, 128, 4, 512, 0.05, 0.1, 1e-3, 32, 2, 10),
    "large": Size(4, 256, 4, 1_024, 0.02, 0.1, 3e-4, 32, 2, 10),
    "base": Size(12, 768, 12, 3_072, 0.02, 0.1, 4e-5, 16, 1, 10),
}
_FEWEST_SENTENCES = 4_000


class Architecture(NamedTuple):
    """Where BERT and RoBERTa differ."""

    segments: bool
    """Whether an embedding marks the second sequence of a pair."""
    separators: int
    """Between the sequences of a pair."""
    position_offset: int
    epsilon: float
    """Of layer normalisation."""
    dropout_before_pooling: bool
    redraws_masks: bool
    """Whether each epoch of language modelling masks other tokens."""


class Bert(Model):
    """A Transformer encoder, trained as a masked language model and then fine-tuned.

    `size` picks the network and its training. Each setting left at None follows it.

    The language model trains on the training inputs, with 15% of the tokens masked, split 80/10/10,
    and masks that are drawn once. Each stage keeps the epoch with the lowest loss on the evaluation
    set. The optimiser is Adam with 6% warm-up, linear decay and clipping at 1. On the role-filler
    tasks a word is one token, and an epoch is 4,000 examples.

    A pair is `[CLS] a [SEP] b [SEP]`, with segment embeddings and positions from 0. The layer
    norm's epsilon is 1e-12, and the classifier is dense, tanh, dropout, dense. For a sequence task,
    an encoder and a decoder both start from the language model, cross-attention is added, and
    decoding is greedy.
    """

    built_in: ClassVar = BuiltIn("learned")

    label: str = "BERT"
    size: str = "small"
    epochs: Epochs = 10
    """Of fine-tuning."""
    pretrain_epochs: Epochs | None = None
    epoch_size: EpochSize | None = None
    layers: Layers | None = None
    width: Width | None = None
    heads: Heads | None = None
    feed_forward: FeedForward | None = None
    deviation: PositiveFloat | None = None
    dropout: Share | None = None
    learning_rate: PositiveFloat | None = None
    batch_size: BatchSize | None = None
    buckets: Buckets | None = None
    mixer: Mixer | None = None
    """Replaces self-attention."""

    architecture: ClassVar[Architecture] = Architecture(
        segments=True,
        separators=1,
        position_offset=0,
        epsilon=1e-12,
        dropout_before_pooling=False,
        redraws_masks=False,
    )

    @field_validator("size")
    @classmethod
    def _known_size(cls, size: str) -> str:
        if size not in SIZES:
            raise unknown("size", size, SIZES)
        return size

    @model_validator(mode="after")
    def _heads_divide_width(self) -> Self:
        whole_heads(self.resolved)
        return self

    @property
    def resolved(self) -> Size:
        """The named size, with the settings that were given instead."""
        given = {
            field: value for field in Size._fields if (value := getattr(self, field)) is not None
        }
        return SIZES[self.size]._replace(**given)

    def recipe(self, data: TrainingData, epochs: int) -> Recipe:
        """The optimiser of the library that the authors used, whose AdamW decays no weights."""
        size = self.resolved
        return Recipe(
            epochs=epochs,
            epoch_size=self.epoch_size or self._stretched_epoch(data),
            batch_size=size.batch_size,
            buckets=size.buckets,
            learning_rate=size.learning_rate,
            adam_epsilon=1e-8,
            warmup=0.06,
            decay="linear",
            clip_norm=1.0,
        )

    def caveats(self, data: TrainingData) -> list[str]:
        caveats = unseen_outputs(data)
        if not self.epoch_size and (size := self._stretched_epoch(data)):
            caveats.append(f"an epoch is {size:,} examples, with repeats (model.epoch_size)")
        return caveats

    def unused_settings(self, schema: Schema) -> dict[str, str]:
        return unused("a mixer replaces attention", "heads", when=self.mixer and schema.classes)

    def footprint(self, load: Load) -> Footprint:
        size = self.resolved
        batch = min(size.batch_size, self.epoch_size or load.examples)
        outputs = table_footprint(load.tokens, size.width, batch * max(load.length, load.steps))
        return Blocks.of(size).both_sides(batch, load.length, load.steps) + outputs

    def language_model(self, sizes: Sizes) -> Any:
        return _lazy.network.language_model(self, sizes)

    def network(self, sizes: Sizes) -> Any:
        return _lazy.network.build(self, sizes)

    def fit(self, data: TrainingData, seed: int, context: Context) -> Predictor:
        predictor = _lazy.training.pretrained(self, data, seed, context)
        return predictor.train(data, self.recipe(data, self.epochs), seed, context, "fine_tuning")

    def load(self, folder: Path, schema: Schema) -> Predictor:
        return _lazy.training.predictor_of(self, schema, folder)

    def _stretched_epoch(self, data: TrainingData) -> int | None:
        """Ten passes over 200 role-filler sentences would be a mere 70 steps."""
        too_few = data.schema.roles and len(data.train) < _FEWEST_SENTENCES
        return _FEWEST_SENTENCES if too_few else None


class Roberta(Bert):
    """BERT without segment embeddings, and with new masks in every epoch.

    A pair is `<s> a </s></s> b </s>`, with positions from 2. The layer norm's epsilon is 1e-5, and
    the classifier starts with another dropout.
    """

    label: str = "RoBERTa"

    architecture: ClassVar[Architecture] = Architecture(
        segments=False,
        separators=2,
        position_offset=2,
        epsilon=1e-5,
        dropout_before_pooling=True,
        redraws_masks=True,
    )


class TeacherForcedBert(Bert):
    """BERT with scores that show a decoder its target, for the experiment `unshifted` alone.

                    reads            predicts
        shifted     START a b c      a b c STOP
        unshifted   a b c STOP       a b c STOP

    Its predictor runs free, as any other does. `fit` also scores the eval split with targets.
    """

    shift: bool = True
    """False hands the decoder each token that it must predict."""

    def check(self, schema: Schema) -> None:
        if schema.classes:
            raise InputError("it studies a decoder, and a classification task needs none")

    def fit(self, data: TrainingData, seed: int, context: Context) -> Predictor:
        return _lazy.training.teacher_forced_fit(self, data, seed, context)


BERT = Bert()
ROBERTA = Roberta()
