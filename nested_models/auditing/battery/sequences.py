"""Sequences with every kind of repetition, and the ways in which a copy of one can go wrong."""

from collections.abc import Callable

from nested_models.auditing.deck import Deck
from nested_models.tasks.examples import Tokens

_STYLES = (*["distinct"] * 4, "one repeat", "random", "few", "few", "runs", "periodic", "mirrored")


def sequence(symbols: Tokens, length: int, deck: Deck) -> Tokens:
    """From no repeat at all to one symbol throughout."""
    distinct = tuple(deck.sample(symbols, length))
    style = deck.deal(("style", length), _STYLES)
    if style == "distinct" or length == 1:
        return distinct
    few = distinct[: deck.choice([1, 2, 2, 3, 4, (length + 1) // 2])]
    match style:
        case "one repeat":
            return repeated(distinct, deck)
        case "random" | "few":
            return tuple(deck.choices(few if style == "few" else symbols, k=length))
        case "runs":
            return tuple(sorted(deck.choices(few, k=length), key=few.index))
        case "periodic":
            return (few * length)[:length]
    return mirrored(distinct)


def repeated(tokens: Tokens, deck: Deck) -> Tokens:
    """With one token copied over another."""
    source, position = deck.two_positions("repeat", len(tokens))
    return _put(tokens, position, tokens[source])


def mirrored(tokens: Tokens) -> Tokens:
    """The palindrome that starts as they do."""
    half = len(tokens) // 2
    return tokens[: len(tokens) - half] + tokens[:half][::-1]


def replaced(tokens: Tokens, position: int, symbols: Tokens, deck: Deck) -> Tokens:
    """With another symbol at this position: a new one, or one that stands elsewhere in them."""
    new = [symbol for symbol in symbols if symbol not in tokens]
    old = [token for token in tokens if token != tokens[position]]
    wants_new = deck.deal(("new", len(tokens)), (True, True, False))
    return _put(tokens, position, deck.choice((new or old) if wants_new else (old or new)))


def one_replaced(tokens: Tokens, symbols: Tokens, deck: Deck) -> tuple[Tokens, Tokens]:
    return tokens, replaced(tokens, deck.position("replaced", len(tokens)), symbols, deck)


def near_copy(tokens: Tokens, symbols: Tokens, deck: Deck) -> tuple[Tokens, Tokens]:
    """Two sequences that some shortcut takes for equal. By chance they may be."""
    edit = deck.deal(("edit", len(tokens)), _EDITS) if len(tokens) > 1 else one_replaced
    first, second = edit(tokens, symbols, deck)
    return (first, second) if deck.random() < 0.5 else (second, first)


def _two_replaced(tokens: Tokens, symbols: Tokens, deck: Deck) -> tuple[Tokens, Tokens]:
    i, j = deck.two_positions("two replaced", len(tokens))
    return tokens, replaced(replaced(tokens, i, symbols, deck), j, symbols, deck)


def exchanged(tokens: Tokens, symbols: Tokens, deck: Deck) -> tuple[Tokens, Tokens]:
    i, j = deck.apart("exchanged", len(tokens))
    return tokens, _put(_put(tokens, i, tokens[j]), j, tokens[i])


def _neighbours_exchanged(tokens: Tokens, symbols: Tokens, deck: Deck) -> tuple[Tokens, Tokens]:
    i = deck.position("neighbours", len(tokens) - 1)
    return tokens, (*tokens[:i], tokens[i + 1], tokens[i], *tokens[i + 2 :])


def _other_length(tokens: Tokens, symbols: Tokens, deck: Deck) -> tuple[Tokens, Tokens]:
    """A part of it, a repetition of it, a copy with the separator moved, or anything shorter."""
    length, short = len(tokens), deck.randrange(1, len(tokens))
    match deck.deal("other length", ("start", "end", "some", "repeated", "moved", "unrelated")):
        case "start":
            return tokens, tokens[:short]
        case "end":
            return tokens, tokens[-short:]
        case "some":
            return tokens, tuple(tokens[i] for i in sorted(deck.sample(range(length), short)))
        case "repeated":
            part = tokens[: deck.choice([n for n in range(1, length) if length % n == 0])]
            return part * (length // len(part)), part
        case "moved" if length > 2:
            twice = tokens[: deck.randrange(length // 2 + 1, length)] * 2
            return twice[:length], twice[length:]
    return tokens, sequence(symbols, short, deck)


def _one_dropped(tokens: Tokens, symbols: Tokens, deck: Deck) -> tuple[Tokens, Tokens]:
    position = deck.choice([0, len(tokens) - 1, *deck.choices(range(len(tokens)), k=2)])
    if deck.random() < 0.25:  # Half of a doubled token.
        tokens = _put(tokens, position, tokens[position - 1 if position else 1])
    return tokens, tokens[:position] + tokens[position + 1 :]


def _reordered(tokens: Tokens, symbols: Tokens, deck: Deck) -> tuple[Tokens, Tokens]:
    cut = deck.randrange(1, len(tokens))
    others = (tokens[::-1], tokens[cut:] + tokens[:cut], tuple(deck.sample(tokens, len(tokens))))
    return tokens, others[deck.deal("order", range(len(others)))]


def _same_n_grams(tokens: Tokens, symbols: Tokens, deck: Deck) -> tuple[Tokens, Tokens]:
    """`a b a c a` and `a c a b a` have the same ends and the same pairs of neighbours."""
    if (longest_anchor := min((len(tokens) - 2) // 3, 3)) < 1:
        return exchanged(tokens, symbols, deck)
    size = deck.randint(1, longest_anchor)
    anchor, rest = tokens[:size], tokens[3 * size :]
    cut = deck.randrange(1, len(rest))
    left, right = anchor + rest[:cut], anchor + rest[cut:]
    return left + right + anchor, right + left + anchor


def _unrelated(tokens: Tokens, symbols: Tokens, deck: Deck) -> tuple[Tokens, Tokens]:
    """Another sequence, or the same pattern with some or all of its symbols renamed."""
    used = list(dict.fromkeys(tokens))
    if not (count := deck.choice([0, 1, len(used)])):
        return tokens, sequence(symbols, len(tokens), deck)
    names = dict(zip(deck.sample(used, len(used)), deck.sample(symbols, count), strict=False))
    return tokens, tuple(names.get(token, token) for token in tokens)


_EDITS: tuple[Callable[[Tokens, Tokens, Deck], tuple[Tokens, Tokens]], ...] = (
    *[one_replaced] * 10,
    *[exchanged] * 4,
    *[_other_length] * 3,
    *[_one_dropped, _reordered, _unrelated] * 2,
    _neighbours_exchanged,
    _two_replaced,
    _same_n_grams,
)


def _put(tokens: Tokens, position: int, token: str) -> Tokens:
    return (*tokens[:position], token, *tokens[position + 1 :])
