"""Masked language modelling on the training inputs, from which fine-tuning starts."""

import keras
import numpy as np

from nested_models.hooks import sublayers
from nested_models.models.tokens import TokenPredictor
from nested_models.tasks.base import TrainingData
from nested_models.training.batches import Batch, Examples, subseed
from nested_models.training.context import Context
from nested_models.training.loop import train
from nested_models.training.network import CompiledNetwork
from nested_models.training.recipe import Recipe
from nested_models.vocabulary import MASK, PAD, RESERVED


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
    like: TokenPredictor,
    data: TrainingData,
    recipe: Recipe,
    redraws_masks: bool,
    seed: int,
    context: Context,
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
        return draw(inputs, epoch if redraws_masks else 0)

    blueprint = like.network.blueprint._replace(method="language_model")
    network = CompiledNetwork(blueprint, subseed(seed, "language model"))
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
