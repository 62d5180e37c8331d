"""How an audit's training data and questions follow from a rule's two methods."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from random import Random
from typing import Any
from zlib import crc32

from nested_models.errors import InputError
from nested_models.tasks.corpora import corpus
from nested_models.tasks.examples import Answer, Example, Input, Tokens
from nested_models.tasks.questions import (
    NEW_SYMBOLS,
    RECOMBINATION,
    Deck,
    Facets,
    Questions,
    cuts,
    renamed_to,
    some_of,
    symbol_names,
)
from nested_models.tasks.survey import survey_of, symbols_for

MAX_TOKENS = 100_000_000
"""The most tokens in all the examples of a task."""
_TRIES = 12
_PATIENCE = 2_000
"""After so many failed draws in a row, training gives up."""


class RuleQuestions(Questions):
    """Renames a rule's samples, so that training withholds some symbols, company and roles.

    The seed deals the symbols out. No training input mixes the vocabularies V1 and V2, and each
    class has one of them. An eighth of each never stands first in an input, and another eighth
    never first in an answer. With `count`, V1 and V2 have so many words of the corpus in all.
    """

    def __init__(self, rule: Any, seed: str, count: int = 0) -> None:
        self.rule, self.seed, self.survey = rule, seed, survey_of(rule)
        self._mix, self._answer_of = getattr(rule, "mix", 0), cache(self.survey.answer)
        trained, whole = self.survey.trained, self.survey.whole
        if (rule.train_size + rule.eval_size) * trained.max_input_length > MAX_TOKENS:
            raise InputError(
                f"{rule.name}: training would pass {MAX_TOKENS:,} tokens; lower task.train_size"
            )
        size, shared = self.survey.symbols, getattr(rule, "shared", 0)
        names = symbol_names(4 * size + shared, rule.markers)
        self.unlisted = tuple(names[2 : 4 * size : 4])
        listed = sorted({*names} - {*self.unlisted})
        dealt = tuple(Deck(seed).sample(listed, len(listed)))
        v1, v2, self.unseen = (dealt[n * size : (n + 1) * size] for n in range(3))
        if count:
            v1, v2, self.unseen, self.unlisted = self._words(count)
            listed, trained = (
                sorted(v1 + v2 + self.unseen),
                replace(trained, corpus=corpus("pretest")),
            )
        self._own, self._shared = (v1, v2), dealt[3 * size :]
        self.trained = v1 + v2 + self._shared
        self._side_of = {symbol: side for side in (0, 1) for symbol in self._own[side]}
        few = len(v1) // 8 if rule.withholds_roles else 0
        self._never_first = v1[:few] + v2[:few]
        self._never_answered = () if trained.classes else v1[few : 2 * few] + v2[few : 2 * few]

        listing = partial(replace, symbols=tuple(listed), unlisted=size, interchangeable=True)
        self.schema = listing(trained)
        self._trained_length = max(trained.max_input_length, trained.max_pair_length)
        if max(whole.max_input_length, whole.max_pair_length) > self._trained_length:
            longest = max(self._trained_length, trained.max_target_length)
            self.short_schema = self.schema
            self.schema = listing(
                whole, classes=trained.classes, corpus=trained.corpus, training_length=longest
            )

        if whole.classes != trained.classes:
            self.warnings = (
                f"{rule.name}: longer inputs have classes that training lacks, which no model can "
                "name; length is tested only on those that have a trained class, if there are any",
            )
        has_sides = self._side(self.survey.sample(rule.sizes[-1], Deck(seed))) is not None
        applies = {"swapped": has_sides, "moved": few > 0, "mixed": True, "renamed": True}
        self.checks = {check: RECOMBINATION for check in applies if applies[check]}
        self.checks |= dict.fromkeys(["unseen", "unlisted"], NEW_SYMBOLS)

    def _words(self, count: int) -> tuple[Tokens, ...]:
        """V1, V2, and the unseen and unlisted words. A larger count only adds to V1 and V2."""
        rule, size, fewest = self.rule, self.survey.symbols, self.survey.fewest_trained
        if getattr(rule, "shared", 0):
            raise InputError("task.shared does not go with a chosen number of training symbols")
        if not fewest <= count <= (most := rule.train_size // 3):
            raise InputError(
                f"{rule.name} takes from {fewest} training symbols to a third of task.train_size, "
                f"which is {most:,}, and not {count:,}"
            )
        free = [word for word in corpus("pretest") if word not in rule.markers]
        words = tuple(Deck(self.seed).sample(free, len(free)))
        trained = words[2 * size :][:count]
        return trained[::2], trained[1::2], words[:size], words[size : 2 * size]

    def training(self) -> tuple[list[Example], list[Example]]:
        train = self.examples(self.rule.train_size, Deck(f"{self.seed} train"))
        return train, self.examples(self.rule.eval_size, Deck(f"{self.seed} eval"))

    def examples(self, count: int, deck: Deck) -> list[Example]:
        """A hash keeps a quarter of all inputs out of training, so every size has new ones."""
        examples: list[Example] = []
        misses = 0
        while len(examples) < count:
            drawn, misses = self._sample(self.rule.sizes, deck), misses + 1
            for _ in range(3 if drawn else 0):
                placed = self._placed([drawn], deck, verifies=False)
                if placed and crc32(f"{self.seed} {placed[0].input}".encode()) % 4:
                    examples.append(placed[0])
                    misses = 0
                    break
            if misses > _PATIENCE:
                raise InputError(f"the rule {self.rule.name}: sample gives no usable inputs")
        return examples

    def familiar(self, deck: Deck) -> Input | None:
        placed = self._placed([self._sample(self.rule.sizes, deck)], deck)
        return placed[0].input if placed else None

    def answer(self, given: Input) -> Answer:
        if (answer := self._answer_of(given)) is None:
            raise InputError(
                f"the rule {self.rule.name}: its answer changes under renaming, since "
                f"{str(given)!r} has none"
            )
        return answer

    def minimal_pair(self, deck: Deck) -> tuple[Input, Input] | None:
        # A longer input has more positions to cover.
        sizes = deck.pile("sizes") or [n for n in self.rule.sizes for _ in range(n)]
        size = deck.deal("sizes", sizes)
        symbols = symbols_for(size, self.rule.markers)[0]
        if not (inputs := self.rule.minimal_pair(symbols, size, deck)):
            if not (drawn := self._sample([size], deck)):
                return None
            inputs = drawn.input, self._edited(drawn, symbols, deck)
        pair = [self._well_formed(given, self.survey.trained) for given in inputs]
        placed = self._placed(pair, deck)
        if not placed or placed[0].target == placed[1].target:
            return None
        return placed[0].input, placed[1].input

    def longer(self, given: Input, deck: Deck) -> Input | None:
        if self.short_schema is None:
            return None
        trained = self.rule.sizes[-1]
        most = self.rule.stretch * trained
        # Twice the trained size and the greatest size come up more often than the others.
        sizes = [*range(trained + 1, most), *[2 * trained] * 2 * trained, *[most] * most]
        like = self.answer(given) if self.schema.classes else None
        placed = self._placed([self._sample(sizes, deck, like)], deck)
        return placed[0].input if placed else None

    def variant(self, check: str, given: Input, deck: Deck) -> Input | None:
        used, example = self.variables(given), self.example(given)
        if check not in ("swapped", "moved", "mixed"):
            return super().variant(check, given, deck)
        if (side := next((self._side_of[s] for s in used if s in self._side_of), None)) is None:
            return None
        if check == "mixed":
            mixed = renamed_to(self._own[1 - side], some_of(used, deck), given, deck)
            return mixed if len(used) > 1 else None
        if check == "swapped":
            return renamed_to(self._own[1 - (self._side(example) or 0)], used, given, deck)
        old, withheld = deck.choice(self._roles(example))
        free = (s for s in withheld if self._side_of[s] == side and s not in used)
        return renamed_to(tuple(free), [old], given, deck)

    def chance(self, given: Input) -> float:
        return self.rule.guessing(given) or super().chance(given)

    def facets(self, given: Input) -> Facets:
        found = super().facets(given) | {"vocabulary": self._vocabulary(self.example(given))}
        found |= self.rule.facets(given)
        if (decider := found.get("deciding_symbol")) in self._new:
            found["decider"] = "a new symbol"
        elif found["vocabulary"] == "both vocabularies" and decider in self._side_of:
            sides = [self._side_of.get(token) for token in given.all_tokens]
            if sides.count(self._side_of[decider]) < sides.count(1 - self._side_of[decider]):
                found["decider"] = "the rarer vocabulary"
        return found

    def mistake(self, given: Input, got: Answer) -> str | None:
        return self.rule.mistakes.get(self.answer(given)) if got in self.schema.classes else None

    def smaller(self, given: Input) -> Iterator[Input]:
        vocabulary = self._vocabulary(self.example(given))
        is_long = given.length > self._trained_length
        shortest = self._trained_length + 1 if is_long else self.survey.shortest
        for cut in cuts(given):
            if cut != given and cut.length >= shortest:
                example = self._well_formed(cut, self.schema)
                if example and self._vocabulary(example) == vocabulary:
                    yield cut

    def _sample(self, sizes: Sequence[int], deck: Deck, like: Answer | None = None) -> Any:
        """Classes take turns. A sample of another class is kept for that one's turn."""
        classes = self.schema.classes
        wanted = like or (deck.deal("class", classes) if classes else "")
        limits = self.schema if sizes[-1] > self.rule.sizes[-1] else self.survey.trained
        for _ in range(4):
            size = deck.deal(("size", wanted, len(sizes), sizes[-1]), sizes)
            spare = deck.pile(("spare", size, wanted))
            for _ in range(_TRIES):
                if spare:
                    return spare.pop()
                if _fits(example := self.survey.sample(size, deck), limits):
                    deck.pile(("spare", size, example.target if classes else "")).append(example)
        return None

    def _placed(
        self, examples: Sequence[Example | None], deck: Deck, verifies: bool = True
    ) -> list[Example] | None:
        """The examples under one renaming, to symbols that training would give one of them.

        Thousands of questions verify that the rule allows this, so training need not.
        """
        if len(own := list(filter(None, examples))) < len(examples):
            return None
        if (side := self._side(deck.choice(own))) is None:
            side = deck.getrandbits(1)
        vocabulary = self._own[side ^ (deck.random() < self._mix)] + self._shared
        used = self.variables(sum((example.input.all_tokens for example in own), ()))
        barred = [pair for example in own for pair in self._roles(example)]
        for _ in range(_TRIES if len(used) <= len(vocabulary) else 0):
            names = dict(zip(used, deck.sample(vocabulary, len(used)), strict=True))
            if not any(names[symbol] in withheld for symbol, withheld in barred):
                rename = self.survey.renamed if verifies else Example.renamed
                return [rename(example, names) for example in own]
        return None

    def _edited(self, example: Example, symbols: Tokens, deck: Random) -> Input:
        """The input with one token replaced or two exchanged, so that its answer changes."""
        given, markers = example.input, self.rule.markers
        tokens, split = given.all_tokens, len(given.tokens)
        for _ in range(4 * _TRIES):
            edited, i, j = list(tokens), *deck.choices(range(len(tokens)), k=2)
            if (tokens[i] in markers) != (tokens[j] in markers) or deck.random() < 0.25:
                edited[i] = deck.choice(markers if tokens[i] in markers else symbols)
            elif deck.random() < 0.5:
                edited[i] = tokens[j]
            else:
                edited[i], edited[j] = tokens[j], tokens[i]
            other = Input(tuple(edited[:split]), given.pair and tuple(edited[split:]))
            if (found := self._well_formed(other, self.schema)) and found.target != example.target:
                return other
        return given

    def _well_formed(self, given: Input, limits: Any) -> Example | None:
        """The example for an edited input, or None if `answer` rejects it or raises on it."""
        with suppress(InputError):
            if () not in given and (answer := self.survey.answer(given)) is not None:
                return example if _fits(example := Example(given, answer), limits) else None
        return None

    def _side(self, example: Example) -> int | None:
        side, classes = self.rule.side(example), self.schema.classes
        return classes.index(example.target) % 2 if side is None and classes else side

    def _roles(self, example: Example) -> list[tuple[str, Tokens]]:
        """The first symbol of its input and of its answer, each with those barred from there."""
        roles = (example.input, self._never_first), (example.target, self._never_answered)
        return [(s, barred) for held, barred in roles if barred for s in self.variables(held)[:1]]

    def _vocabulary(self, example: Example) -> str:
        used = self.variables(example.input)
        if new := self._new.intersection(used):
            kind = "unseen" if new.isdisjoint(self.unlisted) else "unlisted"
            return f"{kind} symbols" + " among others" * (len(new) < len(used))
        sides = {self._side_of[symbol] for symbol in used if symbol in self._side_of}
        if len(sides) == 2:
            return "both vocabularies"
        if sides and self._side(example) not in (None, *sides):
            return "the other class's vocabulary"
        is_moved = any(symbol in withheld for symbol, withheld in self._roles(example))
        return "a symbol in a new role" if is_moved else "the trained vocabulary"


def _fits(example: Example, schema: Any) -> bool:
    """Whether a model that is built for the schema can read the input and give the answer."""
    (tokens, pair), answer = example.input, example.target
    if len(tokens) > schema.max_input_length or len(pair or ()) > schema.max_pair_length:
        return False
    if schema.classes or isinstance(answer, str):
        return answer in schema.classes
    known = (*example.input.all_tokens, *(() if schema.targets_in_input else schema.markers))
    return len(answer) <= schema.max_target_length and set(known).issuperset(answer)
