"""What a task is, and what it hands to a model."""

import json
from abc import abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from math import ceil
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import numpy as np

from nested_models.errors import InputError, unknown
from nested_models.settings import Named, rebuild
from nested_models.tasks.examples import (
    Answer,
    Example,
    Input,
    Kind,
    Predict,
    Tokens,
    has_fixed_positions,
    marked_seen,
)
from nested_models.tasks.scores import MOST_RENAMED, renaming_consistency, score

MAX_EXAMPLES = 2_000_000
"""The most examples in a split."""
MAX_LENGTH = 1_024
"""The most tokens in a sequence."""
MAX_LETTERS = 64
"""The most letters in a word of a list, or in one that an outer model spells."""


class Undeclared(tuple[str, ...]):
    """The markers of a task that has not said which it has. It is empty, and equal to `()`."""


UNDECLARED = Undeclared()


@dataclass(frozen=True)
class Schema:
    """What a model may know of a task before it trains. It says nothing of labels or splits."""

    kind: Kind
    symbols: Tokens
    """Every token but the markers, sorted, whether or not training holds it."""
    markers: Tokens = UNDECLARED
    """Reserved tokens with a fixed meaning, such as `Copy`. `()` declares that there are none."""
    classes: Tokens = ()
    max_input_length: int = 0
    """Markers count."""
    max_pair_length: int = 0
    """0 unless inputs are pairs."""
    max_target_length: int = 0
    roles: int = 0
    """The roles in a sentence; 0 unless this is a role-filler task."""
    targets_in_input: bool = False
    """Whether every token of a target also stands in its input, so that pointing can answer."""
    fixed_positions: bool = False
    """Whether the input's length alone says where those tokens stand, as in a plain copy."""
    corpus: Tokens = field(default=(), repr=False)
    """The word list from which the symbols were drawn, if there is one."""
    training_length: int = 0
    """If set, the most tokens in any sequence of training. Longer ones are for the test alone, so
    batches need not be padded for them."""
    blank: str = ""
    """If set, the marker that stands in an input once for each token of its target."""
    contexts: tuple[int, ...] = ()
    """If set, every input is a row of panels, in groups of these sizes that are seen together."""
    images: Tokens = field(default=(), repr=False)
    """If set, each symbol's picture: 32 × 32 grey levels, in hexadecimal."""
    interchangeable: bool = False
    """Whether the symbols have no meaning, so that a pretrained model may read other words in their
    place. Otherwise it reads them as they are written."""
    unlisted: int = 0
    """How many symbols that `symbols` does not list may come in the test, in all. An embedding
    table needs so many spare rows. They are spelled in `alphabet`, and as short as the others."""
    cue: str = ""
    """If set, the task is in a natural language, and this starts the answer, as `Answer:` does. An
    input's tokens are then the words of a text, and its pair the candidates, one of which is the
    answer. `symbols` has only the usual names and things."""
    instruction: str = ""
    """In a task with a cue, the line that tells a model how to write its reply."""

    @classmethod
    def of(cls, examples: Sequence[Example], **known: Any) -> "Schema":
        """The schema that covers these examples, apart from the fields given."""
        targets = [example.target for example in examples]
        sequences = [target for target in targets if not isinstance(target, str)]
        if sequences and len(sequences) < len(targets):
            raise InputError("targets must be all class names, or all sequences of tokens")
        tokens = set().union(*(example.input.all_tokens for example in examples), *sequences)
        found: dict[str, Any] = {
            "kind": "sequence" if sequences else "classification",
            "symbols": tuple(sorted(tokens - set(known.get("markers", ())))),
            "classes": () if sequences else tuple(sorted(set(targets))),
            "max_input_length": max(len(example.input.tokens) for example in examples),
            "max_pair_length": max(len(example.input.pair or ()) for example in examples),
            "max_target_length": max(map(len, sequences), default=0),
            "targets_in_input": bool(sequences)
            and all(set(e.target) <= set(e.input.all_tokens) for e in examples),
            "fixed_positions": bool(sequences) and has_fixed_positions(examples),
        }
        return cls(**found | known)

    @classmethod
    def load(cls, folder: Path) -> "Schema":
        """From the folder's `schema.json`."""
        fields = json.loads((folder / "schema.json").read_bytes())
        return cls(**{name: rebuild(value) for name, value in fields.items()})

    @cached_property
    def tokens(self) -> Tokens:
        """The markers, then the symbols."""
        return (*self.markers, *self.symbols)

    @cached_property
    def words(self) -> Tokens:
        """Everything that a character-level model must spell, which markers are not."""
        return tuple(dict.fromkeys((*self.corpus, *self.symbols)))

    @cached_property
    def alphabet(self) -> str:
        """The letters of `words`, sorted."""
        return "".join(sorted(set("".join(self.words))))

    def widened(self, longest: int) -> "Schema":
        """This schema with room for inputs of `longest` tokens, and answers that grow with them."""
        if longest <= self.max_input_length:
            return self
        in_step = self.max_target_length + longest - self.max_input_length
        in_proportion = ceil(self.max_target_length * longest / self.max_input_length)
        return replace(
            self,
            max_input_length=longest,
            max_pair_length=self.max_pair_length and max(self.max_pair_length, longest),
            max_target_length=self.max_target_length and max(in_step, in_proportion),
        )

    def check_shape(self, inputs: Iterable[Input]) -> None:
        """Refuse inputs that are not shaped like this task's."""
        for given in inputs:
            if self.contexts and len(given.tokens) != sum(self.contexts):
                raise InputError(f"{str(given)!r}: this task takes {sum(self.contexts)} symbols")
            if bool(self.max_pair_length) != (given.pair is not None):
                form = "two sequences, as 'a b | b a'" if self.max_pair_length else "one sequence"
                raise InputError(f"{str(given)!r}: this task takes {form}")
            limits = self.max_input_length, self.max_pair_length
            for part, most in zip(given, limits, strict=True):
                if part is not None and not 0 < len(part) <= most:
                    raise InputError(f"{str(given)!r}: this model reads 1 to {most} tokens")

    def unlisted_in(self, given: Input) -> Tokens:
        """The tokens of an input that are neither markers nor among `symbols`, sorted."""
        return tuple(sorted(set(given.all_tokens) - self._listed))

    @cached_property
    def _listed(self) -> frozenset[str]:
        return frozenset(self.tokens)

    def check_tokens(self, inputs: Iterable[Input]) -> None:
        """Refuse inputs with a token that this task does not list."""
        if unlisted := [token for given in inputs for token in self.unlisted_in(given)]:
            raise unknown("token", min(unlisted), self.tokens)


