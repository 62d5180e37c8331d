"""The predictor of the Keras models that read one token at a time."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np

from nested_models.models.base import Predictor
from nested_models.models.layout import TokenLayout
from nested_models.models.spares import with_spares
from nested_models.tasks.base import Answer, Input, Schema, TrainingData
from nested_models.training.batches import Batch, Examples
from nested_models.training.context import Context
from nested_models.training.loop import train
from nested_models.training.network import Blueprint, CompiledNetwork
from nested_models.training.recipe import Recipe
from nested_models.vocabulary import PAD


class TokenPredictor(Predictor):
    """A trained `Classifier`, or an `EncoderDecoder` that decodes greedily."""

    def __init__(self, network: CompiledNetwork, layout: TokenLayout) -> None:
        self.network, self.layout = network, layout

    @classmethod
    def of(cls, model: Any, schema: Schema, start: int | Path, separators: int = 1) -> Self:
        """That of `model.network`: untrained from a seed, or as it was saved in a folder."""
        layout = TokenLayout(schema, separators)
        return cls(CompiledNetwork.of(Blueprint(model, layout.sizes), start), layout)

    def train(
        self, data: TrainingData, recipe: Recipe, seed: int, context: Context, stage: str
    ) -> Self:
        examples, evaluation = (self.layout.examples(own) for own in (data.train, data.eval))
        self._train(examples, evaluation, recipe.for_data(data), seed, context, stage)
        return self

    def _train(
        self,
        examples: Examples,
        evaluation: Examples,
        recipe: Recipe,
        seed: int,
        context: Context,
        stage: str,
    ) -> None:
        network = self.network
        if self.layout.schema.images and not network.blueprint.has_users_layers:
            # A twin that has room for only the pictures of training takes less time a step.
            shown = {PAD}.union(examples.arrays["source"].flat, evaluation.arrays["source"].flat)
            sizes = self.layout.sizes._replace(most_shown=len(shown))
            network = CompiledNetwork(network.blueprint._replace(sizes=sizes), network.seed)
        train(network, examples, recipe, seed, context, stage, evaluation)
        if network is not self.network:
            self.network.model.set_weights(network.model.get_weights())

    def predict(self, inputs: Sequence[Input]) -> list[Answer]:
        return self.layout.answers(inputs, self._answer)

    def save(self, folder: Path) -> None:
        self.network.store(folder)

    def keras_models(self) -> dict[str, Any]:
        return {"model": self.network.opened()}

    def parameter_count(self) -> int:
        return self.network.parameter_count()

    def vocabularies(self) -> dict[str, list[str]]:
        return {"model": self.layout.vocabulary.names}

    def word_vectors(self, words: Sequence[str]) -> np.ndarray | None:
        ids = self._ids(words)
        embedding = getattr(self.network.model.encoder, "embedding", None)
        inner = getattr(embedding, "tokens", getattr(embedding, "embedding", embedding))
        table = getattr(inner, "table", None)
        if table is None or table.shape[0] != len(self.layout.vocabulary):
            return None
        return table.numpy()[ids]

    def encoder_tokens(self, given: Input) -> list[str]:
        return self.layout.tokens(given)

    def output_ids(self, given: Input, words: Sequence[str]) -> list[int]:
        return self.layout.output_ids(given, words)

    def _ids(self, words: Sequence[str]) -> list[int]:
        alone = (with_spares(self.layout.schema, Input((word,))) for word in words)
        return self.layout.vocabulary.ids(given.tokens[0] for given in alone)

    def _answer(self, inputs: Sequence[Input]) -> Sequence[Answer]:
        network, examples = self.network, Examples(self.layout.inputs(inputs))
        if classes := self.layout.schema.classes:
            logits = network.map(lambda batch: network.run("call", batch), examples)
            return [classes[number] for number in logits.argmax(axis=-1)]
        return self.layout.vocabulary.read(network.map(self._decode, examples))

    def _decode(self, batch: Batch) -> np.ndarray:
        memory = batch if self.network.has_own_call else self.network.run("encode", batch)
        unsayable = self.layout.unsayable(batch["source"])
        return self.network.greedy(memory, len(unsayable), self.layout.steps, unsayable)
