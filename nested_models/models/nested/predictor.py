"""A trained nested model, and the training and decoding of any `NeuralInner`."""

import hashlib
import shutil
from collections.abc import Sequence
from functools import cached_property
from itertools import islice
from pathlib import Path
from random import Random
from typing import Any, Self

import numpy as np

from nested_models import hooks
from nested_models.errors import InputError
from nested_models.models.base import Predictor
from nested_models.models.nested.frozen_outer import FrozenOuter, pretrained
from nested_models.models.nested.indirection import GatedMemory
from nested_models.models.nested.inner import (
    Inner,
    InnerSizes,
    NeuralInner,
    TrainedInner,
    WordVectors,
    sentence_vectors,
)
from nested_models.models.nested.outer import Outer, corpora_for
from nested_models.models.nested.scaling import Scaling
from nested_models.networks.transformer import FLAGS
from nested_models.tasks.base import Answer, Example, Input, Schema, TrainingData
from nested_models.training.batches import Examples, padded, subseed, teacher_forced
from nested_models.training.context import Context
from nested_models.training.global_state import seeded
from nested_models.training.loop import train
from nested_models.training.network import Blueprint, CompiledNetwork
from nested_models.training.recipe import Recipe, UntilFitted
from nested_models.vocabulary import START, STOP, Vocabulary

_CHUNK = 2_048
"""Sentences at a time, so that their word vectors take little memory."""
_WATCHED = 256
"""So few examples that scoring them after each epoch takes a small share of the time."""
_FITTED = 0.005
"""A loss at which standardised vectors are spelled right. A squared error seldom falls to 0."""
_START_FLAG, _STOP_FLAG = -2, -1


class NestedPredictor(Predictor):
    inner: TrainedInner
    _context: Context
    """Kept after training, since the outer model's folder may last only as long as it does."""

    def __init__(self, outer: Outer, outer_folder: Path, schema: Schema) -> None:
        self.schema, self._outer_folder = schema, outer_folder
        self.outer = FrozenOuter.load(outer, outer_folder)
        self.vectors = WordVectors(self.word_vectors, outer.vector_shape(self.outer.longest))

    @classmethod
    def fit(
        cls, outer: Outer, inner: Inner, data: TrainingData, seed: int, context: Context
    ) -> Self:
        folder = pretrained(outer, corpora_for(outer, data.schema), context)
        self = cls(outer, folder, data.schema)
        self._context = context
        with seeded(subseed(seed, "inner")):
            self.inner = inner.fit(data, self.vectors, seed, context)
        context.facts["outer_checksum"] = self.outer_checksum()
        return self

    @classmethod
    def load(cls, outer: Outer, inner: Inner, folder: Path, schema: Schema) -> Self:
        self = cls(outer, folder / "outer", schema)
        with seeded(0):
            self.inner = inner.load(folder, schema, self.vectors)
        return self

    def save(self, folder: Path) -> None:
        self.inner.save(folder)
        shutil.copytree(self._outer_folder, folder / "outer")

    def predict(self, inputs: Sequence[Input]) -> list[Answer]:
        self.schema.check_shape(inputs)
        if inputs and hooks.active():
            return self._spelled_in_rows(self.inner.recall(inputs))
        answers: list[Answer] = []
        for start in range(0, len(inputs), _CHUNK):
            sentences = self.inner.recall(inputs[start : start + _CHUNK])
            words = iter(self.outer.decode(np.concatenate(sentences)))
            answers += [tuple(islice(words, len(sentence))) for sentence in sentences]
        return answers

    def keras_models(self) -> dict[str, Any]:
        inner = getattr(self.inner, "network", None)
        parts = {"inner": inner} if isinstance(inner, CompiledNetwork) else {}
        return {name: own.opened() for name, own in (parts | {"outer": self.outer.network}).items()}

    def parameter_count(self) -> int | None:
        outer = self.outer.network.parameter_count()
        if isinstance(self.inner, GatedMemory):
            return outer + self.inner.gates.weights.size
        inner = getattr(self.inner, "network", None)
        return outer + inner.parameter_count() if isinstance(inner, CompiledNetwork) else None

    def vocabularies(self) -> dict[str, list[str]]:
        return {"outer": self.outer.letters.names}

    def doubts(self, inputs: Sequence[Input]) -> list[str]:
        words = {word for given in inputs for word in given.tokens} - set(self.schema.markers)
        if not (misspelled := self.outer.misspelled(sorted(words))):
            return []
        lengths = ", ".join(map(str, sorted(set(map(len, self.schema.words)))))
        return [
            f"the outer model alone misspells {', '.join(misspelled)}, whatever the inner one "
            f"does; it was tested on words of {lengths} letters"
        ]

    def word_vectors(self, tokens: Sequence[str]) -> np.ndarray:
        """The outer model's vector for each word. A marker gets a fixed, random one."""
        if not (words := [token for token in tokens if token not in self.schema.markers]):
            raise InputError(f"{' '.join(tokens)!r} holds no word")
        if not hooks.is_grouped():
            with hooks.suspended():
                vectors = self._markers | dict(zip(words, self.outer.encode(words), strict=True))
            return np.stack([vectors[token] for token in tokens])
        rows = self.outer.encode(["" if token in self._markers else token for token in tokens])
        for number, token in enumerate(tokens):
            rows[number] = self._markers.get(token, rows[number] * bool(token))
        return hooks.tap(None, "outer.encoder.output", rows)

    @cached_property
    def _markers(self) -> dict[str, np.ndarray]:
        if not self.schema.markers:
            return {}
        with hooks.suspended():
            sample = self.outer.encode(self.schema.symbols[:16])
        scale, rngs = np.sqrt(np.mean(sample**2)), np.random.default_rng
        return {
            marker: rngs(subseed(0, marker)).normal(0, scale, sample[0].shape).astype(np.float32)
            for marker in self.schema.markers
        }

    def _spelled_in_rows(self, sentences: Sequence[np.ndarray]) -> list[Answer]:
        """For hooks, each answer takes as many rows of the outer decoder's batch."""
        rows = max(self.schema.max_target_length + 1, *map(len, sentences))
        filled = [np.pad(own, [(0, rows - len(own)), (0, 0)]) for own in sentences]
        with hooks.grouped(len(sentences)):
            words = self.outer.decode(np.concatenate(filled))
        return [tuple(words[n * rows :][: len(own)]) for n, own in enumerate(sentences)]

    def outer_checksum(self) -> str:
        """A hash of the outer model's weights."""
        weights = b"".join(weight.tobytes() for weight in self.outer.network.model.get_weights())
        return hashlib.sha256(weights).hexdigest()[:16]


