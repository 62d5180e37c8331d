"""Scores for the predictions of any program, by the code that scores our own models."""

import re
from collections.abc import Sequence
from pathlib import Path
from reprlib import repr as brief
from typing import NamedTuple

from nested_models.errors import InputError
from nested_models.tasks.base import Answer, Example, Kind, as_text
from nested_models.tasks.files.examples import choose_kind
from nested_models.tasks.files.formats import read_examples
from nested_models.tasks.files.objects import OBJECT, decode, is_array, is_json, read_json
from nested_models.tasks.files.parallel import locate
from nested_models.tasks.files.records import PredictionRecord, Records, as_answer, validate
from nested_models.tasks.files.rows import DELIMITERS
from nested_models.tasks.files.text import Text, read_text
from nested_models.tasks.scores import score


class Scored(NamedTuple):
    """Every metric that applies, and what the user should know before trusting them."""

    scores: dict[str, float]
    warnings: list[str]


def score_files(test: Path, predictions: Path, columns: str | None = None) -> Scored:
    """Score a file with one prediction a line against the file of examples that it answers."""
    file = read_examples(locate(test), columns)
    kind, guesses = choose_kind([file])
    examples = file.examples(kind)
    answers, warnings = read_predictions(predictions, examples, test)
    guesses = [f"{guess} for `data`, and score what it writes" for guess in guesses]
    return Scored(score(examples, answers), [*file.warnings, *guesses, *warnings])


def read_predictions(
    predictions: Path, examples: Sequence[Example], test: Path
) -> tuple[list[Answer], list[str]]:
    """An answer for each of the examples, which the file `test` holds, and any warnings."""
    text = read_text(predictions)
    records = list(validate(PredictionRecord, text, _records(text, examples)))
    if len(records) != len(examples):
        raise InputError(
            f"{predictions}: {len(records):,} predictions for the {len(examples):,} examples of "
            f"{test}; write one line an example, with no header"
        )
    inputs = {example.input.tokens for example in examples}
    for (line, record), example in zip(records, examples, strict=True):
        kept = tuple(map(str, record.input)) if isinstance(record.input, list) else None
        if kept != example.input.tokens and kept in inputs:
            cause = "its input is that of another example; keep the order of the test file"
            raise text.error(line, cause)
    kind: Kind = "classification" if isinstance(examples[0].target, str) else "sequence"
    answers = [as_answer(record.prediction, kind) for _, record in records]
    if not is_json(text) and all(a != e.target for a, e in zip(answers, examples, strict=True)):
        _refuse_columns(text, examples)
    return answers, _never_right(predictions, examples, answers)


def _records(text: Text, examples: Sequence[Example]) -> Records:
    """A blank line is an empty answer, unless it is a surplus one at the end or amid JSON."""
    if is_array(text):
        return [(n, v if isinstance(v, dict) else {"prediction": v}) for n, v in read_json(text)]
    lines, filled = [(number, line.strip()) for number, line in text.lines()], dict(text.filled())
    if is_json(text):
        decode(text, *next(text.filled()))  # A comment must not pass for plain text.
    is_complete = is_json(text) and len(filled) >= len(examples)
    lines = [*filled.items()] if is_complete else lines[: max([*filled, len(examples)])]
    if not any('"' in token for example in examples for token in example.target):
        # A spreadsheet, or R, puts quotes around each line of a one-column table.
        lines = [(number, re.sub(r'^"(.*)"$', r"\1", line)) for number, line in lines]
    return [(n, decode(text, n, s)[0] if OBJECT.match(s) else {"prediction": s}) for n, s in lines]


def _refuse_columns(text: Text, examples: Sequence[Example]) -> None:
    """Tabs may stand between tokens, but not between phrases or beside an input or a target."""
    targets = {as_text(example.target) for example in examples}
    known, lines = targets | {str(example.input) for example in examples}, dict(text.filled())
    for mark, name in DELIMITERS.items():
        if all(mark in line for line in lines.values()):
            cells = [cell.strip(' "') for line in lines.values() for cell in line.split(mark)]
            is_table = any(cell in known or (" " in cell and mark == "\t") for cell in cells)
            if is_table and sum(mark in target for target in targets) < len(targets):
                cause = f"columns separated by {name}; write the prediction alone on each line"
                raise text.error(min(lines), cause)


def _never_right(path: Path, examples: Sequence[Example], answers: Sequence[Answer]) -> list[str]:
    """A warning of answers that could never be right, such as `0` and `1` for named classes."""
    if isinstance(examples[0].target, str):
        classes = {example.target for example in examples}
        odd = [answer for answer in answers if answer not in classes]
        what = "name no class of the test set"
    else:
        tokens = {token for example in examples for token in example.target}
        odd = [answer for answer in answers if answer and tokens.isdisjoint(answer)]
        what = "share no token with any target"
    start = f"{path}: {len(odd):,} of {len(answers):,} predictions {what}"
    return [f"{start}, such as {brief(as_text(answer))}" for answer in odd[:1]]
