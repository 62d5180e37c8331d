"""The vocabulary-split tasks of Gröndahl and Asokan (2022).

`VocabularySplit` is their Algorithm 1: each of two task classes is trained on its own vocabulary,
and tested on the other's. Its four subclasses are the tasks of their Table 1. `run` draws their
data with `example`, as the paper does. An audit draws with `sample`, whose hard cases leave no
simpler rule that fits.
"""

from abc import abstractmethod
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import chain, count
from random import Random
from string import ascii_lowercase
from typing import Annotated, Any, ClassVar, NamedTuple, Self
from unicodedata import normalize

import numpy as np
from pydantic import Field, field_validator, model_validator

from nested_models.errors import InputError
from nested_models.tasks import sequences
from nested_models.tasks.base import MAX_EXAMPLES, MAX_LENGTH, Data, Schema, Task
from nested_models.tasks.examples import Answer, Example, Input, Tokens
from nested_models.tasks.questions import Deck, Facets
from nested_models.tasks.rule import BaseRule
from nested_models.tasks.rule_questions import MAX_TOKENS
from nested_models.tasks.validation import renamed

PAPER_VOCABULARIES = {
    0: ("abcdefghij01234", "klmnopqrst56789", ""),
    10: ("abcdefghij", "klmnopqrst", "0123456789"),
    20: ("abcde", "fghij", "klmnopqrst0123456789"),
}
"""V1, V2 and VS, by the size of VS."""

_TRIES = 200
"""A rule that gives no example in so many tries cannot give one of that length."""


class Draw(NamedTuple):
    """What a rule makes one example from."""

    rng: Random
    vocabulary: Tokens
    length: int

    def tokens(self) -> Tokens:
        """A random sequence of this length."""
        return tuple(self.rng.choices(self.vocabulary, k=self.length))


