"""The inner model of OL/IND: stripes that hold word vectors, behind learned gates.

It is told the roles, answers one query at a time and returns the stored vector itself, while the
other inner models must regenerate whole sentences. Its stripes hold fillers, not addresses.
"""

import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from pydantic import Field

from nested_models.errors import InputError
from nested_models.models.nested.gates import RETRIEVE, STORE, Gates, QLearner, Stripes, answer
from nested_models.models.nested.inner import Inner, TrainedInner, WordVectors
from nested_models.tasks.base import Input, Schema, TrainingData
from nested_models.tasks.role_filler.forms import Request, parse
from nested_models.training.batches import subseed
from nested_models.training.context import Context

_GATES = "gates.json"
_CHECK_EVERY = 100

Lesson = tuple[Request, Sequence[str]]
"""A training sentence, and the fillers that it asks for."""


class Indirection(Inner):
    stripes: int = Field(3, ge=1, le=64)
    hrr_length: int = Field(1_024, ge=2, le=65_536)
    episodes: int = Field(100_000, ge=0, le=100_000_000)
    """The most to train for; 0 leaves the gates untrained."""
    step_size: float = Field(0.1, gt=0, le=1)
    exploration: float = Field(0.025, ge=0, le=1)
    """The chance that a gate acts at random."""
    trace_decay: float = Field(0.9, ge=0, le=1)
    optimism: float = 1.0
    """The fixed bias of every value."""

    def check(self, schema: Schema) -> None:
        if not schema.roles:
            raise InputError("indirection stores and queries roles, and this task has none")
        if schema.roles > self.stripes:
            raise InputError(f"{schema.roles} roles need as many stripes; raise model.stripes")

    def fit(
        self, data: TrainingData, vectors: WordVectors, seed: int, context: Context
    ) -> TrainedInner:
        """Train until the greedy policy is right on all the training sentences."""
        rng = np.random.default_rng(subseed(seed, "gates"))
        schema = data.schema
        gates = Gates.untrained(rng, 2 * self.stripes, schema.roles, self.hrr_length, self.optimism)
        learner = QLearner(gates, rng, self.step_size, self.exploration, self.trace_decay)
        lessons = [(parse(example.input, schema.markers), example.target) for example in data.train]

        episodes = 0
        while not (solved := _solves(gates, lessons)) and episodes < self.episodes:
            chosen = rng.integers(len(lessons), size=min(_CHECK_EVERY, self.episodes - episodes))
            rewards = [self._episode(learner, lessons[lesson], rng) for lesson in chosen]
            episodes += len(rewards)
            context.log("gates", episodes, {"reward": float(np.mean(rewards))})
            context.progress("gates", episodes / self.episodes)
        context.facts |= {"episodes": episodes, "gates_converged": int(solved)}
        return GatedMemory(gates, schema, vectors)

    def load(self, folder: Path, schema: Schema, vectors: WordVectors) -> TrainedInner:
        saved = json.loads((folder / _GATES).read_text(encoding="utf-8"))
        gates = Gates(np.array(saved["features"]), np.array(saved["weights"]), self.optimism)
        return GatedMemory(gates, schema, vectors)

    def _episode(self, learner: QLearner, lesson: Lesson, rng: np.random.Generator) -> float:
        """Store the roles in random order and query one. The gates learn only from the reward."""
        request, target = lesson
        stripes: Stripes[str] = Stripes(self.stripes)
        for place in rng.permutation(len(request.bindings)):
            role, filler = request.bindings[place]
            stripes.store(filler, learner.act(STORE, role))
        query = int(rng.integers(len(request.asked)))
        output = stripes.retrieve(learner.act(RETRIEVE, request.asked[query]))
        reward = float(output == target[query])
        learner.reward(reward)
        return reward


def _solves(gates: Gates, lessons: Sequence[Lesson]) -> bool:
    """Storing in both directions shows every case in which one role overwrites another."""
    policy = gates.policy()
    return all(
        answer(policy, request.bindings[::direction], role) == filler
        for request, target in lessons
        for role, filler in zip(request.asked, target, strict=True)
        for direction in (1, -1)
    )


class GatedMemory(TrainedInner):
    def __init__(self, gates: Gates, schema: Schema, vectors: WordVectors) -> None:
        self.gates, self.schema, self.vectors = gates, schema, vectors

    def recall(self, inputs: Sequence[Input]) -> list[np.ndarray]:
        """Each role asked for is an episode of its own. A failed retrieval gives zeros."""
        requests = [parse(given, self.schema.markers) for given in inputs]
        words = sorted({word for request in requests for _, word in request.bindings})
        table = self.vectors.of(words)
        vector, nothing = dict(zip(words, table, strict=True)), np.zeros_like(table[0])
        policy, answers = self.gates.policy(), []
        for request in requests:
            bindings = [(role, vector[word]) for role, word in request.bindings]
            found = [answer(policy, bindings, role) for role in request.asked]
            answers.append(np.stack([nothing if item is None else item for item in found]))
        return answers

    def save(self, folder: Path) -> None:
        arrays = {"features": self.gates.features.tolist(), "weights": self.gates.weights.tolist()}
        (folder / _GATES).write_text(json.dumps(arrays), encoding="utf-8")
