"""The episodes in which gates learn, for OL/IND and for Jovanovich's model."""

from collections.abc import Sequence

import numpy as np
from pydantic import Field

from nested_models.models.base import require_roles
from nested_models.models.memories.gates import RETRIEVE, STORE, GateLearner, Gates, Stripes, answer
from nested_models.settings import Settings
from nested_models.tasks.base import Schema, TrainingData
from nested_models.tasks.role_filler.forms import Request, parse
from nested_models.training.batches import subseed
from nested_models.training.context import Context

_CHECK_EVERY = 100

Episode = tuple[Request, Sequence[str]]
"""A training sentence, and the fillers that it asks for."""


class Actor:
    """Answers with what the stripes put out. This one passes it on as it is."""

    def name(self, output: str | None) -> str | None:
        return output

    def learn(self, output: str | None, wanted: str) -> None: ...


class Gating(Settings):
    """The settings of stripes whose gates learn from reward."""

    stripes: int = Field(3, ge=1, le=64)
    hrr_length: int = Field(1_024, ge=2, le=65_536)
    episodes: int = Field(100_000, ge=0, le=100_000_000)
    """The most to train for; 0 leaves the gates untrained."""
    step_size: float = Field(0.1, gt=0, le=1)
    exploration: float = Field(0.025, ge=0, le=1)
    """The probability that a gate acts at random."""
    trace_decay: float = Field(0.9, ge=0, le=1)
    optimism: float = 1.0
    """The fixed bias of every value."""

    def check(self, schema: Schema) -> None:
        require_roles(schema, self.stripes)

    def train_gates(
        self, data: TrainingData, seed: int, context: Context, actor: Actor, sarsa: bool
    ) -> Gates:
        """Train until the greedy policy is right on all the training sentences."""
        rng = np.random.default_rng(subseed(seed, "gates"))
        schema = data.schema
        gates = Gates.untrained(rng, 2 * self.stripes, schema.roles, self.hrr_length, self.optimism)
        learner = GateLearner(gates, rng, self.step_size, self.exploration, self.trace_decay, sarsa)
        sentences = [
            (parse(example.input, schema.markers), example.target) for example in data.train
        ]

        episodes = 0
        while not (solved := _solves(gates, actor, sentences)) and episodes < self.episodes:
            chosen = rng.integers(len(sentences), size=min(_CHECK_EVERY, self.episodes - episodes))
            rewards = [self._episode(learner, actor, sentences[sentence]) for sentence in chosen]
            episodes += len(rewards)
            context.log("gates", episodes, {"reward": float(np.mean(rewards))})
            context.progress("gates", episodes / self.episodes)
        context.facts |= {"episodes": episodes, "gates_converged": int(solved)}
        return gates

    def _episode(self, learner: GateLearner, actor: Actor, sentence: Episode) -> float:
        """Store the roles in random order and query one. The gates learn only from the reward."""
        request, target = sentence
        stripes: Stripes[str] = Stripes(self.stripes)
        for slot in learner.rng.permutation(len(request.bindings)):
            role, filler = request.bindings[slot]
            stripes.store(filler, learner.act(STORE, role))
        query = int(learner.rng.integers(len(request.asked)))
        output = stripes.retrieve(learner.act(RETRIEVE, request.asked[query]))
        reward = float(actor.name(output) == target[query])
        learner.reward(reward)
        actor.learn(output, target[query])
        return reward


def _solves(gates: Gates, actor: Actor, sentences: Sequence[Episode]) -> bool:
    """Storing in both directions shows every case in which one role overwrites another."""
    policy = gates.policy()
    return all(
        actor.name(answer(policy, request.bindings[::direction], role)) == filler
        for request, target in sentences
        for role, filler in zip(request.asked, target, strict=True)
        for direction in (1, -1)
    )
