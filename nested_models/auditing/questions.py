"""The questions of one task and seed, by check."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from nested_models.auditing.cells import Cells
from nested_models.auditing.deck import Deck
from nested_models.auditing.facets import Facets
from nested_models.tasks.base import Data, Schema
from nested_models.tasks.examples import Answer, Example, Input

SHARES = {
    "fit": 0.05,
    "held_out": 0.11,
    "swapped": 0.11,
    "mixed": 0.10,
    "unseen": 0.10,
    "renamed": 0.08,
    "minimal_pairs": 0.18,
    "longer": 0.27,
}
"""Every check, with its share of the questions."""
APART = ("fit", "longer")
"""The checks that are not about new inputs of trained length."""

_SPARE = 64
"""The predictions that timing a model and verifying its reload may take."""
_PATIENCE = 500
"""After so many draws in a row that give nothing new, a check's inputs have run out."""

Item = tuple[Input, ...]
"""One question, or the two of a minimal pair. It is right if all its answers are."""


class Domain(ABC):
    """The inputs of one task, with the symbols of one seed."""

    schema: Schema
    checks: Sequence[str]
    mistakes: Mapping[str, str] = {}
    """What a wrong class amounts to, by the right one."""

    @abstractmethod
    def training(self, seed: str) -> tuple[list[Example], list[Example]]:
        """The training and eval examples."""

    @abstractmethod
    def draw(self, check: str, number: int, deck: Deck) -> Item | None:
        """A check's next item, of which it has `number` so far; None to be asked again."""

    @abstractmethod
    def answer(self, given: Input) -> Answer: ...

    @abstractmethod
    def facets(self, given: Input) -> Facets: ...

    def symbols_of(self, given: Input) -> Collection[str]:
        """Those that no facet names, for cells of the inputs that hold a symbol or two."""
        return ()

    def smaller(self, given: Input) -> Iterator[Input]:
        """Inputs with fewer tokens that belong to the same checks."""
        yield from ()

    def example(self, given: Input) -> Example:
        return Example(given, self.answer(given))


@dataclass(frozen=True, kw_only=True)
class BatteryData(Data):
    """Its test set is every question once, shuffled so that order gives nothing away."""

    domain: Domain
    items: Mapping[str, Sequence[Item]] = field(repr=False)

    @cached_property
    def together(self) -> list[Item]:
        """Each new input of trained length, whichever check asks it."""
        items = (i for name, own in self.items.items() if name not in APART for i in own)
        return [(given,) for given in dict.fromkeys(given for item in items for given in item)]

    @cached_property
    def cells(self) -> dict[str | None, Cells]:
        """By check, and under None for `together`."""
        facets = {example.input: self.domain.facets(example.input) for example in self.test}
        items = {name: own for name, own in self.items.items() if own}
        cells: dict[str | None, Cells] = {
            name: Cells([facets[item[-1]] for item in own], len(own[0]))
            for name, own in items.items()
        }
        inputs = [given for (given,) in self.together]
        held = list(map(self.domain.symbols_of, inputs))
        return cells | {None: Cells([facets[given] for given in inputs], 1, held)}


def draw_data(domain: Domain, examples: int, seed: str) -> BatteryData:
    """Only `fit` asks what training holds. Within a check, no input is asked twice."""
    train, eval = domain.training(seed)
    budget = max(examples - _SPARE, examples // 4)
    trained = list(dict.fromkeys(example.input for example in train))
    known = {*trained, *(example.input for example in eval)}
    items: dict[str, list[Item]] = {}
    for check in domain.checks:
        deck, count = Deck(f"{seed} {check}"), int(budget * SHARES[check])
        if check == "fit":
            items[check] = [
                (given,) for given in deck.sample(trained, min(count or 1, len(trained)))
            ]
        else:
            count //= 2 if check == "minimal_pairs" else 1
            items[check] = _new_items(domain, check, count, set(known), deck)
    asked = list(dict.fromkeys(given for own in items.values() for item in own for given in item))
    Deck(f"{seed} order").shuffle(asked)
    test = [domain.example(given) for given in asked]
    return BatteryData(domain.schema, train, test, eval, domain=domain, items=items)


def _new_items(domain: Domain, check: str, count: int, taken: set[Input], deck: Deck) -> list[Item]:
    items: list[Item] = []
    misses = 0
    while len(items) < count and misses < _PATIENCE:
        item = domain.draw(check, len(items), deck)
        if item and taken.isdisjoint(item):
            items.append(item)
            taken.update(item)
            misses = 0
        else:
            misses += 1
    return items
