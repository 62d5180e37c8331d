"""Makes a failing input as small as it gets while the model still fails on it."""

from collections.abc import Callable

from nested_models.auditing.questions import Domain
from nested_models.tasks.examples import Answer, Input, Predict

Failure = tuple[Input, Answer]
"""An input, and the wrong answer that it got."""

_MOST_PREDICTIONS = 600
_AT_A_TIME = 16


def size(given: Input) -> int:
    return len(given.tokens) + len(given.pair or ())


def shrink(
    failure: Failure, domain: Domain, predict: Predict, is_allowed: Callable[[Input], bool]
) -> Failure:
    """Greedy: the smallest of the next smaller inputs that fails takes its place."""
    tried: set[Input] = set()
    while len(tried) < _MOST_PREDICTIONS:
        candidates = dict.fromkeys(filter(is_allowed, domain.smaller(failure[0])))
        batch = sorted((given for given in candidates if given not in tried), key=size)[:_AT_A_TIME]
        if not batch:
            break
        tried.update(batch)
        answered = zip(batch, predict(batch), strict=True)
        failure = next((pair for pair in answered if pair[1] != domain.answer(pair[0])), failure)
    return failure
