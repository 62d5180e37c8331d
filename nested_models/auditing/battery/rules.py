"""The second paper's four rules: their answers, their hard cases, and what decides each input."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import ClassVar

from nested_models.auditing.battery import sequences
from nested_models.auditing.deck import Deck
from nested_models.auditing.facets import Facets
from nested_models.tasks.examples import Answer, Input, Tokens


class Rule(ABC):
    """Training ties its first class to one vocabulary, and its second to the other."""

    classes: ClassVar[Tokens] = ()
    markers: ClassVar[Tokens] = ()
    has_pairs: ClassVar[bool] = False
    mistakes: ClassVar[Mapping[str, str]] = {}
    """What a wrong answer amounts to, by the right one."""

    @abstractmethod
    def answer(self, given: Input) -> Answer | None:
        """None where the rule gives no answer."""

    @abstractmethod
    def draw(self, is_first: bool, symbols: Tokens, length: int, deck: Deck) -> Input:
        """An input that is most likely of this class."""

    @abstractmethod
    def minimal_pair(self, symbols: Tokens, length: int, deck: Deck) -> tuple[Input, Input]:
        """The second is the one whose facets say where the two differ."""

    @abstractmethod
    def facets(self, given: Input) -> Facets:
        """Those that are particular to this rule."""

    def is_first(self, given: Input) -> bool:
        return self.answer(given) == self.classes[0]


class CopyDetection(Rule):
    classes = ("True", "False")
    has_pairs = True
    mistakes: ClassVar = {"True": "rejects a copy", "False": "misses a difference"}

    def answer(self, given: Input) -> Answer:
        return str(given.tokens == given.pair)

    def draw(self, is_first: bool, symbols: Tokens, length: int, deck: Deck) -> Input:
        tokens = sequences.sequence(symbols, length, deck)
        if is_first:
            return Input(tokens, tokens)
        return Input(*sequences.near_copy(tokens, symbols, deck))

    def minimal_pair(self, symbols: Tokens, length: int, deck: Deck) -> tuple[Input, Input]:
        tokens = sequences.sequence(symbols, length, deck)
        is_exchange = length > 1 and deck.deal(("exchange", length), (True, False, False, False))
        edit = sequences.exchanged if is_exchange else sequences.one_replaced
        return Input(tokens, tokens), Input(*deck.sample(edit(tokens, symbols, deck), 2))

    def facets(self, given: Input) -> Facets:
        first, second = given.tokens, given.pair or ()
        if first == second:
            return {}
        found: Facets = {"same": "set of symbols"} if set(first) == set(second) else {}
        if first[0] == second[0]:
            found["alike"] = "first token"
        differing = [i for i, (a, b) in enumerate(zip(first, second, strict=False)) if a != b]
        if len(first) != len(second):
            return found | _surplus(first, second, differing)
        found["kind"] = _difference(first, second, len(differing))
        return found | _deciding(differing, first, second)


class RepetitionDetection(Rule):
    classes = ("True", "False")
    mistakes: ClassVar = {"True": "misses a repeat", "False": "sees a repeat that is not there"}

    def answer(self, given: Input) -> Answer:
        return str(len(set(given.tokens)) < len(given.tokens))

    def draw(self, is_first: bool, symbols: Tokens, length: int, deck: Deck) -> Input:
        tokens = tuple(deck.sample(symbols, length))
        if not is_first or length == 1:
            return Input(tokens)
        match deck.deal(("repeats", length), (1, 1, 1, 1, 1, 1, 2, "triple", "any", "any")):
            case 1:
                return Input(sequences.repeated(tokens, deck))
            case 2:
                i, j = deck.sample(range(length), 2)
                tokens = tuple(tokens[i] if k == j else token for k, token in enumerate(tokens))
                return Input(sequences.repeated(tokens, deck))
            case "triple":
                same = deck.sample(range(length), min(3, length))
                return Input(tuple(tokens[same[0] if k in same else k] for k in range(length)))
        return Input(sequences.sequence(symbols, length, deck))

    def minimal_pair(self, symbols: Tokens, length: int, deck: Deck) -> tuple[Input, Input]:
        tokens = tuple(deck.sample(symbols, max(length, 2)))
        return Input(tokens), Input(sequences.repeated(tokens, deck))

    def facets(self, given: Input) -> Facets:
        return _repeats(given.tokens)


class CopyReverseDetection(Rule):
    classes = ("Copy", "Reverse")
    has_pairs = True
    mistakes: ClassVar = {
        "Copy": "takes a copy for a reversal",
        "Reverse": "takes a reversal for a copy",
    }

    def answer(self, given: Input) -> Answer | None:
        is_copy, is_reversal = given.pair == given.tokens, given.pair == given.tokens[::-1]
        return None if is_copy == is_reversal else "Copy" if is_copy else "Reverse"

    def draw(self, is_first: bool, symbols: Tokens, length: int, deck: Deck) -> Input:
        is_hard = deck.deal(("hard", is_first, length), (True, False))
        tokens = (_near_palindrome if is_hard else sequences.sequence)(symbols, length, deck)
        return Input(tokens, tokens if is_first else tokens[::-1])

    def minimal_pair(self, symbols: Tokens, length: int, deck: Deck) -> tuple[Input, Input]:
        tokens = _near_palindrome(symbols, length, deck)
        return Input(tokens, tokens), Input(tokens, tokens[::-1])

    def facets(self, given: Input) -> Facets:
        tokens = given.tokens
        differing = [i for i in range(len(tokens) // 2) if tokens[i] != tokens[-1 - i]]
        if len(differing) > 1:
            return {"kind": "several tokens off a palindrome", "start": differing[0] + 1}
        found = _deciding(differing, tokens, tokens[::-1])
        del found["from_end"]  # Its mirror image decides as much.
        is_inmost = differing[0] == len(tokens) // 2 - 1
        return found | {"kind": f"one {'middle ' * is_inmost}token off a palindrome"}


class CopyReverse(Rule):
    markers = ("Copy", "Reverse")

    def answer(self, given: Input) -> Answer:
        return given.tokens[1:] if self.is_first(given) else given.tokens[:0:-1]

    def is_first(self, given: Input) -> bool:
        return given.tokens[0] == "Copy"

    def draw(self, is_first: bool, symbols: Tokens, length: int, deck: Deck) -> Input:
        return Input((self.markers[not is_first], *sequences.sequence(symbols, length, deck)))

    def minimal_pair(self, symbols: Tokens, length: int, deck: Deck) -> tuple[Input, Input]:
        if (marker := deck.deal("marker", (*self.markers, None))) is None:
            tokens = _near_palindrome(symbols, length, deck)
            first, second = deck.sample(self.markers, 2)
            return Input((first, *tokens)), Input((second, *tokens))
        tokens = sequences.sequence(symbols, length, deck)
        _, other = sequences.one_replaced(tokens, symbols, deck)
        return Input((marker, *tokens)), Input((marker, *other))

    def facets(self, given: Input) -> Facets:
        return {"marker": given.tokens[0]} | _repeats(given.tokens[1:])


RULES: dict[str, Rule] = {
    "copy_detection": CopyDetection(),
    "repetition_detection": RepetitionDetection(),
    "copy_reverse_detection": CopyReverseDetection(),
    "copy_reverse": CopyReverse(),
}


def _near_palindrome(symbols: Tokens, length: int, deck: Deck) -> Tokens:
    """Its copy and its reversal differ in two tokens only."""
    tokens = sequences.mirrored(sequences.sequence(symbols, length, deck))
    position = deck.position("unmirrored", max(length // 2, 1))
    return sequences.replaced(tokens, position, symbols, deck)[:: deck.choice([1, -1])]


def _deciding(positions: Sequence[int], first: Tokens, second: Tokens) -> Facets:
    """Where the one or two deciding tokens stand, and what they are."""
    if len(positions) not in (1, 2):
        return {}
    start, end = positions[0], positions[-1]
    found: Facets = {"deciding_symbol": first[start]}
    if len(positions) == 2:
        where = {"start": start + 1, "end": end + 1, "end_from_end": len(first) - end}
        return found | where | {"distance": end - start}
    a, b = first[start], second[start]
    if a[0] == b[0] or a[-1] == b[-1]:
        found["spelling"] = "start" if a[0] == b[0] else "end"
    return found | {"position": start + 1, "from_end": len(first) - start, "other_symbol": b}


def _repeats(tokens: Tokens) -> Facets:
    counts = Counter(tokens)
    return _deciding([i for i, token in enumerate(tokens) if counts[token] > 1], tokens, tokens)


def _surplus(first: Tokens, second: Tokens, differing: Sequence[int]) -> Facets:
    short, long = sorted([first, second], key=len)
    joined, gap = first + second, len(long) - len(short)
    kind = "sequences of two lengths"
    if joined[: len(joined) // 2] * 2 == joined:
        kind = "a copy whose separator is moved"
    elif long == short * (len(long) // len(short)):
        kind = "one sequence a repetition of the other"
    elif short in (long[: len(short)], long[-len(short) :]):
        kind = f"one sequence the {'end' if differing else 'start'} of the other"
    found = {"kind": kind, "gap": gap, "longer": "first" if long is first else "second"}
    return found | {"deciding_symbol": long[min([*differing, len(short)])]}


def _difference(first: Tokens, second: Tokens, count: int) -> str:
    if Counter(first) == Counter(second):
        if Counter(pairwise(first)) == Counter(pairwise(second)):
            return "the same neighbours in another order"
        if count == 2:
            return "two tokens exchanged"
        return "a reversed copy" if first == second[::-1] else "the same tokens in another order"
    if set(first) == set(second):
        return "the same symbols in other numbers"
    if count > 2:
        same_pattern = list(map(first.index, first)) == list(map(second.index, second))
        return "the same pattern in other symbols" if same_pattern else "several tokens replaced"
    return "one token replaced" if count == 1 else "two tokens replaced"
