"""The baselines: an encoder of tokens, trained from scratch.

A class is read off the mean of the encoder's vectors, and a sequence is decoded from them.
"""

from collections.abc import Callable
from pathlib import Path
from typing import Any, ClassVar, Literal, Self

from pydantic import Field, PositiveFloat, model_validator

from nested_models.models.base import (
    NO_DECODER,
    BuiltIn,
    FeedForward,
    Heads,
    Layers,
    LazyModules,
    Mixer,
    Predictor,
    Width,
    partial_pass,
    unused,
    unused_decoder,
    whole_heads,
)
from nested_models.models.footprint import Blocks, Footprint, Load, lstm_footprint
from nested_models.models.token_model import TokenModel
from nested_models.tasks.base import Schema, TrainingData
from nested_models.training.batches import subseed
from nested_models.training.context import Context
from nested_models.training.recipe import Buckets, Share
from nested_models.vocabulary import Sizes

_lazy = LazyModules(__name__)

POINTER_REACH = 3
"""A pointer tells offsets apart up to this size."""
POINTER_TIE_BREAK = 1e-4
"""Taken off its logits for each position, so that a tie goes by position and not by id."""
POINTER_READOUT = "a pointer to the input"
POINTER_FILE = "has_pointer"
"""An empty file beside the weights of an encoder that has a pointer."""


class PlainTransformer(TokenModel):
    """A plain Transformer over tokens, with learned positions and no pretraining."""

    built_in: ClassVar = BuiltIn("learned")
    reads_images = True

    width: int = Field(64, ge=2, le=4_096)
    layers: Layers = 2
    heads: Heads = 4
    feed_forward: FeedForward = 128
    dropout: Share = 0.0
    mixer: Mixer | None = None
    """Replaces self-attention."""
    context_norm: bool = True
    """On ESBN's tasks, the symbols' vectors are normalised over each problem."""
    code_width: Width = 4
    """The width of those vectors. Narrow ones are easy to compare, and hard to memorise."""
    image_learning_rate: PositiveFloat = 0.0005
    """The peak rate of the convolutional encoder, as published. A higher one silences its units."""

    _whole_heads = model_validator(mode="after")(whole_heads)

    def network(self, sizes: Sizes) -> Any:
        return _lazy.network.transformer(self, sizes)

    def footprint(self, load: Load) -> Footprint:
        blocks = Blocks.of(self).both_sides(load.batch(self), load.length, load.steps)
        return super().footprint(load) + blocks

    def unused_settings(self, schema: Schema) -> dict[str, str]:
        return _unused_for_panels(self, schema) | unused(
            "a mixer replaces attention", "heads", when=self.mixer and schema.classes
        )


