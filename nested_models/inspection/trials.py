"""What several inspections need of a trial: a distinct name, its examples and its words."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import zip_longest

from nested_models.analysis.frame import setting_text
from nested_models.errors import InputError
from nested_models.runs.loaded import Loaded
from nested_models.runs.record import stored_examples
from nested_models.runs.trained import Trained
from nested_models.tasks.base import Data, Input
from nested_models.tasks.forms import parse


def named(trials: Sequence[Trained]) -> dict[str, Trained]:
    """Each trial once, by its address. Settings, or else the id, tell equal addresses apart."""
    if not trials or not all(isinstance(trial, Trained) for trial in trials):
        raise InputError("give one or more trials from nested_models.load, each as an argument")
    by_id, found = {trial.record.id: trial for trial in trials}, {}
    for trial in by_id.values():
        address = trial.record.address
        others = [_settings(other) for other in by_id.values() if other.record.address == address]
        own = [text for text in _settings(trial) if any(text not in other for other in others)]
        label = " ".join([address, *own])
        found[f"{label} {trial.record.id}" if label in found else label] = trial
    return found


def lacks(model: Loaded, what: str) -> InputError:
    return InputError(f"{model.name} has no {what}")


def data_of(trial: Trained) -> Data:
    """The trial's examples, drawn again from its seed."""
    data = trial.task.data(trial.record.seed)
    if trial.record.suite in ("audit", "sized"):  # Its questions depended on its answers.
        return replace(data, test=stored_examples(trial.folder))
    if [str(example.input) for example in data.test] != [line[0] for line in stored_answers(trial)]:
        address = trial.record.address
        raise InputError(f"{address}: its task now gives other examples than it was run on")
    return data


def input_of(trial: Trained, text: str | None) -> Input:
    """The input that a text stands for, or else the first of the test set."""
    given = data_of(trial).test[0].input if text is None else trial.parse(text)
    trial.schema.check_shape([given])
    return given


def training_tokens(data: Data) -> set[str]:
    """Every token in the inputs and targets of the training set."""
    parts = (part for example in data.train for part in (*example.input, example.target))
    return {token for part in parts if isinstance(part, tuple) for token in part}


def training_bindings(data: Data) -> set[tuple[int, str]]:
    """Every role of a role-filler task with each filler that it had in training."""
    requests = (parse(example.input, data.schema.markers) for example in data.train)
    return {binding for request in requests for binding in request.bindings}


def first_position(trial: Trained, text: str) -> int:
    """Where a text starts in the encoder's activations, after any start token."""
    tokens, words = trial.encoder_tokens(text), list(trial.parse(text).tokens)
    for start in range(len(tokens)):
        if tokens[start : start + len(words)] == words:
            return start
    raise lacks(trial, "single position for each word of its input")


def stored_answers(trial: Trained) -> Iterator[tuple[str, list[str], list[str], list[int]]]:
    """The input, target, answer and withheld positions of each test example."""
    with (trial.folder / "predictions.jsonl").open(encoding="utf-8") as file:
        for line in map(json.loads, file):
            target, answer = line["target"], line["prediction"]
            if isinstance(target, str):
                target, answer = [target], [answer]
            given = Input(line["input"], line.get("pair"))
            yield str(given), target, answer, line.get("withheld", [])


def letters_apart(first: str, second: str) -> int:
    """The positions at which two words differ, as letter accuracy counts them."""
    return sum(a != b for a, b in zip_longest(first, second))


def _settings(trial: Trained) -> list[str]:
    parts = (trial.model, trial.task)
    return [f"{key}={setting_text(value)}" for part in parts for key, value in part.flat().items()]
