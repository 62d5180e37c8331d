"""Trains and runs a relational network."""

import json
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from nested_models.errors import InputError
from nested_models.models.any_length import AnyLengthPredictor, trimmed
from nested_models.models.relational import Architecture, LearnedRelational
from nested_models.models.relational.network import PointerNetwork
from nested_models.tasks.base import Answer, TrainingData
from nested_models.training.batches import Batch, Examples, subseed
from nested_models.training.context import Context
from nested_models.training.loop import train
from nested_models.training.network import CompiledNetwork
from nested_models.training.recipe import Recipe
from nested_models.vocabulary import PAD, RESERVED, START, STOP

_MOST_VALUES = 2**29
"""Of pairs, over all the layers, in a training step. With their gradients, about 8 GB."""
_OPENINGS = (1.0, 0.2, 0.0)
"""The share of the penalty and the noise in an attempt's first cycle. All of it favours a rule that
needs no identity, but can hold at 0 those that are of use only together."""


class RelationalPredictor(AnyLengthPredictor):
    """It names a class, or follows its pointer."""

    def train(
        self, data: TrainingData, recipe: Any, seed: int, context: Context, stage: str
    ) -> Self:
        """It keeps the last weights, and makes no use of an evaluation set."""
        train_until_fitted(self.network, self.examples(data, recipe), recipe, seed, context, stage)
        return self

    def examples(self, data: TrainingData, recipe: Any) -> Examples:
        return for_training(self.layout.examples(data.train), recipe)

    @property
    def _has_no_table(self) -> bool:
        model = self.network.model
        return model.encoder.identities is None and not hasattr(model, "decoder")

    def word_vectors(self, words: Sequence[str]) -> np.ndarray | None:
        """The learned identities, which are 0 for variables."""
        ids = self._ids(words)
        if (identities := self.network.model.encoder.identities) is None:
            return None
        table = identities.kept.numpy()[:, None] * identities.tokens.table.numpy()
        return table[ids]

    def _answer_batch(self, batch: Batch) -> Sequence[Answer]:
        classes, vocabulary = self.layout.schema.classes, self.layout.vocabulary
        if not classes and not isinstance(self.network.model, PointerNetwork):
            return vocabulary.read(self._decode(batch))
        outputs, source = np.asarray(self.network.run("call", batch)), batch["source"]
        if classes:
            return [classes[number] for number in outputs.argmax(axis=-1)]
        paths = follow(outputs, source, self.layout.steps)
        return [
            tuple(vocabulary.names[number] for number in ids[path])
            for ids, path in zip(source, paths, strict=True)
        ]


def train_cycle(
    network: CompiledNetwork,
    examples: Examples,
    recipe: Recipe,
    seed: int,
    context: Context,
    stage: str,
) -> float:
    """Raise the learning rate and lower it, once. It returns the mean loss of the last epoch."""
    train(network, examples, recipe, seed, context, stage)
    return context.history[-1][-1] if recipe.epochs else 0.0


def train_until_fitted(
    network: CompiledNetwork,
    examples: Examples,
    settings: Architecture,
    seed: int,
    context: Context,
    stage: str,
) -> None:
    """Each cycle is twice as long as the last, as in Loshchilov and Hutter (2017)."""
    for cycle in range(settings.cycles):
        name = f"{stage}_{cycle + 1}" if cycle else stage
        longer = Recipe.of(settings, epochs=settings.epochs << cycle)
        if train_cycle(network, examples, longer, seed, context, name) < settings.tolerance:
            break


def for_training(examples: Examples, settings: Architecture) -> Examples:
    """The examples trimmed, unless their batches would be too large."""
    examples = trimmed(examples)
    rows, length = min(settings.batch_size, len(examples)), examples.arrays["source"].shape[1]
    if (most := max(_MOST_VALUES // (length**2 * settings.width * settings.layers), 1)) < rows:
        raise InputError(
            f"a relational model compares every two positions, and batches of {rows} inputs of "
            f"{length:,} positions would take too much memory; set model.batch_size={most} or lower"
        )
    return examples


def follow(transitions: np.ndarray, source: np.ndarray, steps: int) -> list[list[int]]:
    """For each row of `source`, positions that hold its answer, which ends before the first stop.

    `transitions` is [batch, states, states], as `TransitionPointer` gives them. Each step emits the
    token whose states are likeliest together, and keeps the belief over those states. Ties go to
    the earlier position and not to the lower id, so that renaming changes nothing.
    """
    rows, length = source.shape
    same = (source[:, :, None] == source[:, None]).astype(np.float32)
    can_emit, row = (source != PAD) & (source != START), np.arange(rows)
    belief = np.zeros((rows, transitions.shape[1] // length, length), np.float32)
    belief[:, 0, 0] = 1
    answers: list[list[int]] = [[] for _ in row]
    is_running = can_emit.any(axis=1)
    for _ in range(steps):
        belief = (belief.reshape(rows, 1, -1) @ transitions).reshape(belief.shape)
        totals = (same @ belief.sum(axis=1)[..., None])[..., 0]
        chosen = np.where(can_emit, totals, -1).argmax(axis=1)
        belief *= same[row, chosen][:, None]
        belief /= np.maximum(belief.sum(axis=(1, 2), keepdims=True), 1e-30)
        is_running &= source[row, chosen] != STOP
        if not is_running.any():
            break
        for number in np.flatnonzero(is_running):
            answers[number].append(int(chosen[number]))
    return answers


class _Attempt(NamedTuple):
    objective: float
    """The mean over its last epoch of the training loss, with the penalty."""
    stage: str
    norms: np.ndarray
    """Of the identities, by id."""
    predictor: RelationalPredictor


def search(
    model: LearnedRelational, data: TrainingData, seed: int, context: Context
) -> RelationalPredictor:
    """The attempt of the lowest training objective, without the identities that it left short."""
    best = min(_attempts(model, data, seed, context), key=lambda attempt: attempt.objective)
    identities = best.predictor.network.model.encoder.identities
    identities.kept.assign(identities.kept.numpy() * (best.norms >= model.threshold))
    identities.pressure.assign(0.0)

    norms = [round(float(norm), 4) for norm in best.norms[RESERVED:][: len(data.schema.tokens)]]
    context.facts["search_kept"] = best.stage
    context.facts["identity_threshold"] = model.threshold
    context.facts["identities"] = json.dumps(dict(zip(data.schema.tokens, norms, strict=True)))
    return best.predictor


def _attempts(
    model: LearnedRelational, data: TrainingData, seed: int, context: Context
) -> Iterator[_Attempt]:
    """Rounds of every opening, each twice as long as the last, until the best attempt fits."""
    made: list[_Attempt] = []
    for doublings in range(model.cycles):
        recipe = Recipe.of(model, epochs=model.epochs << doublings)
        for opening in _OPENINGS:
            stage = f"search_{len(made) + 1}"
            predictor = RelationalPredictor.of(model, data.schema, subseed(seed, stage))
            network, examples = predictor.network, predictor.examples(data, model)
            identities = network.model.encoder.identities
            for name, pressure in ((f"{stage}_opening", opening), (stage, 1.0)):
                identities.pressure.assign(pressure)
                objective = train_cycle(network, examples, recipe, seed, context, name)
            norms = np.linalg.norm(identities.tokens.table.numpy(), axis=-1)
            made.append(_Attempt(objective, stage, norms, predictor))
            yield made[-1]
            if objective < model.penalty * model.noise:  # No useful identity is so cheap.
                return
        best = min(made, key=lambda attempt: attempt.objective)
        if best.objective - model.penalty * best.norms.sum() < 2 * model.penalty:
            return
