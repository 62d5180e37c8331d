"""Temporary forgetting (Anand, Lepori, Merullo and Pavlick, 2025, arXiv:2406.00053)."""

from typing import Any, ClassVar

from pydantic import Field

from nested_models.models.base import (
    BuiltIn,
    LazyModules,
    Predictor,
)
from nested_models.models.token_model import TransformerModel
from nested_models.tasks.base import TrainingData
from nested_models.training.batches import subseed
from nested_models.training.context import Context
from nested_models.training.recipe import Epochs
from nested_models.vocabulary import Sizes

_lazy = LazyModules(__name__)


class Forgetting(TransformerModel):
    """A plain Transformer whose token vectors are drawn afresh at intervals, early in training.

    What it stores in a token's vector is soon lost, so it must learn to read its context. After the
    last reset it trains as usual. The output is tied to the embedding. Unlike the paper, Adam keeps
    its moments through a reset, and starts anew after the last one.
    """

    built_in: ClassVar = BuiltIn("from the data", how="token vectors keep changing at first")

    resets: Epochs = 40
    """How often the token vectors are drawn afresh. With 0, it is a plain Transformer."""
    reset_steps: int = Field(100, ge=1, le=100_000)
    """The training steps before each reset."""

    def network(self, sizes: Sizes) -> Any:
        return _lazy.network.build(self, sizes)

    def fit(self, data: TrainingData, seed: int, context: Context) -> Predictor:
        start = subseed(seed, "weights")
        predictor = _lazy.network.ForgettingPredictor.of(self, data.schema, start)
        recipe = self.recipe(predictor.layout.sizes)
        size = self.reset_steps * self.batch_size
        early = recipe.replace(epochs=self.resets, epoch_size=size, decay="none", stop_loss=0.0)
        predictor.forget(data, early, seed, context)
        return predictor.train(data, recipe, seed, context, "training")


FORGETTING = Forgetting(name="forgetting", label="Temporary forgetting")
