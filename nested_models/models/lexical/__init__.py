"""A translator that finds its interchangeable words, and then treats them as variables."""

from pathlib import Path
from typing import Any, ClassVar

from pydantic import NonNegativeFloat, PositiveFloat

from nested_models.errors import InputError
from nested_models.models.base import (
    BuiltIn,
    LazyModules,
    Predictor,
)
from nested_models.models.footprint import Blocks, Footprint, Load
from nested_models.models.token_model import TransformerModel
from nested_models.tasks.base import Schema, TrainingData
from nested_models.training.context import Context
from nested_models.training.recipe import Epochs
from nested_models.vocabulary import Sizes

_lazy = LazyModules(__name__)


class Lexical(TransformerModel):
    """It learns a lexicon and classes of words, and a network learns the rest over variables.

    From the training pairs it finds each word's translation t(w) and its class c(w). A Transformer
    reads the classes in place of the words, so `jump twice` and `walk twice` are one input to it.
    An LSTM with attention then writes either a token k that is no word's translation, or the
    translation of a word that it points at:

        uᵢ = Transformer(c(x₁) … c(xₙ))ᵢ
        hₛ = attend(LSTM(e(y₁) … e(yₛ₋₁)), u)     e of a translation is that of its word's class
        aᵢ = softmax(Q hₛ · K uᵢ)                 over the words that have a class
        P(yₛ = k) ∝ exp(hₛ · e(k))
        P(yₛ = t(w)) ∝ exp(hₛ · e(c(w))) Σ aᵢ     over the i with t(xᵢ) = t(w)

    So a word that was met once is used wherever its class is. The lexicon and the pointer follow
    Akyürek and Andreas (2021). A word that training never held has no translation.
    """

    built_in: ClassVar = BuiltIn("partly built in", how="it learns which words are alike")

    epochs: Epochs = 6
    learning_rate: PositiveFloat = 0.004
    weight_decay: NonNegativeFloat = 0.1

    def network(self, sizes: Sizes) -> Any:
        return _lazy.network.build(self, sizes)

    def footprint(self, load: Load) -> Footprint:
        """Training may hold only the shortest sequences, so no length is counted."""
        return Blocks.of(self).both_sides(load.batch(self), 1, 1)

    def check(self, schema: Schema) -> None:
        if schema.classes or schema.max_pair_length:
            raise InputError("it translates one sequence to another, and this task does not")

    def caveats(self, data: TrainingData) -> list[str]:
        return []

    def fit(self, data: TrainingData, seed: int, context: Context) -> Predictor:
        return _lazy.predictor.LexicalPredictor.trained(self, data, seed, context)

    def load(self, folder: Path, schema: Schema) -> Predictor:
        return _lazy.predictor.LexicalPredictor.loaded(self, folder, schema)


LEXICAL = Lexical(name="lexical", label="Lexical")
