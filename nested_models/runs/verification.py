"""Verifies that a saved model predicts as the one that was scored."""

from collections import defaultdict
from itertools import chain, islice, zip_longest
from pathlib import Path
from random import Random

from nested_models.errors import TrainingError
from nested_models.runs.reloading import ROUNDS, Rounds, ask_here, ask_in_new_process
from nested_models.runs.trial import Trial
from nested_models.settings import digest
from nested_models.settings.description import has_users_code
from nested_models.tasks.base import Answer, Evaluation, Input, as_text
from nested_models.tasks.examples import Predict

SAMPLE_SIZE = 32
_NEAR_TIES = 2
"""So many answers of a sample may flip with the shape of the batch, without a warning."""
_SAMPLES = (
    "asked the same input again, it gives other answers, so a loaded model will not repeat these "
    "scores exactly"
)

_verified: dict[str, int] = {}
"""The users' models that this process has seen load rightly in another, and on what variety."""


def verify_saved(trial: Trial, folder: Path, predict: Predict, scored: Evaluation) -> list[str]:
    """Any warning about the model in a trial's folder. One that answers otherwise is an error.

    A new process costs a Keras model a compilation, so a user's model gets one only until it has
    passed there with this kind of answer. The package's own are tested to load anywhere.
    """
    if not (expected := _sample(scored)):
        return []
    answers = list(expected.values())
    # One answer throughout proves less than several do.
    kind, variety = digest(trial.model, isinstance(answers[0], str)), min(len(set(answers)), 2)
    is_unverified = has_users_code(trial.model) and _verified.get(kind, 0) < variety
    elsewhere = ask_in_new_process(trial, folder, expected) if is_unverified else None
    loaded = elsewhere or ask_here(trial.model, folder, expected)
    if loaded[0] != answers:
        return _judge(expected, [list(predict(list(expected))) for _ in range(ROUNDS)], loaded)
    if elsewhere:
        _verified[kind] = variety
    return []


def _sample(scored: Evaluation) -> dict[Input, Answer]:
    """Distinct inputs with answers as varied as can be: a broken model may give only one."""
    answered = list(dict(zip((e.input for e in scored.test), scored.answers, strict=True)).items())
    Random(0).shuffle(answered)
    by_answer = defaultdict(list)
    for given, answer in answered:
        by_answer[answer].append((given, answer))
    in_turns = chain.from_iterable(zip_longest(*by_answer.values()))
    return dict(islice(filter(None, in_turns), SAMPLE_SIZE))


def _judge(expected: dict[Input, Answer], again: Rounds, loaded: Rounds) -> list[str]:
    """Only inputs that the scored predictor always answers alike count against the loaded one."""
    own = list(zip(expected.values(), *again, strict=True))
    unstable = sum(len(set(answers)) > 1 for answers in own)
    samples = unstable > _NEAR_TIES or _disagree(again)
    wrong = [
        (given, answers[0], others[0])
        for given, answers, others in zip(expected, own, zip(*loaded, strict=True), strict=True)
        if len(set(answers)) == 1 and answers[0] not in others
    ]
    # By chance, a predictor that samples seems steady, and its loaded copy wrong, on some inputs.
    if len(wrong) > (max(len(expected), SAMPLE_SIZE // 2) // 2 if samples else 0):
        given, before, after = wrong[0]
        raise TrainingError(
            f"once saved and loaded, the model answers {len(wrong)} of {len(expected)} test inputs "
            f"otherwise: {str(given)!r} gave {as_text(before)!r}, and now {as_text(after)!r}. It "
            "depends on something that is not saved, such as a random array that is no weight, a "
            "global variable or the order of a set"
        )
    return [_SAMPLES] if samples or _disagree(loaded) else []


def _disagree(rounds: Rounds) -> bool:
    return any(answers != rounds[0] for answers in rounds)