class TrainedNeuralInner(TrainedInner):
    def __init__(
        self,
        settings: NeuralInner,
        schema: Schema,
        vectors: WordVectors,
        start: int | Path,
        scaling: Scaling | None = None,
    ) -> None:
        """`settings` must be resolved."""
        self.vectors, self.scaling, self._training_length = vectors, scaling, schema.training_length
        self.sizes = InnerSizes(
            *vectors.shape, schema.max_input_length, schema.max_target_length + 1
        )
        blueprint = Blueprint(settings, self.sizes, "inner.")
        self.network = CompiledNetwork.of(blueprint, start)

    def train(self, data: TrainingData, recipe: Recipe, seed: int, context: Context) -> Self:
        """An audit's schedule follows the loss on training examples, and not on the eval set.

        On a few hundred sentences the eval loss can be lowest while the model still averages the
        words of its input, long before it has fitted.
        """
        watched = None
        if isinstance(recipe, UntilFitted):
            sample = Random(seed).sample(data.train, min(_WATCHED, len(data.train)))
            recipe, watched = recipe.replace(stop_loss=_FITTED), self.examples(sample)
        train(self.network, self.examples(data.train), recipe, seed, context, "inner", watched)
        return self

    def save(self, folder: Path) -> None:
        self.network.store(folder)
        if self.scaling:
            self.scaling.save(folder)

    def _read(self, vectors: np.ndarray) -> np.ndarray:
        return self.scaling.apply(vectors) if self.scaling else vectors

    def examples(self, examples: Sequence[Example]) -> Examples:
        """Ids, and a table in which each distinct word is encoded once."""
        sources, targets = [e.input.tokens for e in examples], [e.target for e in examples]
        words = Vocabulary(sorted({word for sentence in (*sources, *targets) for word in sentence}))
        table = np.zeros((len(words), self.sizes.vector + FLAGS), np.float32)
        table[words.ids(words.tokens), :-FLAGS] = self._read(self.vectors.of(words.tokens))
        table[START, _START_FLAG] = table[STOP, _STOP_FLAG] = 1
        short, longest = self._training_length, self.sizes.steps - 1
        arrays = {
            "source": padded(list(map(words.ids, sources)), short or self.sizes.inputs),
            **teacher_forced(list(map(words.ids, targets)), min(short or longest, longest)),
        }
        return Examples(arrays, {"vectors": table})

    def recall(self, inputs: Sequence[Input]) -> list[np.ndarray]:
        words, answers = sentence_vectors(self.vectors, inputs, self.sizes.inputs), []
        mask = np.arange(self.sizes.inputs) < [[len(given.tokens)] for given in inputs]
        words = self._read(words) * mask[..., None]
        for batch in self.network.batches(Examples({"words": words, "mask": mask})):
            memory = self.network.run("read", batch["words"], batch["mask"])
            first = np.zeros((len(batch["mask"]), self.sizes.vector + FLAGS), np.float32)
            first[:, _START_FLAG] = 1
            for steps in self.network.free_run(memory, first, self.sizes.steps, _feed_back):
                stop = np.flatnonzero(steps[:, _STOP_FLAG])
                answers.append(steps[: stop[0] if len(stop) else None, :-FLAGS])
        answers = answers[: len(inputs)]
        return list(map(self.scaling.undo, answers)) if self.scaling else answers


def _feed_back(outputs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The raw predicted vector is the next input. Decoding ends on the predicted stop flag."""
    stops = outputs[:, _STOP_FLAG] > 0
    outputs[:, _START_FLAG], outputs[:, _STOP_FLAG] = 0, stops
    return outputs, stops
