"""Does an answer survive a renaming of the symbols?

A model that binds variables treats all symbols alike. If `Copy a b` gives `a b`, then `Copy k c`
gives `k c`; if `a b | a b` is True, so is `k c | k c`. The answer need not be right to survive.
"""

from collections.abc import Mapping, Sequence
from random import Random
from statistics import fmean

from nested_models.tasks.examples import Answer, Input, Predict, Tokens

METRIC = "renaming_consistency"
MOST_EXAMPLES = 1_000


def renaming_consistency(
    predict: Predict,
    inputs: Sequence[Input],
    answers: Sequence[Answer],
    symbols: Tokens,
    seed: int,
) -> float:
    """The share of `answers` that `predict` gives again, renamed, when their inputs are renamed.

    Each input of a random sample gets a random permutation of its own. Markers, class names and
    whatever else is not among the symbols stay as they are.
    """
    rng, known = Random(f"renaming {seed}"), frozenset(symbols)
    questions, expected = [], []
    for row in rng.sample(range(len(inputs)), min(len(inputs), MOST_EXAMPLES)):
        (tokens, pair), answer = inputs[row], answers[row]
        said = () if isinstance(answer, str) else answer
        # Only the part of the permutation that this example meets is drawn.
        used = sorted(known.intersection([*tokens, *(pair or ()), *said]))
        names = dict(zip(used, rng.sample(symbols, len(used)), strict=True))
        questions.append(Input(_renamed(tokens, names), pair and _renamed(pair, names)))
        expected.append(answer if isinstance(answer, str) else _renamed(answer, names))
    given = (answer if isinstance(answer, str) else tuple(answer) for answer in predict(questions))
    return fmean(answer == wanted for answer, wanted in zip(given, expected, strict=True))


def _renamed(tokens: Tokens, names: Mapping[str, str]) -> Tokens:
    return tuple(names.get(token, token) for token in tokens)