@dataclass(frozen=True)
class TrainingData:
    """What a model may learn from. The test set is out of its reach."""

    schema: Schema
    train: Sequence[Example]
    eval: Sequence[Example] = ()
    until_fitted: bool = False
    """Whether a model may train for as long as `eval` improves, and not for a fixed time."""


@dataclass(frozen=True)
class Data:
    """One draw of a task."""

    schema: Schema
    train: Sequence[Example]
    test: Sequence[Example]
    eval: Sequence[Example] = ()
    warnings: tuple[str, ...] = ()
    """What the user should know about these examples, one line each."""
    until_fitted: bool = False
    """As in `TrainingData`. Then `eval` must be like `train`, and hold nothing under test."""

    @classmethod
    def of(
        cls,
        train: Sequence[Example],
        test: Sequence[Example],
        eval: Sequence[Example] = (),
        warnings: Iterable[str] = (),
        **schema: Any,
    ) -> "Data":
        """Data whose schema is read off the examples, with each test example marked as seen or not.

        Keyword arguments set fields of the schema, such as `markers`.
        """
        if not train or not test:
            raise InputError("a task needs at least one training example and one test example")
        test = marked_seen(test, train)
        return cls(Schema.of([*train, *eval, *test], **schema), train, test, eval, tuple(warnings))

    @property
    def splits(self) -> dict[str, Sequence[Example]]:
        """The splits that have examples, by name."""
        splits = {"train": self.train, "eval": self.eval, "test": self.test}
        return {name: examples for name, examples in splits.items() if examples}

    def for_training(self) -> TrainingData:
        return TrainingData(self.schema, self.train, self.eval, self.until_fitted)


class Evaluation(NamedTuple):
    """What came of questioning a predictor."""

    scores: dict[str, dict[str, float]]
    """By split, then by metric."""
    test: Sequence[Example]
    """The test examples that it answered."""
    answers: Sequence[Answer]
    findings: dict[str, Any] | None = None
    """Anything else that the trial should keep, as JSON."""


class Task(Named):
    """Settings that, given a seed, yield examples, and that score predictions."""

    task_suite: ClassVar[str] = ""
    """Keeps the addresses of its trials apart from those of other tasks of its name."""

    @abstractmethod
    def generate(self, rng: np.random.Generator) -> Data:
        """Draw the examples, using no other source of randomness than `rng`."""

    def data(self, seed: int) -> Data:
        """The examples that every model gets for this seed."""
        return self.generate(np.random.default_rng([seed, *b"data"]))

    def outline(self, seed: int) -> Data:
        """Data with this seed's schema and warnings, to check a run. It may have fewer examples."""
        return self.data(seed)

    def shifted_validation(self, data: Data, rng: np.random.Generator) -> Data:
        """Data on which to tune, whose `test` is shifted from its `train` as that of `data` is.

        It must hold no test input of `data`, and no symbol that only the test set has.
        """
        raise InputError("use the iid one, or give the task a `shifted_validation` method")

    def score(self, examples: Sequence[Example], predictions: Sequence[Answer]) -> dict[str, float]:
        """Every metric that applies to these examples, as fractions."""
        return score(examples, predictions)

    def evaluate_predictor(self, predict: Predict, data: Data, seed: int) -> Evaluation:
        """Score every split, and see how many test answers survive a renaming."""
        inputs = {split: [e.input for e in examples] for split, examples in data.splits.items()}
        answers = {split: predict(given) for split, given in inputs.items()}
        scores = {split: self.score(data.splits[split], answers[split]) for split in inputs}
        scores["test"]["renaming_consistency"] = renaming_consistency(
            predict, inputs["test"], answers["test"], data.schema.symbols, seed
        )
        return Evaluation(scores, data.test, answers["test"])

    def most_asked(self, data: Data) -> tuple[int, Sequence[Input]]:
        """The most inputs that `evaluate_predictor` asks, and typical ones, to estimate a cost."""
        inputs = list({example.input for split in data.splits.values() for example in split})
        return len(inputs) + min(len(data.test), MOST_RENAMED), inputs

    def chance(self, data: Data) -> float:
        """The accuracy of guessing: a class at random, or each token of a target at random."""
        if data.schema.classes:
            return 1 / len(data.schema.classes)
        return float(np.mean([(1 / len(data.schema.symbols)) ** len(e.target) for e in data.test]))
