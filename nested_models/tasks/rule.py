"""A task that is given by a rule over variables."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar, Self

import numpy as np
from pydantic import Field, model_validator

from nested_models.tasks.base import MAX_EXAMPLES, MAX_LENGTH, Data
from nested_models.tasks.examples import Answer, Example, Input, Tokens
from nested_models.tasks.questions import (
    Auditable,
    Deck,
    Facets,
    renamed_to,
)
from nested_models.tasks.rule_questions import RuleQuestions


class BaseRule(Auditable):
    """What the built-in rules, whose settings have other names, share with a user's `Rule`."""

    markers: ClassVar[Tokens] = ()
    """The tokens that are not variables."""
    blank: ClassVar[str] = ""
    """If set, the marker that stands in an input once for each token of its answer."""
    stretch: ClassVar[int] = 4
    """The longer inputs of an audit go up to this many times the greatest size of training."""
    withholds_roles: ClassVar[bool] = True
    """Whether training keeps some symbols from standing first in an input or in an answer."""
    mistakes: ClassVar[dict[str, str]] = {}
    """For a class, how to describe a wrong answer, such as "misses a repeat"."""

    @property
    @abstractmethod
    def sizes(self) -> range:
        """The sizes of the inputs in training."""

    @abstractmethod
    def sample(self, symbols: Sequence[str], size: int, rng: Any) -> Input:
        """A random input of this size, from markers and at least `4 * size` symbols."""

    @abstractmethod
    def answer(self, given: Input) -> Answer | None:
        """A class name or a tuple of tokens; None if the input is not well formed."""

    def minimal_pair(
        self, symbols: Sequence[str], size: int, rng: Any
    ) -> tuple[Input, Input] | None:
        """Two inputs that barely differ, if the rule has better ones than small edits find."""
        return None

    def guessing(self, given: Input) -> float | None:
        """How often a guess is right, if one can do better than to pick any token of the input."""
        return None

    def facets(self, given: Input) -> Facets:
        """Further properties of an input by which to group errors, such as `{"depth": 3}`."""
        return {}

    def side(self, example: Example) -> int | None:
        """Which of two vocabularies training gives this example, if not its class or chance."""
        return None

    def questions(self, seed: str) -> RuleQuestions:
        return RuleQuestions(self, seed)


class Rule(BaseRule):
    """A task given by two methods, `sample` and `answer`, from which an audit derives its checks.

    With `run`, it trains as in an audit, and is tested on symbols that training never held.
    """

    min_size: int = Field(1, ge=1)
    max_size: int = Field(10, ge=1, le=MAX_LENGTH)
    """The greatest size in training."""
    mix: float = Field(0.0, ge=0, le=0.5)
    """The probability that an example of a class takes the other class's vocabulary."""
    shared: int = Field(0, ge=0, le=1_000)
    """How many further symbols are in both vocabularies."""
    train_size: int = Field(16_000, ge=2, le=MAX_EXAMPLES)
    eval_size: int = Field(2_000, ge=0, le=MAX_EXAMPLES)
    test_size: int = Field(2_000, ge=1, le=MAX_EXAMPLES)

    @model_validator(mode="after")
    def _check_sizes(self) -> Self:
        if not 1 <= self.min_size <= self.max_size <= MAX_LENGTH:
            raise ValueError(
                f"min_size={self.min_size} and max_size={self.max_size} must be in order, from 1 "
                f"to {MAX_LENGTH:,}"
            )
        return self

    @property
    def sizes(self) -> range:
        return range(self.min_size, self.max_size + 1)

    def generate(self, rng: np.random.Generator) -> Data:
        own = self.questions(seed := str(rng.integers(2**63)))
        (train, evaluation), deck = own.training(), Deck(f"{seed} test")
        test = []
        for example in own.examples(self.test_size, deck):
            used = own.variables(given := example.input)
            test.append(own.example(renamed_to(own.unseen, used, given, deck) or given))
        known = {"symbols": own.schema.symbols, "markers": self.markers, "blank": self.blank}
        return Data.of(train, test, evaluation, (), **known, interchangeable=True)

    def chance(self, data: Data) -> float:
        """As in an audit: the accuracy of guessing a class, or among the input's symbols."""
        own = self.questions("chance")
        return float(np.mean([own.chance(example.input) for example in data.test]))
