"""Scores for the predictions of any program, by the code that scores our own models."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from nested_models.errors import InputError
from nested_models.tasks.base import Answer, Example, Kind, as_text
from nested_models.tasks.files.formats import read_sheet
from nested_models.tasks.files.jsonl import Record, is_json, starts_an_object
from nested_models.tasks.files.parallel import locate
from nested_models.tasks.files.sheet import as_answer, choose_kind, tidy
from nested_models.tasks.files.text import Text, fault, read_text
from nested_models.tasks.scores import score


class Scored(NamedTuple):
    """Every metric that applies, and what the user should know before trusting them."""

    scores: dict[str, float]
    warnings: list[str]


def score_files(test: Path, predictions: Path) -> Scored:
    """Score a file with one prediction a line against the file of examples that it answers."""
    sheet = read_sheet(locate(test))
    kind, doubts = choose_kind([sheet])
    examples = sheet.examples(kind)
    answers, odd = read_predictions(predictions, examples, test)
    warnings = [f"{doubt} for `data`, and score what it writes" for doubt in doubts]
    return Scored(score(examples, answers), warnings + odd)


def read_predictions(
    predictions: Path, examples: Sequence[Example], test: Path
) -> tuple[list[Answer], list[str]]:
    """An answer for each of the examples, which the file `test` holds, and any warnings."""
    kind: Kind = "classification" if isinstance(examples[0].target, str) else "sequence"
    text = read_text(predictions)
    lines = _answer_lines(text, len(examples))
    if not any('"' in token for example in examples for token in example.target):
        lines = [(number, _unquoted(line)) for number, line in lines]
    given = [_parse(predictions, number, line) for number, line in lines]
    if len(given) != len(examples):
        raise InputError(
            f"{predictions}: {len(given):,} predictions for the {len(examples):,} examples of "
            f"{test}; write one line an example, with no header"
        )
    _check_order(given, examples)
    answers = [as_answer(_answer(item), kind) for item in given]
    return answers, _strangers(predictions, examples, answers)


def _answer_lines(text: Text, expected: int) -> list[tuple[int, str]]:
    """A blank line is an empty answer, unless it is a surplus one at the end or amid JSON."""
    filled = list(text.filled())
    if is_json(text):
        Record.parse(text.path, *filled[0])  # an array or a comment must not pass for plain text
        if len(filled) >= expected:
            return filled
    last = max(filled[-1][0] if filled else 0, expected)
    return list(enumerate(map(str.strip, text.lines[:last]), 1))


def _unquoted(line: str) -> str:
    """A spreadsheet, or R, puts quotes around each line of a one-column table."""
    return line[1:-1] if line.startswith('"') and line.endswith('"') else line


def _parse(path: Path, number: int, line: str) -> Record | str:
    return Record.parse(path, number, line) if starts_an_object(line) else tidy(path, number, line)


def _answer(item: Record | str) -> Answer:
    return item if isinstance(item, str) else item.answer("prediction")


def _check_order(given: Sequence[Record | str], examples: Sequence[Example]) -> None:
    """Where a line keeps its input, that must not be the input of some other example."""
    inputs = {example.input.tokens for example in examples}
    for item, example in zip(given, examples, strict=True):
        if isinstance(item, Record) and isinstance(item.values.get("input"), list):
            kept = tuple(map(str, item.values["input"]))
            if kept != example.input.tokens and kept in inputs:
                cause = "its input is that of another example; keep the order of the test file"
                raise fault(item.path, item.line, cause)


def _strangers(path: Path, examples: Sequence[Example], answers: Sequence[Answer]) -> list[str]:
    """A warning of answers that could never be right, such as `0` and `1` for named classes."""
    if isinstance(examples[0].target, str):
        classes = {example.target for example in examples}
        odd = [answer for answer in answers if answer not in classes]
        what = "name no class of the test set"
    else:
        tokens = {token for example in examples for token in example.target}
        odd = [answer for answer in answers if answer and tokens.isdisjoint(answer)]
        what = "share no token with any target"
    if not odd:
        return []
    sample = as_text(odd[0])[:40]
    return [f"{path}: {len(odd):,} of {len(answers):,} predictions {what}, such as {sample!r}"]
