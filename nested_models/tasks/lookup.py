"""Tasks that bind values to names in the input, and then ask for them at blanks."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from random import Random
from typing import ClassVar, Self

import numpy as np
from pydantic import Field, model_validator

from nested_models.errors import InputError
from nested_models.tasks.base import MAX_EXAMPLES, MAX_LENGTH, Data, Example, Input, Tokens
from nested_models.tasks.questions import Facets
from nested_models.tasks.rule import BaseRule, Rule
from nested_models.tasks.validation import held_out, renamed

BLANK = "?"
_NOTABLE_OVERLAP = 0.01

Pools = tuple[list[str], list[str]]
"""Names, and values."""


class Lookup(BaseRule):
    """Half of the symbols are names, and half are values. The target is what fills each blank.

    In an audit, any symbol may be a name or a value, and an input has one blank.
    """

    symbols: int = Field(ge=4, le=100_000, multiple_of=2)
    withheld: int = Field(0, ge=0, multiple_of=2)
    """So many symbols, half of each kind, are all that the test uses, and none is in training."""
    train_size: int = Field(100_000, ge=1, le=MAX_EXAMPLES)
    test_size: int = Field(2_000, ge=1, le=MAX_EXAMPLES)

    blank = BLANK
    eval_size: ClassVar[int] = 2_000
    """The size of the eval split in an audit. `run` has none."""
    unused_in_audit = frozenset(
        {"symbols", "withheld", "test_size", "test_pairs", "test_depth", "length"}
    )
    initial: ClassVar[str]
    """The letter with which names start."""
    harder: ClassVar[str]
    """The settings that make an example need more names, for messages."""

    @abstractmethod
    def difficulties(self, for_test: bool) -> range:
        """The numbers of pairs, or the depths, that a split has."""

    @abstractmethod
    def needs(self, difficulty: int) -> tuple[int, int]:
        """The names in an example, which are at least as many as its values, and its tokens."""

    @abstractmethod
    def problem(self, difficulty: int, pools: Pools, rng: Random) -> tuple[Tokens, Tokens]:
        """An input and its target."""

    @model_validator(mode="after")
    def _possible(self) -> Self:
        trained, tested = self.symbols - self.withheld, self.withheld or self.symbols
        for side, symbols, for_test in (("training", trained, False), ("the test", tested, True)):
            names, tokens = self.needs(self.difficulties(for_test)[-1])
            if symbols < 2 * names:
                raise ValueError(
                    f"withheld={self.withheld} of symbols={self.symbols} leaves {side} "
                    f"{max(symbols, 0)}, and it needs {2 * names}; give it more, or lower "
                    f"{self.harder}"
                )
            if tokens > MAX_LENGTH:
                raise ValueError(f"{side} would have {tokens:,} tokens; the most is {MAX_LENGTH:,}")
        return self

    def generate(self, rng: np.random.Generator) -> Data:
        random, half, cut = Random(int(rng.integers(2**63))), self.symbols // 2, self.withheld // 2
        numbers = [f"{number:0{len(str(half - 1))}}" for number in range(half)]
        names, values = (
            random.sample([initial + number for number in numbers], half)
            for initial in (self.initial, "v")
        )

        def draw(count: int, pools: Pools, for_test: bool) -> list[Example]:
            levels = np.resize(self.difficulties(for_test), count).tolist()
            drawn = ((level, *self.problem(level, pools, random)) for level in levels)
            return [Example(Input(given), target, length=level) for level, given, target in drawn]

        data = Data.of(
            train=draw(self.train_size, (names[cut:], values[cut:]), False),
            test=draw(self.test_size, (names[: cut or half], values[: cut or half]), True),
            symbols=tuple(sorted(names + values)),
            markers=self.markers,
            blank=BLANK,
            interchangeable=True,
        )
        seen = sum(bool(example.seen) for example in data.test) / len(data.test)
        overlap = (
            f"{self.name}: {seen:.0%} of the test inputs are in training too; raise task.symbols, "
            "or read unseen_accuracy, which scores the rest"
        )
        return replace(data, warnings=(overlap,)) if seen >= _NOTABLE_OVERLAP else data

    def shifted_validation(self, data: Data, rng: np.random.Generator) -> Data:
        """Another draw at the test's difficulties, with training's symbols split anew."""
        if not self.withheld:
            other, tested = self.generate(rng), {example.input for example in data.test}
            fresh = [example for example in other.test if example.input not in tested]
            return Data(data.schema, data.train, fresh) if fresh else held_out(data, rng)
        trained = sorted({t for e in data.train for t in e.input.tokens} - set(self.markers))
        if len(trained) != self.symbols - self.withheld:
            raise InputError("training does not hold all its symbols; raise task.train_size")
        share = 2 * round(len(trained) * self.withheld / self.symbols / 2)
        least = 2 * self.needs(self.difficulties(True)[-1])[0]
        inner = self.replace(symbols=len(trained), withheld=max(share, least)).generate(rng)
        inner = renamed(inner, dict(zip(inner.schema.symbols, trained, strict=True)))
        return Data(data.schema, inner.train, inner.test)


class Recall(Lookup):
    """Multi-query associative recall: `k1 v7 k4 v2 . k4 ? . . k1 ?` is `v2 v7`.

    As in Zoology (Arora et al., 2023), the pairs come first, and each key is asked once, later.
    The chance that a query takes the nth slot after the pairs falls as 1/n.
    """

    label: str = "Associative recall"
    symbols: int = Field(256, ge=4, le=100_000, multiple_of=2)
    pairs: int = Field(4, ge=1)
    test_pairs: int | None = Field(None, ge=1)
    length: int = Field(64, ge=0)
    """Dots fill a shorter input up to this length. A pair and its query take four tokens."""

    markers = (".", BLANK)
    initial = "k"
    harder = "pairs or test_pairs"

    def difficulties(self, for_test: bool) -> range:
        pairs = (for_test and self.test_pairs) or self.pairs
        return range(pairs, pairs + 1)

    def needs(self, difficulty: int) -> tuple[int, int]:
        return difficulty, max(self.length, 4 * difficulty)

    def problem(self, difficulty: int, pools: Pools, rng: Random) -> tuple[Tokens, Tokens]:
        bound = dict(zip(*(rng.sample(pool, difficulty) for pool in pools), strict=True))
        rest = ["."] * (self.needs(difficulty)[1] - 2 * difficulty)
        # Weighted sampling without replacement: the first to arrive, at rates of 1/n.
        arrivals = {2 * n: rng.expovariate(1 / (n + 1)) for n in range(len(rest) // 2)}
        slots = rng.sample(sorted(arrivals, key=arrivals.__getitem__)[:difficulty], difficulty)
        for slot, key in zip(slots, bound, strict=True):
            rest[slot : slot + 2] = key, BLANK
        pairs = [token for pair in bound.items() for token in pair]
        return (*pairs, *rest), tuple(bound[rest[slot]] for slot in sorted(slots))

    def chance(self, data: Data) -> float:
        """The accuracy of guessing each answer among the values in the input."""
        pairs = self.difficulties(True)[0]
        return float(pairs**-pairs)

    @property
    def sizes(self) -> range:
        return range(min(2, self.pairs), self.pairs + 1)

    def sample(self, symbols: Sequence[str], size: int, rng: Random) -> Input:
        pairs = rng.sample(symbols, 2 * size)
        return Input((*pairs, ".", rng.choice(pairs[::2]), BLANK))

    def answer(self, given: Input) -> Tokens | None:
        pairs, query = given.tokens[:-3], given.tokens[-3:]
        if query[::2] != self.markers or len(pairs) % 2 or {*pairs} & {*self.markers}:
            return None
        value = dict(zip(pairs[::2], pairs[1::2], strict=True)).get(query[1])
        return (value,) if value and len(set(pairs)) == len(pairs) else None

    def guessing(self, given: Input) -> float:
        return 2 / (len(given.tokens) - 3)


def execute(tokens: Tokens) -> dict[str, tuple[str, int]] | None:
    """Each variable's last value in a program such as `x = a , y = x , x ~ y , x ?`, with the
    number of statements that took it there.

    A symbol is a variable from its first assignment on. None if the program is not well formed.
    """
    held: dict[str, tuple[str, int]] = {}
    constants, others = {"=", "~", ",", BLANK}, tokens[2::4]
    is_shaped = len(tokens) % 4 == 2 and tokens[-1] == BLANK and {*tokens[3::4]} == {","}
    if not is_shaped or not constants.isdisjoint(others):
        return None
    for name, operator, other in zip(tokens[::4], tokens[1::4], others, strict=False):
        if name in constants or name == other:
            return None
        value, steps = held.get(other) or (other, 0)
        if operator == "~" and name in held and steps:
            held[other] = held[name][0], held[name][1] + 1
        elif operator != "=":
            return None
        held[name] = value, steps + 1
        constants.add(value)
    return held if tokens[-2] in held else None


class Program(BaseRule):
    """A rule whose inputs `execute` runs."""

    def answer(self, given: Input) -> Tokens | None:
        held = execute(given.tokens)
        return held[given.tokens[-2]][:1] if held else None

    def guessing(self, given: Input) -> float:
        """A guess picks one of the values in the input."""
        return 1 / len({*given.tokens[2::4]} - {*given.tokens[::4]})

    def facets(self, given: Input) -> Facets:
        return {"steps": (execute(given.tokens) or {})[given.tokens[-2]][1]}


class Assignments(Lookup, Program):
    """Follow a chain of assignments: `x1 = v3 , x5 = v0 , x2 = x1 , x7 = x5 , x2 ?` is `v3`.

    The chains of an input have one depth and different values, and are interleaved at random.
    `run` asks for the last name of a chain. In an audit, half of the questions ask for any name.
    """

    label: str = "Chains of assignments"
    symbols: int = Field(80, ge=4, le=100_000, multiple_of=2)
    depth: int = Field(3, ge=1)
    """The most assignments in a chain. Each depth up to this is equally common."""
    test_depth: int | None = Field(None, ge=1)
    """If set, every chain of the test has this depth."""
    distractors: int = Field(1, ge=1)
    """The chains that are not asked for."""

    markers = ("=", ",", BLANK)
    initial = "x"
    harder = "depth, test_depth or distractors"

    def difficulties(self, for_test: bool) -> range:
        if for_test and self.test_depth:
            return range(self.test_depth, self.test_depth + 1)
        return range(1, self.depth + 1)

    def needs(self, difficulty: int) -> tuple[int, int]:
        names = difficulty * (self.distractors + 1)
        return names, 4 * names + 2

    def problem(self, difficulty: int, pools: Pools, rng: Random) -> tuple[Tokens, Tokens]:
        tokens, [(value, *_, end), *_] = _chains(self.distractors + 1, difficulty, pools, rng)
        return (*tokens, end, BLANK), (value,)

    def chance(self, data: Data) -> float:
        """The accuracy of guessing among the values in the input."""
        return 1 / (self.distractors + 1)

    @property
    def sizes(self) -> range:
        return self.difficulties(for_test=False)

    def sample(self, symbols: Sequence[str], size: int, rng: Random) -> Input:
        return self.minimal_pair(symbols, size, rng)[0]

    def minimal_pair(self, symbols: Sequence[str], size: int, rng: Random) -> tuple[Input, Input]:
        """The second input asks at the same step of another chain, or exchanges two values."""
        count = rng.randint(1, min(self.distractors, len(symbols) // (size + 1) - 1)) + 1
        pools = list(symbols[count:]), list(symbols[:count])
        tokens, (chain, other, *_) = _chains(count, size, pools, rng)
        step = size if rng.random() < 0.5 else rng.randint(1, size)
        given = Input((*tokens, chain[step], BLANK))
        if rng.random() < 0.5:
            return given, Input((*tokens, other[step], BLANK))
        return given, given.renamed({chain[0]: other[0], other[0]: chain[0]})


def _chains(count: int, depth: int, pools: Pools, rng: Random) -> tuple[list[str], list[list[str]]]:
    """The interleaved statements of so many chains, and each chain: its value, then its names."""
    turns = rng.sample(range(count), depth * count, counts=[depth] * count)
    tokens, chains = [], [[value] for value in rng.sample(pools[1], count)]
    for turn, name in zip(turns, rng.sample(pools[0], len(turns)), strict=True):
        tokens += [name, "=", chains[turn][-1], ","]
        chains[turn].append(name)
    return tokens, chains


class Rebinding(Rule, Program):
    """Overwrite, copy and swap: `x = a , y = x , x = b , x ~ y , x ?` is `a`.

    A copy keeps the value of its time, and `~` swaps two variables. The size counts statements.
    """

    label: str = "Rebinding"
    min_size: int = Field(3, ge=3)
    max_size: int = Field(8, ge=3, le=MAX_LENGTH)

    markers = ("=", "~", ",", BLANK)
    blank = BLANK

    def sample(self, symbols: Sequence[str], size: int, rng: Random) -> Input:
        fresh = rng.sample(symbols, size + 5)
        names, values = [fresh.pop(), fresh.pop()], [fresh.pop(), fresh.pop()]
        spare = [fresh.pop() for _ in range(rng.randint(0, min(3, size - 2)))]
        lines = [[name, "=", value, ","] for name, value in zip(names, values, strict=True)]
        kind = ""
        for _ in range(size - 2):
            name, other = rng.sample(names, 2)
            if kind == "copy" and rng.random() < 0.5:
                kind, name = "set", lines[-1][2]  # The source changes, and its copy must not.
            else:
                kind = rng.choice(("set", "copy", "copy", "swap", "swap"))
                if kind != "swap" and spare and rng.random() < 0.5:
                    names.append(name := spare.pop())
            if kind == "set":
                values.append(other := fresh.pop() if rng.random() < 0.85 else rng.choice(values))
            lines.append([name, "~" if kind == "swap" else "=", other, ","])
        tokens = [token for line in lines for token in line]
        # Most questions concern a value that was moved.
        held = execute((*tokens, names[0], BLANK)) or {}
        [asked] = rng.choices(names, [min(held[name][1], 2) ** 3 for name in names])
        return Input((*tokens, asked, BLANK))
