"""Tries out a rule before anything trains: it refuses a faulty one, and measures a sound one."""

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import lru_cache
from math import perm
from reprlib import repr as brief
from traceback import extract_tb
from typing import Any

from nested_models.errors import InputError, one_line
from nested_models.tasks.base import MAX_LENGTH, Schema
from nested_models.tasks.examples import Answer, Example, Input, Tokens, as_text
from nested_models.tasks.questions import Deck, symbol_names

FEWEST_SYMBOLS = 40
"""The fewest symbols in a vocabulary, and the fewest that `sample` is given."""
_SAMPLES, _LONG_SAMPLES = 600, 100
_CONSTANT = 0.95
"""A rule is refused if one answer is right on this share of its samples."""
_FEWEST_INPUTS = 1_000


class Survey:
    """Calls a rule's methods and checks what they give. It starts by trying out many samples."""

    trained: Schema
    """That of training. It lists no symbols."""
    whole: Schema
    """The same, with room for the longer inputs."""
    shortest: int
    symbols: int
    """The size of a vocabulary: enough for any trained input, and for most of the longest."""
    fewest_trained: int
    """The fewest symbols of two vocabularies that each have enough for any trained input."""

    def __init__(self, rule: Any) -> None:
        self.rule, sizes, markers, deck = rule, rule.sizes, rule.markers, Deck("survey")
        if not isinstance(markers, tuple) or any(str(m).split() != [m] for m in markers):
            raise self._fault(f"markers={markers!r}; give a tuple of words, such as ('Copy',)")
        usual = self._tried([*sizes, *[sizes[-1]] * (len(sizes) // 2)], _SAMPLES, deck)
        long = self._tried([rule.stretch * sizes[-1]], _LONG_SAMPLES, deck)
        twice = [[self.sample(sizes[-1], Deck(str(n))) for n in range(10)] for _ in range(2)]
        if twice[0] != twice[1]:
            raise self._fault(
                "sample must draw from rng alone, so that a seed gives the same inputs"
            )
        self._require_variety(usual)

        self.trained, self.whole = self._schema(usual), self._schema(usual + long)
        self.shortest = min(example.input.length for example in usual)
        few, many = (sorted(len(self._symbols_in(e.input)) for e in own) for own in (usual, long))
        self.symbols = max(2 * few[-1], many[3 * len(many) // 4], FEWEST_SYMBOLS)
        self.fewest_trained = max(2 * few[-1], FEWEST_SYMBOLS // 2)

    def sample(self, size: int, deck: Deck) -> Example:
        """One of the rule's samples, with its answer."""
        symbols, allowed = symbols_for(size, self.rule.markers)
        given = self._call("sample", symbols, size, deck)
        if not isinstance(given, Input) or any(isinstance(part, str) for part in given):
            raise self._fault(f"sample must return Input(a tuple of tokens), not {brief(given)}")
        given = Input(tuple(given.tokens), None if given.pair is None else tuple(given.pair))
        if not allowed.issuperset(given.all_tokens):
            stray = next(token for token in given.all_tokens if token not in allowed)
            raise self._fault(
                f"sample gave {brief(given.all_tokens)}, in which {stray!r} is not one of the "
                "symbols that it was given; if that token has a fixed meaning, add it to markers"
            )
        if () in given or (answer := self.answer(given)) is None:
            raise self._fault(
                f"sample gave {str(given)!r} for size {size}, which is not well formed: it is "
                "empty, or answer gives None"
            )
        return Example(given, answer)

    def answer(self, given: Input) -> Answer | None:
        answer = self._call("answer", given)
        if answer is None or isinstance(answer, str):
            return answer
        if not isinstance(answer, tuple | list):
            raise self._fault(
                f"answer gave {brief(answer)} for {str(given)!r}; it must give a class name, such "
                "as 'True', or a tuple of tokens"
            )
        return tuple(answer)

    def renamed(self, example: Example, names: Mapping[str, str]) -> Example:
        """The example in other symbols, once it is sure that the rule treats them alike."""
        other = example.renamed(names)
        if (answer := self.answer(other.input)) == other.target:
            return other
        said = answer and brief(answer if isinstance(answer, str) else " ".join(map(str, answer)))
        hint = "Tokens with a fixed meaning belong in markers"
        if example.target in example.input.all_tokens:
            hint = f"To answer with a token, return a tuple, as ({example.target!r},)"
        raise self._fault(
            f"its answer changes under renaming: {str(example.input)!r} gives "
            f"{as_text(example.target)!r}, but {str(other.input)!r} gives {said}. {hint}"
        )

    def _tried(self, sizes: Sequence[int], count: int, deck: Deck) -> list[Example]:
        """So many samples, each renamed at random."""
        examples, markers = [], self.rule.markers
        for _ in range(count):
            example = self.sample(size := deck.deal(count, sizes), deck)
            given, target = example.input, example.target
            answered = () if isinstance(target, str) else target
            if max(given.length, len(answered)) > MAX_LENGTH:
                raise self._fault(
                    f"size {size} gives over {MAX_LENGTH:,} tokens, which is the limit; lower its "
                    f"greatest size, which the longer inputs multiply by {self.rule.stretch}"
                )
            known = {*given.all_tokens, *markers}
            if stray := [token for token in answered if token not in known]:
                raise self._fault(
                    f"the answer to {str(given)!r} holds {stray[0]!r}, which is neither in the "
                    "input nor among the markers; add it to markers, or give a class name as a str"
                )
            used = self._symbols_in(given)
            names = deck.sample(symbols_for(4 * size + FEWEST_SYMBOLS, markers)[0], len(used))
            examples.append(self.renamed(example, dict(zip(used, names, strict=True))))
        return examples

    def _require_variety(self, examples: Sequence[Example]) -> None:
        [(commonest, count)] = Counter(example.target for example in examples).most_common(1)
        if count >= _CONSTANT * len(examples):
            given = next(example.input for example in examples if example.target == commonest)
            raise self._fault(
                f"a constant answer solves it: {as_text(commonest)!r} is right on {count} of "
                f"{len(examples)} samples, such as {str(given)!r}; make sample give the other "
                "answers more often"
            )
        patterns = {example.input.pattern(self.rule.markers) for example in examples}
        count = sum(perm(FEWEST_SYMBOLS, min(len(self._symbols_in(own)), 3)) for own in patterns)
        if count < _FEWEST_INPUTS:
            raise self._fault(
                f"{FEWEST_SYMBOLS} symbols give only {count} inputs, such as "
                f"{str(examples[0].input)!r}, which is too few to hold some out; use more symbols "
                "in each"
            )

    def _schema(self, examples: Sequence[Example]) -> Schema:
        for trait, what in (
            (lambda e: isinstance(e.target, str), "only one has a class name for its answer"),
            (lambda e: e.input.pair is None, "only one is a pair of sequences"),
        ):
            if len(kinds := {trait(example): str(example.input) for example in examples}) > 1:
                raise self._fault(f"of its samples {kinds[True]!r} and {kinds[False]!r}, {what}")
        return Schema.of(examples, symbols=(), markers=self.rule.markers, blank=self.rule.blank)

    def _symbols_in(self, given: Input) -> list[str]:
        return [t for t in dict.fromkeys(given.all_tokens) if t not in self.rule.markers]

    def _call(self, method: str, *arguments: Any) -> Any:
        try:
            return getattr(self.rule, method)(*arguments)
        except Exception as error:
            frame = extract_tb(error.__traceback__)[:2][-1]
            what = repr(str(arguments[0])) if method == "answer" else f"size {arguments[1]}"
            cause = f"{one_line(error)} ({frame.filename}, line {frame.lineno})"
            raise self._fault(f"{method} fails on {what} with {cause}") from error

    def _fault(self, reason: str) -> InputError:
        file = f" in {self.rule.named_in.name}" if self.rule.named_in else ""
        return InputError(f"the rule {self.rule.name}{file}: {reason}")


survey_of = lru_cache(maxsize=256)(Survey)


@lru_cache(maxsize=2_048)
def symbols_for(size: int, markers: Tokens) -> tuple[Tokens, frozenset[str]]:
    """The symbols that `sample` is given, and all the tokens that it may use."""
    symbols = tuple(symbol_names(max(4 * size, FEWEST_SYMBOLS), markers))
    return symbols, frozenset((*symbols, *markers))
