"""Makes an inner part of a token model that tells symbols apart only by their equality.

Each word vector is named after the first equal one in its sentence, unless it is a marker's. The
token model answers in those names, and the vectors that they stand for are handed back.
"""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from nested_models.models.nested.inner import TrainedInner, WordVectors, sentence_vectors
from nested_models.tasks.base import Example, Input, Schema, Tokens, TrainingData

_ROUNDING = 1e-4
"""Vectors that differ by no more than this in any value are one word."""


class Anonymiser:
    """Restates a task for the token model, from the word vectors alone."""

    def __init__(self, schema: Schema, vectors: WordVectors) -> None:
        names = tuple(f"word {number}" for number in range(1, schema.max_input_length + 1))
        self.schema = replace(schema, symbols=names, corpus=(), images=(), unlisted=0)
        self.vectors = vectors
        self._markers = vectors.of([*schema.markers, schema.symbols[0]])[:-1]

    def names(self, sentence: np.ndarray) -> Tokens:
        known = np.concatenate([self._markers, sentence])
        is_equal = np.abs(sentence[:, None] - known).max(axis=-1) <= _ROUNDING
        return tuple(self.schema.tokens[first] for first in is_equal.argmax(axis=1))

    def data(self, data: TrainingData) -> TrainingData:
        words = sorted({word for e in (*data.train, *data.eval) for word in e.input.tokens})
        table = dict(zip(words, self.vectors.of(words), strict=True))

        def renamed(example: Example) -> Example:
            given = example.input.tokens
            names = self.names(np.stack([table[word] for word in (*given, *example.target)]))
            return Example(Input(names[: len(given)]), names[len(given) :])

        train, evaluation = (list(map(renamed, own)) for own in (data.train, data.eval))
        return replace(data, schema=self.schema, train=train, eval=evaluation)


class AnonymousInner(TrainedInner):
    def __init__(self, anonymiser: Anonymiser, predictor: Any) -> None:
        """`predictor` is a `TokenPredictor` of the anonymiser's schema."""
        self.anonymiser, self.predictor, self.network = anonymiser, predictor, predictor.network
        self.network.blueprint = self.network.blueprint._replace(prefix="inner.")

    def recall(self, inputs: Sequence[Input]) -> list[np.ndarray]:
        vectors, length = self.anonymiser.vectors, self.anonymiser.schema.max_input_length
        sentences = sentence_vectors(vectors, inputs, length)
        named = [
            self.anonymiser.names(sentence[: len(given.tokens)])
            for sentence, given in zip(sentences, inputs, strict=True)
        ]
        answers = self.predictor.predict(list(map(Input, named)))
        return [
            sentence[[names.index(name) for name in answer if name in names]]
            for sentence, names, answer in zip(sentences, named, answers, strict=True)
        ]

    def save(self, folder: Path) -> None:
        self.predictor.save(folder)
