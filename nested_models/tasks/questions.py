"""What an audit needs of a task: inputs in familiar symbols, and the same inputs in others."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import combinations, filterfalse, groupby
from math import prod
from random import Random
from string import ascii_lowercase
from typing import Any, ClassVar, TypeVar

from nested_models.tasks.base import Schema, Task
from nested_models.tasks.examples import Answer, Example, Input, Tokens

RULE, RECOMBINATION, NEW_SYMBOLS, LENGTH = "rule", "recombination", "new_symbols", "length"
ABILITIES = (RULE, RECOMBINATION, NEW_SYMBOLS, LENGTH)
FITTED = 0.95
"""The accuracy on its training examples at which a model has fitted them."""

Facets = dict[str, Any]
"""Properties of an input, such as `{"length": 7, "position": 3}`, by which errors are grouped."""

_ALL_PAIRS_UP_TO = 12
"""Longer inputs have too many pairs of positions to deal them all."""

T = TypeVar("T")


class Deck(Random):
    """A generator for stratified sampling, so that no position or distance is left to luck."""

    def __init__(self, seed: str) -> None:
        super().__init__(seed)
        self._piles: dict[Hashable, list[Any]] = {}

    def sample(self, population: Any, k: int, *, counts: Any = None) -> list[Any]:
        """Faster than Python's own on short lists, where drawing spends most of its time."""
        if counts or type(population) not in (tuple, list) or not 0 <= k <= len(population) < 500:
            return super().sample(population, k, counts=counts)
        pool, random = list(population), self.random
        return [pool.pop(int(random() * left)) for left in range(len(pool), len(pool) - k, -1)]

    def pile(self, key: Hashable) -> list[Any]:
        """What was drawn under this key, and is not used yet."""
        return self._piles.setdefault(key, [])

    def deal(self, key: Hashable, options: Sequence[T]) -> T:
        """Under one key, every option comes up once before any comes up again."""
        if not (pile := self.pile(key)):
            pile += self.sample(options, len(options))
        option: T = pile.pop()
        return option

    def position(self, key: Hashable, length: int) -> int:
        """Each position in turn, and the two ends twice as often."""
        return self.deal((key, length), [0, *range(length), length - 1])

    def two_positions(self, key: Hashable, length: int) -> tuple[int, int]:
        """Half of the draws cover the distances, and half the pairs, or their starts and ends."""
        if self.deal((key, length, "by"), (True, False)):
            return self.apart(key, length)
        if length <= _ALL_PAIRS_UP_TO:
            return self.deal((key, length), list(combinations(range(length), 2)))
        is_start = self.deal((key, length), (True, False))
        number = 1 + self.position((key, is_start), length - 1)
        if is_start:
            return number - 1, self.randrange(number, length)
        return self.randrange(number), number

    def apart(self, key: Hashable, length: int) -> tuple[int, int]:
        """Two positions, at each distance in turn."""
        distance = 1 + self.position((key, "distance"), length - 1)
        start = self.deal((key, length, distance), range(length - distance))
        return start, start + distance


