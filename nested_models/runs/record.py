"""What the store keeps of a finished trial: its record, and the files beside that."""

import csv
import json
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from itertools import islice
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from nested_models.models.base import Predictor
from nested_models.runs.folders import move, write_json
from nested_models.settings import rebuild
from nested_models.tasks.base import Answer, Example, Input, Kind, Schema
from nested_models.tasks.english.margins import Choice
from nested_models.tasks.examples import example_to_json


class _Stored(BaseModel, frozen=True, extra="ignore", defer_build=True):
    """A later version of the same format may add fields, so unknown ones are passed over."""


class Mistake(_Stored):
    """A wrong answer on the test set, with tokens joined by spaces."""

    input: str
    target: str
    prediction: str


class Record(_Stored):
    """The contents of `trials/<id>/trial.json`."""

    id: str
    seed: int
    backend: str
    model: dict[str, Any]
    """As `settings.describe` writes it."""
    task: dict[str, Any]
    files: list[dict[str, Any]] = []
    """The paths and checksums of the user's files, for the model and for the task."""
    imported: dict[str, str] = {}
    """The checksums of the user's modules that it imported by a computed name."""
    shared: list[str] = []
    """The folders of the store, such as `answers/<id>`, that it filled with the user's code."""
    finished: float = 0
    """When, in seconds since 1970."""
    kind: Kind
    scores: dict[str, dict[str, float]]
    """By split, then by metric."""
    chance: float
    """The `accuracy` of guessing on the test set."""
    examples: dict[str, int]
    """How many examples each split held."""
    test_checksum: str = ""
    """Of the test inputs, in any order. It shows whether seeds shared them."""
    mistakes: list[Mistake]
    """The first few."""
    notes: list[str]
    """What a reader of the scores should know: faults in the data, and the model's caveats."""
    facts: dict[str, str | int | float]
    """What the model noted while it trained, such as the checksum of its outer part."""
    suite: str = ""
    """`audit` for a trial of an audit."""
    findings: dict[str, Any] | None = None
    """The profile and checks of an audit's trial."""
    device: str
    processor: str = ""
    """The kind of CPU, on which the order of sums depends."""
    numerics: dict[str, str] = {}
    """On a GPU, the variables that decide rounding and the order of sums."""
    threads: int
    seconds: float
    cpu_seconds: float | None = None
    """Its CPU time, with that of any interrupted attempts up to their last checkpoint."""
    cpu_seconds_by_part: dict[str, float] = {}
    """Of its own work, under its id, and of each pretrained part, whichever trial made that."""
    parameters: int | None = None
    """How many numbers training has set, if that is known."""
    peak_memory_mb: float
    versions: dict[str, str]

    @property
    def caveats(self) -> list[str]:
        """The notes, after the read-out that we put on a user's encoder."""
        readout = self.facts.get("readout")
        return [f"the read-out is {readout}", *self.notes] if readout else self.notes

    @property
    def address(self) -> str:
        """The names under which it first ran, as `ol_il/nf/0` or `ol_il/audit/nf/0`."""
        model, task = self.model["settings"]["name"], self.task["settings"]["name"]
        return address(model, self.suite, task, self.seed)


def address(model: str, suite: str, task: str, seed: int) -> str:
    return "/".join([model, *filter(None, [suite]), task, str(seed)])


def write_model(folder: Path, predictor: Predictor, schema: Schema) -> None:
    """Save a model and then move it, so that one which needs its old path fails at once."""
    (saving := folder / "saving").mkdir()
    predictor.save(saving)
    move(saving, folder / "model")
    write_json(folder / "schema.json", asdict(schema))


def write_history(folder: Path, history: Sequence[tuple[str, int, str, float]]) -> None:
    with (folder / "history.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([("stage", "epoch", "metric", "value"), *history])


def write_predictions(folder: Path, examples: Sequence[Example], answers: Sequence[Answer]) -> None:
    with (folder / "predictions.jsonl").open("w", encoding="utf-8") as file:
        for example, answer in zip(examples, answers, strict=True):
            row = example_to_json(example) | {"prediction": answer}
            if isinstance(answer, Choice):
                row["margin"] = answer.margin(example.target)
                row["log_probabilities"] = answer.log_probabilities
            print(json.dumps(row), file=file)


def stored_examples(folder: Path) -> list[Example]:
    """The test examples that a trial's model answered."""
    return [example for example, _ in _stored_predictions(folder)]


def stored_answers(folder: Path, most: int = 200) -> dict[Input, Answer]:
    """The first test inputs of a trial, with what its model answered."""
    return {example.input: answer for example, answer in islice(_stored_predictions(folder), most)}


def _stored_predictions(folder: Path) -> Iterator[tuple[Example, Answer]]:
    keys = "input", "pair", "target", "withheld", "prediction"
    with (folder / "predictions.jsonl").open(encoding="utf-8") as file:
        for row in map(json.loads, file):
            tokens, pair, target, withheld, answer = (rebuild(row.get(key)) for key in keys)
            yield Example(Input(tokens, pair), target, withheld), answer