class PlainLSTM(TokenModel):
    """A bidirectional LSTM over tokens, and an LSTM decoder that attends to it."""

    built_in: ClassVar = BuiltIn("learned")
    reads_images = True

    width: int = Field(64, ge=2, le=4_096, multiple_of=2)
    dropout: Share = 0.0
    context_norm: bool = True
    """On ESBN's tasks, the symbols' vectors are normalised over each problem."""
    code_width: Width = 4
    """The width of those vectors. Narrow ones are easy to compare, and hard to memorise."""
    image_learning_rate: PositiveFloat = 0.0005
    """The peak rate of the convolutional encoder, as published. A higher one silences its units."""
    learning_rate: PositiveFloat = 0.005

    def network(self, sizes: Sizes) -> Any:
        return _lazy.network.lstm(self, sizes)

    def footprint(self, load: Load) -> Footprint:
        batch, width = load.batch(self), self.width
        one_way = lstm_footprint(width, width // 2, batch * load.length)
        total = super().footprint(load) + one_way + one_way
        if load.steps:
            total += lstm_footprint(width, width, batch * load.steps)
            total += Blocks(1, width, 1, 0, width).encoder(batch, load.steps)
        return total

    def unused_settings(self, schema: Schema) -> dict[str, str]:
        return _unused_for_panels(self, schema)


class UsersEncoder(TokenModel):
    """The settings that `KerasEncoder` and `TorchEncoder` share. They shape the read-out alone."""

    former_defaults: ClassVar = {"readout": "decoder"}

    build: Callable[[int, int], Any]
    """`build(vocabulary_size, length)` gives the encoder. That reads token ids, [batch, length], in
    which 0 pads, and returns [batch, length, width] or [batch, width], of any width."""
    readout: Literal["auto", "decoder"] = "auto"
    """How a sequence is answered. `auto` points at the input, if the task's targets stand there and
    the encoder gives a vector for each position. Otherwise a Transformer decoder names tokens."""
    width: int = Field(64, ge=2, le=4_096)
    layers: Layers = 2
    """This and the next three shape the decoder, and have no effect on a pointer."""
    heads: Heads = 4
    feed_forward: FeedForward = 128
    dropout: Share = 0.0
    buckets: Buckets = 1
    """They shorten only the read-out's work: the encoder gets one length throughout training."""

    _whole_heads = model_validator(mode="after")(whole_heads)

    def may_point(self, task: Schema | Sizes) -> bool:
        """Whether it points, if its encoder turns out to give a vector for each position."""
        return self.readout == "auto" and task.targets_in_input and not task.classes

    def as_saved(self, folder: Path) -> Self:
        """With the read-out that a folder holds. Before there was a pointer, none said which."""
        return self.replace(readout="auto" if (folder / POINTER_FILE).exists() else "decoder")

    def footprint(self, load: Load) -> Footprint:
        blocks = Blocks.of(self).decoder(load.batch(self), load.length, load.steps)
        return super().footprint(load) + blocks

    def unused_settings(self, schema: Schema) -> dict[str, str]:
        reason = NO_DECODER if schema.classes else "a pointer could not give this task's targets"
        cannot_point = schema.classes or not schema.targets_in_input
        return unused_decoder(schema) | unused(reason, "readout", when=cannot_point)

    def caveats(self, data: TrainingData) -> list[str]:
        return partial_pass(self, data) if self.may_point(data.schema) else super().caveats(data)


class KerasEncoder(UsersEncoder):
    """Your own Keras encoder, under a linear classifier, a pointer or a Transformer decoder."""

    def network(self, sizes: Sizes) -> Any:
        return _lazy.network.own_encoder(self, sizes)

    def fit(self, data: TrainingData, seed: int, context: Context) -> Predictor:
        start = subseed(seed, "weights")
        predictor = _lazy.predictor.EncoderPredictor.of(self, data.schema, start)
        context.facts["readout"] = readout_phrase(data.schema, predictor.points)
        return predictor.train(data, self.recipe(predictor.layout.sizes), seed, context, "training")

    def load(self, folder: Path, schema: Schema) -> Predictor:
        return _lazy.predictor.EncoderPredictor.of(self.as_saved(folder), schema, folder)


def readout_phrase(schema: Schema, points: bool) -> str:
    """What stands after an encoder, as a trial records it."""
    if schema.classes:
        return "a linear classifier"
    if not points:
        return "a decoder with an output for each symbol"
    easy = ", so an encoder that knows only positions can solve this task"
    return POINTER_READOUT + easy * schema.fixed_positions


def _unused_for_panels(model: PlainTransformer | PlainLSTM, schema: Schema) -> dict[str, str]:
    has_codes = schema.images or (schema.contexts and model.context_norm)
    return (
        unused("the task has no panels, as ESBN's have", "context_norm", when=not schema.contexts)
        | unused("it needs images or context normalisation", "code_width", when=not has_codes)
        | unused("the task has no images", "image_learning_rate", when=not schema.images)
    )


TRANSFORMER = PlainTransformer(name="transformer", label="Transformer")
LSTM = PlainLSTM(name="lstm", label="LSTM")
