"""A trained nested model."""

import hashlib
import shutil
from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from typing import Self

import numpy as np

from nested_models.errors import InputError
from nested_models.models.base import Predictor
from nested_models.models.nested.inner import TrainedInner, WordVectors
from nested_models.models.nested.model import Nested
from nested_models.models.nested.speller import Speller, pretrained
from nested_models.models.nested.words import corpora_for
from nested_models.tasks.base import Answer, Input, Schema, TrainingData
from nested_models.training.batches import subseed
from nested_models.training.context import Context
from nested_models.training.seeding import seeded

_CHUNK = 2_048
"""Sentences at a time, so that their word vectors take little memory."""


class NestedPredictor(Predictor):
    inner: TrainedInner
    _context: Context
    """Kept after training, since the outer model's folder may last only as long as it does."""

    def __init__(self, model: Nested, outer_folder: Path, schema: Schema) -> None:
        self.schema, self._outer_folder = schema, outer_folder
        self.outer = Speller.load(model.outer, outer_folder)
        self.vectors = WordVectors(self.embed, model.outer.vector_shape(self.outer.longest))

    @classmethod
    def fit(cls, model: Nested, data: TrainingData, seed: int, context: Context) -> Self:
        folder = pretrained(model.outer, corpora_for(model.outer, data.schema), context)
        self = cls(model, folder, data.schema)
        self._context = context
        with seeded(subseed(seed, "inner")):
            self.inner = model.inner.fit(data, self.vectors, seed, context)
        context.facts["outer_checksum"] = self.outer_checksum()
        return self

    @classmethod
    def load(cls, model: Nested, folder: Path, schema: Schema) -> Self:
        self = cls(model, folder / "outer", schema)
        with seeded(0):
            self.inner = model.inner.load(folder, schema, self.vectors)
        return self

    def save(self, folder: Path) -> None:
        self.inner.save(folder)
        shutil.copytree(self._outer_folder, folder / "outer")

    def predict(self, inputs: Sequence[Input]) -> list[Answer]:
        self.schema.check_shape(inputs)
        answers: list[Answer] = []
        for start in range(0, len(inputs), _CHUNK):
            sentences = self.inner.recall(inputs[start : start + _CHUNK])
            words = iter(self.outer.decode(np.concatenate(sentences)))
            answers += [tuple(islice(words, len(sentence))) for sentence in sentences]
        return answers

    def doubts(self, inputs: Sequence[Input]) -> list[str]:
        words = {word for given in inputs for word in given.tokens} - set(self.schema.markers)
        if not (misspelled := self.outer.misspelled(sorted(words))):
            return []
        lengths = ", ".join(map(str, sorted(set(map(len, self.schema.words)))))
        return [
            f"the outer model alone misspells {', '.join(misspelled)}, whatever the inner one "
            f"does; it was tested on words of {lengths} letters"
        ]

    def embed(self, tokens: Sequence[str]) -> np.ndarray:
        """The outer model's vector for each word. A marker gets a fixed, random one."""
        markers = self.schema.markers
        words = [token for token in tokens if token not in markers]
        if not words:
            raise InputError(f"{' '.join(tokens)!r} holds no word")
        vectors = dict(zip(words, self.outer.encode(words), strict=True))
        if markers:
            scale = np.sqrt(np.mean(self.outer.encode(self.schema.symbols[:16]) ** 2))
            for marker in markers:
                rng = np.random.default_rng(subseed(0, marker))
                vectors[marker] = rng.normal(0, scale, vectors[words[0]].shape)
        return np.stack([vectors[token] for token in tokens]).astype(np.float32)

    def outer_checksum(self) -> str:
        """A hash of the outer model's weights."""
        weights = b"".join(weight.tobytes() for weight in self.outer.network.get_weights())
        return hashlib.sha256(weights).hexdigest()[:16]
