"""Trains and runs any inner encoder-decoder of word vectors."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np

from nested_models.models.nested.parts import (
    InnerSizes,
    TrainedInner,
    WordVectors,
    sentence_vectors,
)
from nested_models.networks import FLAGS
from nested_models.tasks.base import Example, Input, Schema, TrainingData
from nested_models.training.batches import Examples, padded, teacher_forced
from nested_models.training.context import Context
from nested_models.training.loop import train
from nested_models.training.network import Blueprint, CompiledNetwork
from nested_models.training.recipe import Recipe
from nested_models.vocabulary import START, STOP, Vocabulary

_START_FLAG, _STOP_FLAG = -2, -1


class TrainedNeuralInner(TrainedInner):
    def __init__(
        self, settings: Any, schema: Schema, vectors: WordVectors, start: int | Path
    ) -> None:
        self.vectors, self._training_length = vectors, schema.training_length
        self.sizes = InnerSizes(
            *vectors.shape, schema.max_input_length, schema.max_target_length + 1
        )
        blueprint = Blueprint(settings, self.sizes, settings.is_custom, "inner.")
        self.network = CompiledNetwork.of(blueprint, start)

    def train(self, data: TrainingData, recipe: Recipe, seed: int, context: Context) -> Self:
        train(self.network, self.examples(data.train), recipe, seed, context, "inner")
        return self

    def save(self, folder: Path) -> None:
        self.network.store(folder)

    def examples(self, examples: Sequence[Example]) -> Examples:
        """Ids, and a table in which each distinct word is encoded once."""
        sources, targets = [e.input.tokens for e in examples], [e.target for e in examples]
        words = Vocabulary(sorted({word for sentence in (*sources, *targets) for word in sentence}))
        table = np.zeros((len(words), self.sizes.vector + FLAGS), np.float32)
        table[words.ids(words.tokens), :-FLAGS] = self.vectors.of(words.tokens)
        table[START, _START_FLAG] = table[STOP, _STOP_FLAG] = 1
        short = self._training_length
        arrays = {
            "source": padded(list(map(words.ids, sources)), short or self.sizes.inputs),
            **teacher_forced(list(map(words.ids, targets)), short or self.sizes.steps - 1),
        }
        return Examples(arrays, {"vectors": table})

    def recall(self, inputs: Sequence[Input]) -> list[np.ndarray]:
        words, answers = sentence_vectors(self.vectors, inputs, self.sizes.inputs), []
        mask = np.arange(self.sizes.inputs) < [[len(given.tokens)] for given in inputs]
        for batch in self.network.batches(Examples({"words": words, "mask": mask})):
            memory = self.network.run("read", batch["words"], batch["mask"])
            first = np.zeros((len(batch["mask"]), self.sizes.vector + FLAGS), np.float32)
            first[:, _START_FLAG] = 1
            for steps in self.network.free_run(memory, first, self.sizes.steps, _feed_back):
                stop = np.flatnonzero(steps[:, _STOP_FLAG])
                answers.append(steps[: stop[0] if len(stop) else None, :-FLAGS])
        return answers[: len(inputs)]


def _feed_back(outputs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The raw predicted vector is the next input. Decoding ends on the predicted stop flag."""
    stops = outputs[:, _STOP_FLAG] > 0
    outputs[:, _START_FLAG], outputs[:, _STOP_FLAG] = 0, stops
    return outputs, stops
