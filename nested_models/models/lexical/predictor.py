"""Trains the network on a task's distinct examples over variables, and translates its answers."""

import json
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Self

from nested_models.models.any_length import trimmed
from nested_models.models.layout import TokenLayout
from nested_models.models.lexical import Lexical
from nested_models.models.lexical.variables import UNKNOWN, Variables, class_name, variable_name
from nested_models.models.tokens import TokenPredictor
from nested_models.tasks.base import Answer, Example, Input, Schema, Tokens, TrainingData
from nested_models.training.batches import Batch, Examples, subseed
from nested_models.training.context import Context
from nested_models.training.network import Blueprint, CompiledNetwork

_FILE = "variables.json"


class VariableLayout(TokenLayout):
    """Constants take the markers' ids. Then come the classes, and a variable for each position."""

    def __init__(self, schema: Schema, variables: Variables) -> None:
        symbols = (
            *map(class_name, range(len(variables.classes))),
            *map(variable_name, range(schema.max_input_length)),
        )
        markers = (*variables.constants, UNKNOWN)
        super().__init__(replace(schema, markers=markers, symbols=symbols, unlisted=0))
        # An input's variables come as its pair, and take no positions of their own.
        self.schema = replace(self.schema, max_pair_length=schema.max_input_length)

    def inputs(self, inputs: Sequence[Input]) -> Batch:
        """They are as `Variables.source` gives them."""
        classes = super().inputs([Input(given.tokens) for given in inputs])
        variables = super().inputs([Input(given.pair or ()) for given in inputs])
        return classes | {"variables": variables["source"]}

    def examples(self, examples: Sequence[Example]) -> Examples:
        """Without the padding that only longer test inputs need."""
        return trimmed(super().examples(examples))


class LexicalPredictor(TokenPredictor):
    def __init__(self, model: Lexical, schema: Schema, variables: Variables, start: int | Path):
        layout = VariableLayout(schema, variables)
        super().__init__(CompiledNetwork.of(Blueprint(model, layout.sizes), start), layout)
        self.variables, self._schema, self._trained_on = variables, schema, set[Tokens]()

    @classmethod
    def loaded(cls, model: Lexical, folder: Path, schema: Schema) -> Self:
        return cls(
            model, schema, Variables.model_validate_json((folder / _FILE).read_bytes()), folder
        )

    @classmethod
    def trained(cls, model: Lexical, data: TrainingData, seed: int, context: Context) -> Self:
        variables = Variables.induced([(e.input.tokens, tuple(e.target)) for e in data.train])
        context.facts["lexicon"] = json.dumps(variables.classes)
        self = cls(model, data.schema, variables, subseed(seed, "weights"))
        self._trained_on = {self._source(example.input).tokens for example in data.train}
        abstract = replace(data, train=self._abstract(data.train), eval=self._abstract(data.eval))
        return self.train(abstract, model.recipe(self.layout.sizes), seed, context, "training")

    def predict(self, inputs: Sequence[Input]) -> list[Answer]:
        self._schema.check_shape(inputs)
        answers = super().predict(list(map(self._source, inputs)))
        pairs = zip(answers, inputs, strict=True)
        return [self.variables.translated(tuple(answer), given.tokens) for answer, given in pairs]

    def notes_on(self, inputs: Sequence[Input]) -> list[str]:
        held = sum(self._source(given).tokens in self._trained_on for given in inputs)
        return [
            f"with each word of its {len(self.variables.classes)} classes renamed to its class, "
            f"training holds {held:,} of the {len(inputs):,} test inputs"
        ]

    def save(self, folder: Path) -> None:
        super().save(folder)
        (folder / _FILE).write_text(self.variables.model_dump_json(), encoding="utf-8")

    def word_vectors(self, words: Sequence[str]) -> None:
        return None

    def encoder_tokens(self, given: Input) -> list[str]:
        start, *_, stop = super().encoder_tokens(self._source(given))
        return [start, *given.tokens, stop]

    def output_ids(self, given: Input, words: Sequence[str]) -> list[int]:
        answers = self.variables.target(tuple(map(str.strip, words)), given.tokens)
        return super().output_ids(self._source(given), answers)

    def _source(self, given: Input) -> Input:
        return self.variables.source(given.tokens)

    def _abstract(self, examples: Sequence[Example]) -> list[Example]:
        """The distinct examples over variables, but for any whose target has an unknown token."""
        pairs = dict.fromkeys(
            (self._source(e.input), self.variables.target(tuple(e.target), e.input.tokens))
            for e in examples
        )
        known = set(self.layout.vocabulary.tokens)
        return [Example(given, target) for given, target in pairs if known.issuperset(target)]