class Questions(ABC):
    """The inputs of one task, with the symbols of one seed. A draw that fails gives None."""

    schema: Schema
    checks: Mapping[str, str]
    """The kinds of `variant`, each with the ability that it tests."""
    short_schema: Schema | None = None
    """The schema without the longer inputs, for a model that cannot be built for them."""
    coverage = 3_000
    """The questions to ask before an ability may hold, so that each kind of input is met."""
    warnings: tuple[str, ...] = ()
    asks_training = True
    """Whether `rule` covers the training examples. Most models that read text never see them."""
    sizes: Sequence[int] = ()
    """The steps of a capacity curve, which `of_size` draws."""
    has_own_eval = True
    """Whether the eval examples are known to be like those of training, and not under test."""

    trained: Tokens = ()
    """The symbols that training holds."""
    unseen: Tokens = ()
    """The symbols that the schema lists, and training never holds."""
    unlisted: Tokens = ()

    @abstractmethod
    def training(self) -> tuple[list[Example], list[Example]]:
        """The training and eval examples."""

    @abstractmethod
    def familiar(self, deck: Deck) -> Input | None:
        """An input like those of training."""

    @abstractmethod
    def answer(self, given: Input) -> Answer: ...

    def minimal_pair(self, deck: Deck) -> tuple[Input, Input] | None:
        """Two inputs that barely differ, and need different answers."""
        return None

    def longer(self, given: Input, deck: Deck) -> Input | None:
        """A longer input than training has, to compare with this familiar one."""
        return None

    def of_size(self, size: int, deck: Deck) -> Input | None:
        return None

    def variant(self, check: str, given: Input, deck: Deck) -> Input | None:
        """A familiar input in the symbols that a check tests."""
        used = self.variables(given)
        symbols = {"renamed": self.trained, "unseen": self.unseen, "unlisted": self.unlisted}[check]
        if check != "renamed" and used:
            used = used if deck.random() < 0.5 else some_of(used, deck)
            # A familiar answer would show nothing about new symbols.
            answered = self.variables(self.answer(given))
            if answered and not set(answered) & set(used):
                used[0] = deck.choice(answered)
        return renamed_to(symbols, used, given, deck)

    def chance(self, given: Input) -> float:
        """How often guessing is right: a class, or each symbol of the answer from the input."""
        if isinstance(answer := self.answer(given), str):
            return 1 / len(self.schema.classes)
        counts = Counter(token for token in given.all_tokens if token not in self._markers)
        odds = [counts[token] / counts.total() for token in answer if token in counts]
        return prod(odds) if odds else 0.0

    def facets(self, given: Input) -> Facets:
        is_marker = self._markers.__contains__
        tokens, *second = (list(filterfalse(is_marker, part)) for part in given if part)
        found: Facets = {
            "length": max(map(len, [tokens, *second])),
            "distinct": len(self.variables(given)),
        }
        if given.tokens[0] in self._markers:
            found["marker"] = given.tokens[0]
        if isinstance(answer := self.answer(given), str):
            found["answer"] = answer
        elif len(answer) == 1 and answer[0] in tokens:
            position = tokens.index(answer[0])
            found |= {"position": position + 1, "from_end": len(tokens) - position}
            found["deciding_symbol"] = answer[0]
        return found | (_shape(tokens) if tokens else {})

    def smaller(self, given: Input) -> Iterator[Input]:
        """Inputs with fewer tokens that the same check could have asked."""
        yield from ()

    def counterpart(self, given: Input, twin: Input) -> Callable[[Input], Input] | None:
        """What turns a part of a variant into that part of its familiar twin, if that is known."""
        names = dict(zip(given.all_tokens, twin.all_tokens, strict=False))
        return (lambda part: part.renamed(names)) if given.renamed(names) == twin else None

    def mistake(self, given: Input, got: Answer) -> str | None:
        """What is wrong with an answer, such as "misses a repeat", if the task has words for it."""
        return None

    def shown(self, given: Input) -> str:
        return str(given)

    def new_symbols(self, given: Input) -> set[str]:
        """The input's symbols that training never held."""
        return self._new.intersection(given.all_tokens)

    def variables(self, held: Input | Answer) -> list[str]:
        """The symbols of an input or an answer, each once, in order."""
        tokens = held.all_tokens if isinstance(held, Input) else held
        distinct = () if isinstance(tokens, str) else dict.fromkeys(tokens)
        return list(filterfalse(self._markers.__contains__, distinct))

    def example(self, given: Input) -> Example:
        return Example(given, self.answer(given))

    def withheld(self, given: Input) -> tuple[int, ...] | None:
        """The positions in the answer of what training withheld."""
        answer, new = self.answer(given), self.new_symbols(given)
        if isinstance(answer, str):
            return None
        return tuple(position for position, token in enumerate(answer) if token in new)

    @cached_property
    def _markers(self) -> frozenset[str]:
        return frozenset(self.schema.markers)

    @cached_property
    def _new(self) -> set[str]:
        return {*self.unseen, *self.unlisted}


class Auditable(Task):
    """A task that an audit can ask."""

    unused_in_audit: ClassVar[frozenset[str]] = frozenset({"test_size"})
    """The settings that only `run` reads."""

    @abstractmethod
    def questions(self, seed: str) -> Questions: ...


def symbol_names(count: int, taken: Sequence[str] = ()) -> list[str]:
    """`a0`, `b0`, … `z0`, `a1`, and so on, apart from those that are taken."""
    names = (f"{ascii_lowercase[n % 26]}{n // 26}" for n in range(count + len(taken)))
    barred = set(taken)
    return [name for name in names if name not in barred][:count]


def some_of(used: Sequence[str], deck: Deck) -> list[str]:
    """One, all but one or any number of the symbols: the first ones, the last, or random ones."""
    order = deck.choice([used, used[::-1], *[deck.sample(used, len(used))] * 2])
    most = max(len(used) - 1, 1)
    return list(order[: deck.choice([1, most, deck.randint(1, most), deck.randint(1, most)])])


def renamed_to(symbols: Tokens, old: Sequence[str], given: Input, deck: Deck) -> Input | None:
    """The input with different ones of these symbols in place of the old ones."""
    if not 0 < len(old) <= len(symbols):
        return None
    return given.renamed(dict(zip(old, deck.sample(symbols, len(old)), strict=True)))


def cuts(given: Input) -> Iterator[Input]:
    """The input with a stretch of tokens cut out. A pair loses matching or mirrored stretches."""
    length = given.length
    for size in sorted({length // 2, length // 4, 4, 3, 2, 1} - {0}):
        for start in range(0, length, 1 if size <= 4 else size // 4):
            cut = set(range(start, start + size))
            if given.pair is None:
                yield Input(_without(given.tokens, cut))
                continue
            mirror, shifted = {length - 1 - n for n in cut}, {n - 1 for n in cut}
            together = [(cut, cut), (cut, mirror), (cut | mirror, cut | mirror)]
            apart = [(cut, shifted), (shifted, cut), (cut, set()), (set(), cut)]
            for left, right in together + apart:
                yield Input(_without(given.tokens, left), _without(given.pair, right))


def _without(tokens: Tokens, positions: set[int]) -> Tokens:
    return tuple(token for position, token in enumerate(tokens) if position not in positions)


def _shape(tokens: list[str]) -> Facets:
    found: Facets = {"first_symbol": tokens[0], "last_symbol": tokens[-1]}
    found["repeats"] = max(Counter(tokens).values())
    if found["repeats"] > 1 and (run := max(len(list(own)) for _, own in groupby(tokens))) > 1:
        found["run"] = run
    if len(tokens) > 1 and tokens[0] == tokens[-1]:
        found["shape"] = "a palindrome" if tokens == tokens[::-1] else "equal ends"
    elif len(tokens) > 2 and sorted(tokens) in (tokens, tokens[::-1]):
        found["shape"] = "symbols in the schema's order"
    return found
