"""A translator that finds its interchangeable words, and then treats them as variables."""

from pathlib import Path
from typing import Any, ClassVar

from pydantic import Field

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
from nested_models.vocabulary import Sizes

_lazy = LazyModules(__name__)


class Lexical(TransformerModel):
    """It learns a lexicon and classes of words, and a Transformer learns the rest over variables.

    From the training pairs it finds each word's translation t(w), and classes of interchangeable
    words. A binding b gives each word of an input a variable of its class, so that `jump twice` to
    `JUMP JUMP` becomes `V₁ twice` to `V₁ V₁`:

        answer(x) = t(b⁻¹(Transformer(b(x))))

    Training draws b at random; a prediction numbers the words in their order. So a word that was
    met once is used wherever its class is. The lexicon follows Akyürek and Andreas (2021), and the
    renaming their LexSym (2023). A word that training never held has no translation.
    """

    built_in: ClassVar = BuiltIn("partly built in", how="it learns which words are alike")

    spare_variables: int = Field(2, ge=0, le=1_000)
    """A class has so many more variables than any training input needs, or one for each word."""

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
        return _lazy.network.LexicalPredictor.trained(self, data, seed, context)

    def load(self, folder: Path, schema: Schema) -> Predictor:
        return _lazy.network.LexicalPredictor.loaded(self, folder, schema)


LEXICAL = Lexical(name="lexical", label="Lexical")
