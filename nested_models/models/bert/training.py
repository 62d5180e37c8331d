"""Masked language modelling on the training inputs, and the fine-tuning that starts from it."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import keras
import numpy as np

from nested_models.errors import InputError
from nested_models.hooks import sublayers
from nested_models.models.base import Predictor
from nested_models.models.bert import Bert, TeacherForcedBert
from nested_models.models.tokens import TokenPredictor
from nested_models.tasks.base import Example, Schema, TrainingData
from nested_models.training.batches import Batch, Examples, subseed
from nested_models.training.context import Context
from nested_models.training.loop import train
from nested_models.training.network import CompiledNetwork
from nested_models.vocabulary import MASK, PAD, RESERVED


def predictor_of(model: Bert, schema: Schema, start: int | Path) -> TokenPredictor:
    return TokenPredictor.of(model, schema, start, model.architecture.separators)


def pretrained(model: Bert, data: TrainingData, seed: int, context: Context) -> TokenPredictor:
    """A predictor that has the weights of the language model, and is not yet fine-tuned."""
    predictor = predictor_of(model, data.schema, subseed(seed, "fine-tuning"))
    start_from(pretrain(model, predictor, data, seed, context), predictor.network.model)
    return predictor


def masked(inputs: Batch, trained_ids: np.ndarray, rng: np.random.Generator) -> Examples:
    """15% of the ordinary tokens are to be predicted.

    Of those, 80% are hidden, 10% stay, and 10% are replaced by one of `trained_ids`, so that
    no withheld token is ever shown.
    """
    ids = inputs["source"]
    chosen = (ids >= RESERVED) & (rng.random(ids.shape) < 0.15)
    fate = rng.random(ids.shape)
    others = trained_ids[rng.integers(len(trained_ids), size=ids.shape)]
    source = np.select([chosen & (fate < 0.8), chosen & (fate < 0.9)], [MASK, others], ids)
    return Examples(
        inputs | {"source": source.astype(np.int32), "target": np.where(chosen, ids, PAD)}
    )


def pretrain(
    model: Bert, like: TokenPredictor, data: TrainingData, seed: int, context: Context
) -> keras.Model:
    """The language model at its best epoch on the eval inputs."""
    inputs, held_out = (
        like.layout.inputs([e.input for e in own]) for own in (data.train, data.eval)
    )
    targets = {token for e in data.train if not data.schema.classes for token in e.target}
    ids = np.union1d(inputs["source"], np.array(like.layout.vocabulary.ids(targets), np.int32))

    def draw(batch: Batch, purpose: object) -> Examples:
        rng = np.random.default_rng(subseed(seed, f"masks {purpose}"))
        return masked(batch, ids[ids >= RESERVED], rng)

    def examples(epoch: int) -> Examples:
        return draw(inputs, epoch if model.architecture.redraws_masks else 0)

    blueprint = like.network.blueprint._replace(method="language_model")
    network = CompiledNetwork(blueprint, subseed(seed, "language model"))
    recipe = model.recipe(data, model.resolved.pretrain_epochs)
    train(network, examples, recipe, seed, context, "language_model", draw(held_out, "eval"))
    return network.model


def start_from(language_model: keras.Model, network: keras.Model) -> None:
    """An encoder and a decoder both begin as its copies. Only cross-attention is new."""
    network.encoder.set_weights(language_model.encoder.get_weights())
    if decoder := getattr(network, "decoder", None):
        decoder.head.set_weights(language_model.head.get_weights())
        for name, part in sublayers(language_model.encoder).items():
            own, is_block = sublayers(decoder)[name], name.startswith("blocks.")
            for inner, source in sublayers(part).items() if is_block else [("", part)]:
                getattr(own, inner, own).set_weights(source.get_weights())


def teacher_forced_fit(
    model: TeacherForcedBert, data: TrainingData, seed: int, context: Context
) -> Predictor:
    others = zip(data.eval, [*data.eval[1:], *data.eval[:1]], strict=True)
    if not (wrong := [e._replace(input=o.input) for e, o in others if e.target != o.target]):
        raise InputError("it needs an eval set with different targets; raise task.eval_size")
    predictor = pretrained(model, data, seed, context)

    def arrays(examples: Sequence[Example]) -> Examples:
        own = dict(predictor.layout.examples(examples).arrays)
        return Examples(own if model.shift else own | {"prefix": own["target"]})

    network, evaluation = predictor.network, arrays(data.eval)
    recipe = model.recipe(data, model.epochs)
    train(network, arrays(data.train), recipe, seed, context, "fine_tuning", evaluation)
    context.eval_scores["teacher_forced_accuracy"] = _accuracy(network, evaluation)
    context.eval_scores["wrong_source_accuracy"] = _accuracy(network, arrays(wrong))
    return predictor


def _accuracy(network: Any, examples: Examples) -> float:
    """The share of targets in which every token is the likeliest, given the decoder's input."""
    chosen = network.map(lambda batch: np.argmax(network.run("call", batch), axis=-1), examples)
    target = examples.arrays["target"]
    return float(((chosen == target) | (target == PAD)).all(axis=1).mean())
