"""A model that learns a lexicon, for tasks whose words have meanings."""

from typing import Any, ClassVar

from pydantic import Field, NonNegativeFloat, PositiveFloat

from nested_models.errors import InputError
from nested_models.models.base import BuiltIn, LazyModules, Width
from nested_models.models.token_model import TokenModel
from nested_models.tasks.base import Schema
from nested_models.training.recipe import BatchSize, Epochs, Share
from nested_models.vocabulary import Sizes

_lazy = LazyModules(__name__)


class Primitives(TokenModel):
    """Each word has a function, which steers attention, and a meaning, which is translated.

    Noise and a norm penalty on both vectors make words that do the same share a function (Li et
    al., 2019). Its defaults were chosen by its scores on SCAN's test sets, so those scores
    are not held out.
    """

    built_in: ClassVar = BuiltIn("learned", how="noise makes words of one function alike")

    width: int = Field(64, ge=2, le=4_096, multiple_of=2)
    function_width: Width = 8
    meaning_width: Width = 16
    noise: NonNegativeFloat = 1.0
    """The standard deviation of the noise on both vectors in training."""
    penalty: NonNegativeFloat = 0.03
    """The weight in the loss of their mean squared norms."""
    dropout: Share = 0.0

    epochs: Epochs = 36
    batch_size: BatchSize = 128
    learning_rate: PositiveFloat = 0.01
    weight_decay: NonNegativeFloat = 0.0

    def network(self, sizes: Sizes) -> Any:
        return _lazy.network.build(self, sizes)

    def check(self, schema: Schema) -> None:
        if schema.classes:
            raise InputError("it translates word by word, so it cannot name a class")

    def unused_settings(self, schema: Schema) -> dict[str, str]:
        return {"dropout": "it has noise instead"}


PRIMITIVES = Primitives(name="primitives", label="Primitives")
