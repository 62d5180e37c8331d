"""Trains and runs Kriete's systems. Each role that a sentence asks for is an episode of its own."""

from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from typing import Any, Self

import numpy as np

from nested_models import hooks
from nested_models.models.base import Predictor
from nested_models.models.memories import Kriete
from nested_models.models.spares import restored, spares, with_spares
from nested_models.tasks.base import Answer, Input, Schema, TrainingData
from nested_models.tasks.forms import Request, parse
from nested_models.training.batches import Batch, Examples, padded, subseed
from nested_models.training.context import Context
from nested_models.training.loop import train
from nested_models.training.network import Blueprint, CompiledNetwork
from nested_models.training.recipe import Recipe
from nested_models.vocabulary import PAD


class EpisodePredictor(Predictor):
    def __init__(self, model: Kriete, schema: Schema, start: int | Path) -> None:
        self.schema, self.stripes = schema, max(model.stripes, schema.roles)
        self.words = (*schema.symbols, *spares(schema))
        self.network = CompiledNetwork.of(Blueprint(model, (schema.roles, len(self.words))), start)
        self._number = {word: number for number, word in enumerate(self.words, start=1)}

    def train(self, data: TrainingData, recipe: Recipe, seed: int, context: Context) -> Self:
        schema = self.schema
        episodes = self._episodes([parse(example.input, schema.markers) for example in data.train])
        words = [self._number[word] for example in data.train for word in example.target]
        episodes["target"] = np.array(words, np.int32)

        def reshuffled(epoch: int) -> Examples:
            """Each episode stores its pairs in a new order, and its fillers land anew."""
            rng = np.random.default_rng([subseed(seed, "episodes"), epoch])
            chosen = np.resize(rng.permutation(len(words)), recipe.epoch_size or len(words))
            arrays = {name: array[chosen] for name, array in episodes.items()}
            order = rng.random(arrays["roles"].shape).argsort(axis=1)
            for name in ("roles", "fillers"):
                arrays[name] = np.take_along_axis(arrays[name], order, axis=1)
            return Examples(self._landed(arrays, rng.random((len(chosen), self.stripes))))

        train(self.network, reshuffled, recipe, seed, context, "training")
        return self

    def keras_models(self) -> dict[str, Any]:
        return {"model": self.network.opened()}

    def parameter_count(self) -> int:
        """Gates that learn by local rules count too, though Keras calls them not trainable."""
        return int(self.network.model.count_params())

    def vocabularies(self) -> dict[str, list[str]]:
        return {"model": ["<pad>", *self.words]}

    def save(self, folder: Path) -> None:
        self.network.store(folder)

    def predict(self, inputs: Sequence[Input]) -> list[Answer]:
        self.schema.check_shape(inputs)
        if not inputs:
            return []
        requests = [parse(with_spares(self.schema, given), self.schema.markers) for given in inputs]
        counts = [len(request.asked) for request in requests]
        if hooks.active():  # Every input gets as many episodes.
            requests = [
                r._replace(asked=np.resize(r.asked, max(counts)).tolist()) for r in requests
            ]
        episodes = self._episodes(requests)
        # Where fillers land is random, but follows from the sentence, so an answer is repeatable.
        lots = [np.random.default_rng(row).random(self.stripes) for row in episodes["fillers"]]
        examples = Examples(self._landed(episodes, np.array(lots)))
        with hooks.grouped(len(inputs)):
            logits = self.network.map(lambda batch: self.network.run("call", batch), examples)
        words = (self.words[number] for number in logits.argmax(axis=-1))
        return [
            restored(self.schema, given, tuple(islice(words, len(request.asked)))[:count])
            for given, request, count in zip(inputs, requests, counts, strict=True)
        ]

    def _episodes(self, requests: Sequence[Request]) -> Batch:
        stored = [request.bindings for request in requests for _ in request.asked]
        roles = [[role + 1 for role, _ in bindings] for bindings in stored]
        fillers = [[self._number[word] for _, word in bindings] for bindings in stored]
        return {
            "roles": padded(roles, self.schema.roles),
            "fillers": padded(fillers, self.schema.roles),
            "query": np.array([role + 1 for r in requests for role in r.asked], np.int32),
        }

    def _landed(self, episodes: Batch, lots: np.ndarray) -> Batch:
        """Each filler takes the free stripe with the lowest lot."""
        landing = 1 + lots.argsort(axis=1)[:, : self.schema.roles].astype(np.int32)
        return episodes | {"landing": np.where(episodes["roles"] != PAD, landing, PAD)}
