"""A baseline's encoder with the head that a task calls for, and its training."""

from pathlib import Path

from keras import ops

from nested_models.layers.linear import Dense, Tensor
from nested_models.layers.transformer import Memory
from nested_models.models.baselines.model import Baseline, Sizes
from nested_models.models.tokens import TokenLayout, TokenPredictor
from nested_models.tasks.base import Schema, TrainingData
from nested_models.training.batches import Batch, subseed
from nested_models.training.context import Context
from nested_models.training.decoding import EncoderDecoder
from nested_models.training.loop import train
from nested_models.training.network import Classifier, Network


class PooledClassifier(Classifier):
    def __init__(self, model: Baseline, sizes: Sizes) -> None:
        super().__init__()
        self.is_custom = model.is_custom
        self.encoder = model.encoder(sizes)
        self.logits = Dense(model.width, sizes.classes)

    def call(self, batch: Batch, training: bool = False) -> Tensor:
        return self.logits(pooled(self.encoder(batch["source"], training=training)))


class SequenceToSequence(EncoderDecoder):
    def __init__(self, model: Baseline, sizes: Sizes) -> None:
        super().__init__()
        self.is_custom = model.is_custom
        self.encoder, self.decoder = model.encoder(sizes), model.decoder(sizes)


def pooled(memory: Memory) -> Tensor:
    """The mean of the vectors that are not padding: [batch, width]."""
    weights = ops.cast(memory.present, memory.vectors.dtype)[..., None]
    return ops.sum(memory.vectors * weights, axis=1) / ops.maximum(ops.sum(weights, axis=1), 1.0)


def fit(model: Baseline, data: TrainingData, seed: int, context: Context) -> TokenPredictor:
    layout = TokenLayout(data.schema)
    cls, sizes = _design(layout)
    network = cls.create(subseed(seed, "weights"), model, sizes)
    train(
        network,
        layout.examples(data.train),
        model.recipe(sizes),
        seed=seed,
        context=context,
        stage="training",
        evaluation=layout.examples(data.eval) if data.eval else None,
    )
    return TokenPredictor(network, layout)


def load(model: Baseline, folder: Path, schema: Schema) -> TokenPredictor:
    layout = TokenLayout(schema)
    cls, sizes = _design(layout)
    return TokenPredictor(cls.restore(folder, model, sizes), layout)


def _design(layout: TokenLayout) -> tuple[type[Network], Sizes]:
    classes, markers = len(layout.schema.classes), len(layout.schema.markers)
    sizes = Sizes(len(layout.vocabulary), layout.length, layout.steps, classes, markers)
    return PooledClassifier if sizes.classes else SequenceToSequence, sizes