class VocabularySplit(Task):
    """Training ties the first task class to V1 and the second to V2; the test set swaps them.

    A subclass writes one method, `example`.
    """

    mix: float = Field(0.0, ge=0, le=0.5)
    """The probability that a pair of training examples swaps its vocabularies."""
    shared: int = Field(0, ge=0, le=MAX_EXAMPLES)
    """The size of VS, which both classes use in training. 0, 10 or 20 picks the paper's, and an
    audit takes any number."""
    v1: Tokens | None = None
    """Instead of the paper's: tokens, or text such as "abcde" or "cat dog"."""
    v2: Tokens | None = None
    vs: Tokens | None = None
    min_length: int = Field(1, ge=1)
    max_length: int = Field(10, ge=1, le=MAX_LENGTH)
    test_max_length: int | None = Field(None, ge=1, le=MAX_LENGTH)
    """If the test set has another greatest length."""
    test_lengths: tuple[Annotated[int, Field(ge=1, le=MAX_LENGTH)], ...] = ()
    """If the test set has only these lengths, as `(10, 100)` or "10 100"."""
    train_size: int = Field(16_000, ge=2, le=MAX_EXAMPLES, multiple_of=2)
    eval_size: int = Field(4_000, ge=0, le=MAX_EXAMPLES, multiple_of=2)
    test_size: int = Field(20_000, ge=2, le=MAX_EXAMPLES, multiple_of=2)

    markers: ClassVar[Tokens] = ()
    """The reserved tokens that `example` uses."""

    @abstractmethod
    def example(self, first: bool, draw: Draw) -> Example | None:
        """An example of the first or the second class, or None to have it drawn again."""

    @field_validator("v1", "v2", "vs", mode="before")
    @classmethod
    def _split_text(cls, value: Any) -> Any:
        if isinstance(value, str):
            return tuple(value.split() if " " in value else value)
        return value

    @field_validator("test_lengths", mode="before")
    @classmethod
    def _split_lengths(cls, value: Any) -> Any:
        return str(value).split() if isinstance(value, str | int) else value

    @model_validator(mode="before")
    @classmethod
    def _count_shared(cls, values: dict[str, Any]) -> dict[str, Any]:
        if values.get("vs") is None:
            return values
        return values | {"shared": len(cls._split_text(values["vs"]))}

    @model_validator(mode="after")
    def _check(self) -> Self:
        v1, v2, vs = self.vocabularies
        if not v1 or not v2 or not all(token.split() == [token] for token in v1 + v2 + vs):
            raise ValueError("v1 and v2 need at least one token each, and no token may be blank")
        if twice := [t for t, n in Counter(v1 + v2 + vs + self.markers).items() if n > 1]:
            raise ValueError(f"v1, v2, vs and the markers overlap: {' '.join(twice[:10])}")
        for setting in ("max_length", "test_max_length"):
            if (longest := getattr(self, setting)) and longest < self.min_length:
                raise ValueError(f"{setting}={longest} is below min_length={self.min_length}")
        if self.test_lengths and self.test_max_length:
            raise ValueError("give test_lengths or test_max_length, not both")
        longest = max(self.max_length, self.test_max_length or 0, *self.test_lengths)
        examples = self.train_size + self.eval_size + self.test_size
        if examples * longest > MAX_TOKENS:
            raise ValueError(
                f"{examples:,} examples of up to {longest:,} tokens make {examples * longest:,} "
                f"tokens, and the limit is {MAX_TOKENS:,}; lower the sizes or the greatest length"
            )
        return self

    @property
    def vocabularies(self) -> tuple[Tokens, Tokens, Tokens]:
        """V1, V2 and VS."""
        paper = PAPER_VOCABULARIES.get(self.shared if self.vs is None else 0, PAPER_VOCABULARIES[0])
        own = (self.v1, self.v2, self.vs)
        v1, v2, vs = (tuple(p) if o is None else o for o, p in zip(own, paper, strict=True))
        return v1, v2, vs

    def generate(self, rng: np.random.Generator) -> Data:
        if self.vs is None and self.shared not in PAPER_VOCABULARIES:
            raise InputError(f"shared={self.shared}: choose 0, 10 or 20, or give task.vs itself")
        v1, v2, vs = self.vocabularies
        # A stream for each split: MIX and the training size then leave the test set alone.
        train, evaluation, test = (Random(int(seed)) for seed in rng.integers(2**63, size=3))
        lengths = range(self.min_length, self.max_length + 1)
        tested = range(self.min_length, (self.test_max_length or self.max_length) + 1)
        data = Data.of(
            train=self._split(train, self.train_size, v1 + vs, v2 + vs, self.mix, lengths),
            eval=self._split(evaluation, self.eval_size, v1 + vs, v2 + vs, self.mix, lengths),
            test=self._split(test, self.test_size, v1, v2, 1.0, self.test_lengths or tested),
            symbols=tuple(sorted(v1 + v2 + vs)),
            markers=self.markers,
            interchangeable=not (self.v1 or self.v2 or self.vs),
        )
        if not self.test_lengths:
            return data
        taught = Schema.of([*data.train, *data.eval])
        short = max(taught.max_input_length, taught.max_pair_length, taught.max_target_length)
        return replace(data, schema=replace(data.schema, training_length=short))

    def shifted_validation(self, data: Data, rng: np.random.Generator) -> Data:
        """Another draw, spelled with other letters: any swap of V1 and V2 would be the test."""
        taken = {*data.schema.alphabet, *(marker[0] for marker in self.markers)}
        # No capitals and no accents, which a pretrained tokeniser may drop.
        plain = (c for c in chain(ascii_lowercase, map(chr, count(ord("α")))) if c.isalpha())
        spare = (c for c in plain if c == normalize("NFKD", c.casefold()) and c not in taken)
        letters = str.maketrans(dict(zip(data.schema.alphabet, spare, strict=False)))
        return renamed(self.generate(rng), {s: s.translate(letters) for s in data.schema.symbols})

    def _split(
        self, rng: Random, size: int, v1: Tokens, v2: Tokens, swap: float, lengths: Sequence[int]
    ) -> list[Example]:
        straight = self._source(rng, True, v1, lengths), self._source(rng, False, v2, lengths)
        swapped = self._source(rng, True, v2, lengths), self._source(rng, False, v1, lengths)
        pairs = (swapped if rng.random() < swap else straight for _ in range(size // 2))
        return [source() for pair in pairs for source in pair]

    def _source(
        self, rng: Random, first: bool, vocabulary: Tokens, candidates: Sequence[int]
    ) -> Callable[[], Example]:
        """Draws examples of one class, uniformly over the lengths that it can have."""

        def attempt(rng: Random, length: int, tries: int) -> Example | None:
            draw = Draw(rng, vocabulary, length)
            for _ in range(tries):
                if example := self.example(first, draw):
                    return example._replace(length=length)
            return None

        def source() -> Example:
            if lengths and (example := attempt(rng, rng.choice(lengths), 100 * _TRIES)):
                return example
            raise InputError(
                f"{self.name}: no example of the {'first' if first else 'second'} class has a "
                f"length from {min(candidates)} to {max(candidates)} with {len(vocabulary)} "
                "symbols; change task.min_length, task.max_length or the vocabularies"
            )

        lengths = [length for length in candidates if attempt(Random(0), length, _TRIES)]
        if candidates is self.test_lengths and (missing := set(candidates) - set(lengths)):
            raise InputError(
                f"{self.name}: task.test_lengths has {min(missing)}, but with {len(vocabulary)} "
                f"symbols no example of the {'first' if first else 'second'} class is that long"
            )
        return source


class PaperRule(VocabularySplit, BaseRule):
    """One of the paper's four. In an audit, its size is the length of a sequence."""

    withholds_roles = False
    unused_in_audit = frozenset(
        {"v1", "v2", "vs", "test_max_length", "test_lengths", "test_size", "near_miss"}
    )

    @property
    def sizes(self) -> range:
        return range(self.min_length, self.max_length + 1)


class CopyDetection(PaperRule):
    """Are two sequences the same? `ab | ab` is True, and `ab | cd` is False."""

    label: str = "Copy detection"
    near_miss: bool = False
    """A non-copy differs in one token, instead of being drawn afresh."""

    mistakes: ClassVar = {"True": "rejects a copy", "False": "misses a difference"}

    def example(self, first: bool, draw: Draw) -> Example | None:
        tokens = draw.tokens()
        if first:
            return Example(Input(tokens, tokens), "True")
        other = draw.tokens()
        if self.near_miss:
            position = draw.rng.randrange(draw.length)
            other = (*tokens[:position], other[position], *tokens[position + 1 :])
        return Example(Input(tokens, other), "False") if other != tokens else None

    def sample(self, symbols: Any, size: int, rng: Deck) -> Input:
        tokens = sequences.styled(symbols, size, rng)
        if rng.random() < 0.45:  # A near copy is now and then a copy too.
            return Input(tokens, tokens)
        return Input(*sequences.near_copy(tokens, symbols, rng))

    def answer(self, given: Input) -> Answer:
        return str(given.tokens == given.pair)

    def minimal_pair(self, symbols: Any, size: int, rng: Deck) -> tuple[Input, Input]:
        tokens = sequences.styled(symbols, size, rng)
        is_exchange = size > 1 and rng.deal(("exchange", size), (True, False, False, False))
        edit = sequences.exchanged if is_exchange else sequences.one_replaced
        return Input(tokens, tokens), Input(*rng.sample(edit(tokens, symbols, rng), 2))

    def facets(self, given: Input) -> Facets:
        return sequences.copy_facets(given.tokens, given.pair or ())


class RepetitionDetection(PaperRule):
    """Does a token occur twice? `aba` is True, and `abc` is False."""

    label: str = "Repetition detection"

    mistakes: ClassVar = {"True": "misses a repeat", "False": "sees a repeat that is not there"}

    def example(self, first: bool, draw: Draw) -> Example | None:
        if not first:
            if draw.length > len(draw.vocabulary):
                return None
            return Example(Input(tuple(draw.rng.sample(draw.vocabulary, draw.length))), "False")
        if draw.length < 2:
            return None
        tokens = list(draw.tokens())
        if len(set(tokens)) == len(tokens):
            source, copy = draw.rng.sample(range(draw.length), 2)
            tokens[copy] = tokens[source]
        return Example(Input(tuple(tokens)), "True")

    def sample(self, symbols: Any, size: int, rng: Deck) -> Input:
        if size == 1 or rng.random() < 0.45:
            return Input(tuple(rng.sample(symbols, size)))
        return Input(sequences.with_repeats(symbols, size, rng))

    def answer(self, given: Input) -> Answer:
        return str(len(set(given.tokens)) < len(given.tokens))

    def minimal_pair(self, symbols: Any, size: int, rng: Deck) -> tuple[Input, Input]:
        tokens = tuple(rng.sample(symbols, max(size, 2)))
        return Input(tokens), Input(sequences.with_repeat(tokens, rng))

    def facets(self, given: Input) -> Facets:
        return sequences.repeat_facets(given.tokens)


class CopyReverseDetection(PaperRule):
    """Is the second sequence a copy or a reversal? `ab | ab` is Copy, and `ab | ba` is Reverse."""

    label: str = "Copy/reverse detection"

    mistakes: ClassVar = {
        "Copy": "takes a copy for a reversal",
        "Reverse": "takes a reversal for a copy",
    }

    @property
    def sizes(self) -> range:
        """A single token is its own reversal."""
        return range(max(self.min_length, 2), max(self.max_length, 2) + 1)

    def example(self, first: bool, draw: Draw) -> Example | None:
        tokens = draw.tokens()
        if tokens == tokens[::-1]:
            return None
        if first:
            return Example(Input(tokens, tokens), "Copy")
        return Example(Input(tokens, tokens[::-1]), "Reverse")

    def sample(self, symbols: Any, size: int, rng: Deck) -> Input:
        tokens = sequences.styled(symbols, size, rng) if rng.random() < 0.6 else ()
        if tokens == tokens[::-1]:
            tokens = sequences.near_palindrome(symbols, size, rng)
        return Input(tokens, tokens[:: rng.choice([1, -1])])

    def answer(self, given: Input) -> Answer | None:
        is_copy, is_reversal = given.pair == given.tokens, given.pair == given.tokens[::-1]
        return None if is_copy == is_reversal else "Copy" if is_copy else "Reverse"

    def minimal_pair(self, symbols: Any, size: int, rng: Deck) -> tuple[Input, Input]:
        tokens = sequences.near_palindrome(symbols, size, rng)
        return Input(tokens, tokens), Input(tokens, tokens[::-1])

    def facets(self, given: Input) -> Facets:
        return sequences.palindrome_facets(given.tokens)


class CopyReverse(PaperRule):
    """Do as the marker says. `Copy ab` gives `ab`, and `Reverse ab` gives `ba`."""

    label: str = "Copying/reversal"
    markers = ("Copy", "Reverse")

    def example(self, first: bool, draw: Draw) -> Example | None:
        tokens = draw.tokens()
        if tokens == tokens[::-1]:
            return None
        if first:
            return Example(Input(("Copy", *tokens)), tokens, opposite=tokens[::-1])
        return Example(Input(("Reverse", *tokens)), tokens[::-1], opposite=tokens)

    def sample(self, symbols: Any, size: int, rng: Deck) -> Input:
        marker = rng.deal(("marker", size), self.markers)
        return Input((marker, *sequences.styled(symbols, size, rng)))

    def answer(self, given: Input) -> Answer | None:
        marker, *tokens = given.tokens
        if marker not in self.markers or not tokens:
            return None
        return tuple(tokens if marker == "Copy" else reversed(tokens))

    def minimal_pair(self, symbols: Any, size: int, rng: Deck) -> tuple[Input, Input]:
        if (marker := rng.deal("marker", (*self.markers, None))) is None:
            tokens = sequences.near_palindrome(symbols, size, rng)
            first, second = rng.sample(self.markers, 2)
            return Input((first, *tokens)), Input((second, *tokens))
        tokens, other = sequences.one_replaced(sequences.styled(symbols, size, rng), symbols, rng)
        return Input((marker, *tokens)), Input((marker, *other))

    def facets(self, given: Input) -> Facets:
        return sequences.repeat_facets(given.tokens[1:])

    def side(self, example: Example) -> int:
        return self.markers.index(example.input.tokens[0])
