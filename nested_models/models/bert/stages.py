"""The two stages of training: language modelling on the training inputs, then fine-tuning."""

from collections.abc import Hashable
from pathlib import Path

import numpy as np

from nested_models.models.bert.masking import masked
from nested_models.models.bert.model import Bert
from nested_models.models.bert.networks import (
    BertClassifier,
    BertEncoderDecoder,
    LanguageModel,
    Plan,
)
from nested_models.models.tokens import TokenLayout, TokenPredictor
from nested_models.tasks.base import Schema, TrainingData
from nested_models.training.batches import RESERVED, Examples, subseed
from nested_models.training.context import Context
from nested_models.training.loop import train
from nested_models.training.network import Network


def fit(model: Bert, data: TrainingData, seed: int, context: Context) -> TokenPredictor:
    layout = TokenLayout(data.schema, model.architecture.separators)
    language_model = pretrain(model, data, layout, seed, context)
    cls, arguments = _fine_tuned(model, layout)
    network = cls.create(subseed(seed, "fine-tuning"), *arguments)
    network.start_from(language_model)
    train(
        network,
        layout.examples(data.train),
        model.recipe(data, model.epochs),
        seed=seed,
        context=context,
        stage="fine_tuning",
        evaluation=layout.examples(data.eval) if data.eval else None,
    )
    return TokenPredictor(network, layout)


def load(model: Bert, folder: Path, schema: Schema) -> TokenPredictor:
    layout = TokenLayout(schema, model.architecture.separators)
    cls, arguments = _fine_tuned(model, layout)
    return TokenPredictor(cls.restore(folder, *arguments), layout)


def pretrain(
    model: Bert, data: TrainingData, layout: TokenLayout, seed: int, context: Context
) -> LanguageModel:
    """A masked language model of the training inputs, at its best epoch on the eval inputs."""
    inputs = layout.inputs([example.input for example in data.train])
    held_out = layout.inputs([example.input for example in data.eval])
    targets = {token for e in data.train if not data.schema.classes for token in e.target}
    ids = np.union1d(inputs["source"], np.array(layout.vocabulary.ids(targets), np.int32))
    trained_ids = ids[ids >= RESERVED]

    def rng(purpose: str) -> np.random.Generator:
        return np.random.default_rng(subseed(seed, f"masks {purpose}"))

    def examples(epoch: int) -> Examples:
        draw = epoch if model.architecture.redraws_masks else 0
        return masked(inputs, trained_ids, rng(str(draw)))

    network = LanguageModel.create(subseed(seed, "language model"), _plan(model, layout))
    train(
        network,
        examples,
        model.recipe(data, model.resolved.pretrain_epochs),
        seed=seed,
        context=context,
        stage="language_model",
        evaluation=masked(held_out, trained_ids, rng("eval")) if data.eval else None,
    )
    return network


def _plan(model: Bert, layout: TokenLayout) -> Plan:
    longest = max(layout.length, layout.steps)
    return Plan(model.architecture, model.resolved, len(layout.vocabulary), longest)


def _fine_tuned(model: Bert, layout: TokenLayout) -> tuple[type[Network], tuple[Hashable, ...]]:
    if classes := layout.schema.classes:
        return BertClassifier, (_plan(model, layout), len(classes))
    return BertEncoderDecoder, (_plan(model, layout),)
