"""An input, an answer, and the two together."""

import re
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from itertools import zip_longest
from sys import intern
from typing import Any, Literal, NamedTuple, TypeVar
from unicodedata import normalize

Tokens = tuple[str, ...]
Answer = Tokens | str
"""A sequence of tokens, or the name of a class."""
Kind = Literal["classification", "sequence"]
T = TypeVar("T")

_UNPARSED, _UNANSWERED = "(unparsed: ", "(unanswered: "


def as_text(answer: Answer) -> str:
    """The name of a class, or tokens with spaces between them."""
    return answer if isinstance(answer, str) else " ".join(answer)


def as_answer(given: Answer, kind: Kind = "sequence") -> Answer:
    """Text or tokens, as a class name or as a sequence. Equal tokens share their memory."""
    if kind == "classification":
        return as_text(given)
    return tuple(map(intern, given.split())) if isinstance(given, str) else given


def rename(tokens: Tokens, names: Mapping[str, str]) -> Tokens:
    return tuple(map(names.get, tokens, tokens))


def rename_answer(answer: Answer, names: Mapping[str, str]) -> Answer:
    """A class keeps its name."""
    return answer if isinstance(answer, str) else rename(answer, names)


def folded(text: str) -> str:
    """What `Yes` and `yes.` have in common, or `1` and `1.0`."""
    text = normalize("NFKC", text) if text.isdecimal() else text
    return re.sub(r"(?<=\w)\.$|(?<=\d)\.0$", "", text).casefold()


def unparsed(text: str) -> str:
    """Stands for a text that is no answer, as the class or the only token. It is never right."""
    return f"{_UNPARSED}{text!r})"


def is_unparsed(answer: Answer) -> bool:
    return as_text(answer).startswith(_UNPARSED)


def unanswered(reason: str) -> str:
    """Stands for a reply that was cut off, refused or filtered. It is neither right nor wrong."""
    return f"{_UNANSWERED}{reason})"


def is_unanswered(answer: Answer) -> bool:
    return as_text(answer).startswith(_UNANSWERED)


class Input(NamedTuple):
    """All that a predictor sees of an example. A task marker, if there is one, comes first."""

    tokens: Tokens
    pair: Tokens | None = None

    def __str__(self) -> str:
        return " | ".join(" ".join(part) for part in self if part is not None)

    @property
    def all_tokens(self) -> Tokens:
        return self.tokens + self.pair if self.pair else self.tokens

    @property
    def length(self) -> int:
        """The number of tokens in its longer sequence."""
        return max(len(self.tokens), len(self.pair or ()))

    def renamed(self, names: Mapping[str, str]) -> "Input":
        return Input(rename(self.tokens, names), self.pair and rename(self.pair, names))

    def pattern(self, markers: Container[str]) -> "Input":
        """What all its renamings have in common. Symbols become numbers after a space."""
        symbols = dict.fromkeys(token for token in self.all_tokens if token not in markers)
        return self.renamed({symbol: f" {n}" for n, symbol in enumerate(symbols)})


class Example(NamedTuple):
    """An input, its right answer, and what else scoring needs to know."""

    input: Input
    target: Answer
    withheld: tuple[int, ...] | None = None
    """The positions in the target that hold what training withheld. Set on word-level tasks."""
    opposite: Tokens | None = None
    """What the other task class would have answered."""
    seen: bool | None = None
    """Whether training held this input. Set on test examples."""
    length: int | None = None
    """The length under which to score this example, beside the total."""

    def renamed(self, names: Mapping[str, str]) -> "Example":
        given, target = self.input.renamed(names), rename_answer(self.target, names)
        opposite = self.opposite and rename(self.opposite, names)
        return Example(given, target, self.withheld, opposite, self.seen, self.length)


Predict = Callable[[Sequence[Input]], Sequence[Answer]]


def example_to_json(example: Example) -> dict[str, Any]:
    """Every field of an example that is set, as `data` writes it."""
    fields = example._asdict()
    tokens, pair = fields.pop("input")
    return {
        key: list(value) if isinstance(value, tuple) else value
        for key, value in {"input": tokens, "pair": pair, **fields}.items()
        if value is not None
    }


def marked_seen(test: Iterable[Example], train: Iterable[Example]) -> list[Example]:
    """The test examples, each with `seen` set."""
    trained = {example.input for example in train}
    return [example._replace(seen=example.input in trained) for example in test]


def has_fixed_positions(examples: Iterable[Example]) -> bool:
    """Whether all inputs of one length have their target's tokens at the same positions."""
    common: dict[tuple[int, int], list[set[int]]] = {}
    for example in examples:
        tokens = example.input.all_tokens
        own = [{n for n, t in enumerate(tokens) if t == wanted} for wanted in example.target]
        before = common.setdefault((len(example.input.tokens), len(tokens)), own)
        if len(before) != len(own):
            return False
        before[:] = map(set.intersection, before, own)
        if not all(before):
            return False
    return True


def in_turns(groups: Iterable[Iterable[T]]) -> Iterator[T]:
    """The first item of each group, then the second of each, and so on."""
    return (item for turn in zip_longest(*groups) for item in turn if item is not None)
