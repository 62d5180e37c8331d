"""The model of Jovanovich (2017): gates learned by SARSA(λ), and an actor that names the word."""

import json
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Self

import numpy as np
from pydantic import Field, PositiveFloat

from nested_models.models.base import ROLES, BuiltIn, Model, Predictor, unseen_outputs
from nested_models.models.footprint import Footprint, Load
from nested_models.models.memories.gates import Actor, Gates, Gating, answer, unitary_hrrs
from nested_models.models.spares import restored, spares, with_spares
from nested_models.tasks.base import Answer, Input, Schema, Tokens, TrainingData
from nested_models.tasks.forms import parse
from nested_models.training.batches import subseed
from nested_models.training.context import Context

_ACTOR = "actor.json"


class Jovanovich(Gating, Model):
    """Gated stripes of random filler vectors, and an actor with one output unit a word."""

    uses_keras = False

    actor_rate: PositiveFloat = 0.5
    pretraining: int = Field(0, ge=0, le=100_000)
    """How often the actor first repeats every listed word, the withheld ones too."""

    @property
    def built_in(self) -> BuiltIn:
        told = (ROLES, "every word, withheld ones too") if self.pretraining else (ROLES,)
        return BuiltIn("partly built in", told, "the gates see no word, and the actor learns each")

    @property
    def summary(self) -> str:
        actor = "a pretrained actor" if self.pretraining else "an actor"
        return f"Gated stripes of random vectors, and {actor} with one output unit a word."

    def caveats(self, data: TrainingData) -> list[str]:
        if not (unseen := unseen_outputs(data)) or not self.pretraining:
            return unseen
        return ["the actor was pretrained on every word, so the withheld ones are not new to it"]

    def footprint(self, load: Load) -> Footprint:
        """Two tables with a row for each word, which are saved as JSON: 40 bytes an entry."""
        entries = 2 * load.tokens * self.hrr_length
        return Footprint(entries, 5 * entries)

    def fit(self, data: TrainingData, seed: int, context: Context) -> Predictor:
        rng, words = np.random.default_rng(subseed(seed, "actor")), _words(data.schema)
        fillers = unitary_hrrs(rng, len(words), self.hrr_length)
        weights = np.zeros((len(words), self.hrr_length + 1))
        actor = OneHotActor(words, fillers, weights, self.actor_rate)
        for _ in range(self.pretraining):
            for number in rng.permutation(len(data.schema.symbols)):
                actor.learn(words[number], words[number])
        gates = self.train_gates(data, seed, context, actor, sarsa=True)
        return _Trained(gates, actor, data.schema)

    def load(self, folder: Path, schema: Schema) -> Predictor:
        actor = OneHotActor.load(folder, _words(schema), self.actor_rate)
        return _Trained(Gates.load(folder, self.optimism), actor, schema)


def _words(schema: Schema) -> Tokens:
    return (*schema.symbols, *spares(schema))


class OneHotActor(Actor):
    """`softmax(W x + b)` over the words, where `x` is the HRR put out. It learns by the delta rule.

    A stripe holds a word as a stand-in for that word's HRR, which only the actor looks into.
    """

    def __init__(self, words: Tokens, fillers: np.ndarray, weights: np.ndarray, rate: float):
        self.words, self.fillers, self.weights, self.rate = words, fillers, weights, rate
        self._number = {word: number for number, word in enumerate(words)}

    @classmethod
    def load(cls, folder: Path, words: Tokens, rate: float) -> Self:
        saved = json.loads((folder / _ACTOR).read_text(encoding="utf-8"))
        return cls(words, np.array(saved["fillers"]), np.array(saved["weights"]), rate)

    def save(self, folder: Path) -> None:
        arrays = {"fillers": self.fillers.tolist(), "weights": self.weights.tolist()}
        (folder / _ACTOR).write_text(json.dumps(arrays), encoding="utf-8")

    def name(self, output: str | None) -> str | None:
        return output and self.words[(self.weights @ self._input(output)).argmax()]

    def learn(self, output: str | None, wanted: str) -> None:
        if output is not None:
            logits = self.weights @ (given := self._input(output))
            odds = np.exp(logits - logits.max())
            errors = -odds / odds.sum()
            errors[self._number[wanted]] += 1
            self.weights += self.rate * np.outer(errors, given)

    def _input(self, word: str) -> np.ndarray:
        """The bias's input is small, so that frequent words do not drown the rest."""
        return np.append(self.fillers[self._number[word]], 0.25)


class _Trained(Predictor):
    def __init__(self, gates: Gates, actor: OneHotActor, schema: Schema) -> None:
        self.gates, self.actor, self.schema = gates, actor, schema

    def predict(self, inputs: Sequence[Input]) -> list[Answer]:
        """Each role asked for is an episode of its own. A failed retrieval gives an empty word."""
        self.schema.check_shape(inputs)
        requests = [parse(with_spares(self.schema, given), self.schema.markers) for given in inputs]
        policies = self.gates.policies(len(inputs), "gates.values")
        answers = (
            tuple(self.actor.name(answer(policy, bindings, role)) or "" for role in asked)
            for (bindings, asked), policy in zip(requests, policies, strict=True)
        )
        return list(map(partial(restored, self.schema), inputs, answers))

    def parameter_count(self) -> int:
        return self.gates.weights.size + self.actor.weights.size

    def save(self, folder: Path) -> None:
        self.gates.save(folder)
        self.actor.save(folder)
