"""The inner model that stores word vectors behind learned gates."""

from collections.abc import Sequence
from pathlib import Path
from typing import ClassVar

import numpy as np

from nested_models.models.base import (
    ROLES,
    BuiltIn,
)
from nested_models.models.memories.gates import Actor, Gates, Gating, answer
from nested_models.models.nested.inner import Inner, TrainedInner, WordVectors, sentence_vectors
from nested_models.tasks.base import Input, Schema, TrainingData
from nested_models.tasks.forms import parse
from nested_models.training.context import Context


class Indirection(Gating, Inner):
    """The inner model of Mullinax (2020).

    Three stripes each have an input gate and an output gate. A gate is a linear value function over
    holographic reduced representations of operation, role and action, and never sees a filler. An
    episode stores the roles in random order and queries one. All gates share a reward of 1 when
    exactly one filled stripe is output and it holds the right filler. They learn from that alone,
    by Q-learning with eligibility traces; `episodes=0` leaves them untrained.

    It is told the roles, answers one query at a time and returns the stored vector itself, while
    the other inner models must regenerate whole sentences. Its stripes hold fillers, not addresses.
    """

    built_in: ClassVar = BuiltIn("built in", (ROLES,), "the gates never see a filler")

    def fit(
        self, data: TrainingData, vectors: WordVectors, seed: int, context: Context
    ) -> TrainedInner:
        gates = self.train_gates(data, seed, context, Actor(), sarsa=False)
        return GatedMemory(gates, data.schema, vectors)

    def load(self, folder: Path, schema: Schema, vectors: WordVectors) -> TrainedInner:
        return GatedMemory(Gates.load(folder, self.optimism), schema, vectors)


class GatedMemory(TrainedInner):
    def __init__(self, gates: Gates, schema: Schema, vectors: WordVectors) -> None:
        self.gates, self.schema, self.vectors = gates, schema, vectors

    def recall(self, inputs: Sequence[Input]) -> list[np.ndarray]:
        """Each role asked for is an episode of its own. A failed retrieval gives zeros."""
        markers = self.schema.markers
        sentences = sentence_vectors(self.vectors, inputs, self.schema.max_input_length, markers)
        policies, answers = self.gates.policies(len(inputs), "inner.gates.values"), []
        for given, sentence, policy in zip(inputs, sentences, policies, strict=True):
            request = parse(given, markers)
            words = sentence[[n for n, t in enumerate(given.tokens) if t not in markers]]
            bindings = [
                (role, word) for (role, _), word in zip(request.bindings, words, strict=True)
            ]
            found = [answer(policy, bindings, role) for role in request.asked]
            answers.append(np.stack([0 * words[0] if item is None else item for item in found]))
        return answers

    def save(self, folder: Path) -> None:
        self.gates.save(folder)
