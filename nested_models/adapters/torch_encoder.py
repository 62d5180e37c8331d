"""The settings of a user's PyTorch encoder."""

from pathlib import Path
from typing import Any

from nested_models.errors import require_torch_extra
from nested_models.models.base import LazyModules, Predictor
from nested_models.models.baselines import UsersEncoder, readout_phrase
from nested_models.tasks.base import Schema, TrainingData
from nested_models.training.batches import subseed
from nested_models.training.context import Context
from nested_models.vocabulary import Sizes

_lazy = LazyModules("nested_models.adapters.pytorch")


class TorchEncoder(UsersEncoder):
    """Your own PyTorch encoder, under a linear classifier, a pointer or a Transformer decoder."""

    uses_keras = False

    def check(self, schema: Schema) -> None:
        require_torch_extra("torch", "safetensors")

    def network(self, sizes: Sizes) -> Any:
        """The decoder is made first, since a stored encoder's random constants were drawn so."""
        decoder = None
        if not sizes.classes:
            shape = self.width, self.layers, self.heads, self.feed_forward, self.dropout
            decoder = _lazy.heads.Decoder(sizes, *shape)
        encoder = _lazy.encoders.OwnEncoder(self.build, sizes)
        if encoder.is_aligned and self.may_point(sizes):
            return _lazy.heads.WithPointer(encoder, self.width, sizes)
        return _lazy.heads.WithHead(encoder, self.width, sizes.classes, decoder)

    def fit(self, data: TrainingData, seed: int, context: Context) -> Predictor:
        weights_seed = subseed(seed, "weights")
        predictor = _lazy.encoders.OwnEncoderPredictor(self.network, data.schema, weights_seed)
        context.facts["readout"] = readout_phrase(data.schema, predictor.points)
        return predictor.train(data, self.recipe(predictor.layout.sizes), seed, context)

    def load(self, folder: Path, schema: Schema) -> Predictor:
        self.check(schema)
        network = self.as_saved(folder).network
        return _lazy.encoders.OwnEncoderPredictor.load(network, schema, folder)
