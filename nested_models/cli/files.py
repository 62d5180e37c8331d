"""The commands that work on files alone: `data`, `score` and `check`."""

import re
from collections.abc import Iterable, Sequence
from itertools import islice
from pathlib import Path

from nested_models.cli.terminal import say, warn
from nested_models.errors import counted
from nested_models.runs.outputs import publish
from nested_models.tasks.base import Task
from nested_models.tasks.examples import as_text
from nested_models.tasks.exchange import (
    Prediction,
    data_files,
    own_scorer,
    prediction_records,
    score_files,
)
from nested_models.tasks.files import lists
from nested_models.tasks.files.documents import Document, read_document
from nested_models.tasks.files.examples import HINT, ExampleFile, candidates, no_header, recognise
from nested_models.tasks.files.records import validate
from nested_models.tasks.files.rows import has_values, read_values
from nested_models.tasks.files.task import ParallelFiles, locate, read_examples, read_targets

_SHOWN = 5


def export(task: Task, seed: int, out: Path) -> None:
    """Write the examples that every model gets for this seed."""
    data = task.data(seed)
    warn(*data.warnings)
    for path in publish(data_files(data, own_scorer(task)), out, "data export"):
        say(f"wrote {len(data.splits[path.stem]):,} examples to {path}")
    if not data.eval and (stale := out / "eval.jsonl").exists():
        warn(f"{stale} is not of this export; {task.name} has no eval set")
    if own_scorer(task):
        advice = "give `score` the same task, with --task and --set"
        say(f"{task.name} has a score of its own: {advice}")


def score(
    test: Path, predictions: Path, columns: str | None = None, task: Task | None = None
) -> None:
    """Print one `metric value` a line."""
    scores, warnings = score_files(test, predictions, columns, task)
    warn(*warnings)
    for metric, value in scores.items():
        say(f"{metric} {value:.4f}")


def check(paths: Sequence[Path], columns: str | None = None) -> None:
    """Print how each file is read, its count of items and the first five.

    Files of examples are compared with the first of them.
    """
    first: ExampleFile | None = None
    for path in paths:
        file = locate(path)
        doc = read_document(file.path)
        keys = _first_keys(doc) if has_values(doc) and not columns else None
        if {"prediction", "predictions"} & {*(keys or ())}:
            rows = validate(Prediction, doc, prediction_records(doc))
            answers = [as_text(record.prediction) for _, record in rows]
            form = "JSON" if doc.text else "table"
            _show(path, doc, form, counted(len(answers), "prediction"), answers)
        elif keys is not None and len(_item_columns(keys)) == len(keys):
            _show_list(path, doc)
        elif isinstance(file, ParallelFiles) or columns:
            first = _show_examples(path, doc, read_examples(file, columns), first)
        elif examples := recognise(doc, None):
            first = _show_examples(path, doc, examples, first)
        else:
            _show_list(path, doc)


def _show(path: Path, doc: Document, form: str, summary: str, items: Iterable[str]) -> None:
    say(f"{path}: {doc.form}, {form}")
    say(f"  {summary}")
    for item in islice(items, _SHOWN):
        say(f"    {item}")


def _show_examples(
    path: Path, doc: Document, file: ExampleFile, first: ExampleFile | None
) -> ExampleFile:
    """Gives back the file with which later ones are compared."""
    [examples], _, guesses = read_targets([file])
    kind = "sequence to sequence"
    if isinstance(examples[0].target, str):
        kind = f"classification into {len({example.target for example in examples}):,} classes"
    facts = [counted(len(examples), "example"), kind]
    facts += [f"markers {' '.join(file.markers)}"] if file.markers else []
    shown = (f"{example.input} -> {as_text(example.target)}" for example in examples)
    _show(path, doc, file.form, "; ".join(facts), shown)
    warn(*guesses, *file.warnings, *(file.overlap(first) if first else ()))
    return first or file


def _show_list(path: Path, doc: Document) -> None:
    rows, notes = lists.select_rows(doc, _item_columns)
    # Labels, or columns of phrases or of tags, make no sentences: these examples lack a header.
    has_header = any(note.startswith("header") for note in notes)
    header = re.split(r'"? *[,;\t] *"?', next(doc.filled(), (0, ""))[1].lower().strip('"'))
    cells = "".join(cell for row in rows if len(row.cells) > 1 for cell in map(str, row.cells))
    has_phrases = re.search(" " if has_header else "[ ,;]", cells) and not has_values(doc)
    if has_phrases or (len(header) > 1 and {"label", "target"} & set(header)):
        raise no_header(doc, None)
    items = lists.read_items(doc, rows)
    widths, sentences = sorted(len(fields) for _, fields in items), counted(len(items), "sentence")
    if widths[len(widths) // 2] > 1:
        span = str(widths[0]) + (f" to {widths[-1]}" if widths[0] < widths[-1] else "")
        is_table = bool(cells) and not has_header and not has_values(doc)
        form = ", ".join(["table without a known header" if is_table else "sentence file", *notes])
        _show(path, doc, form, f"{sentences} of {span} words", (" ".join(f) for _, f in items))
        if is_table:
            warn(f"{doc.path}: only a role-filler task reads it as it is; for examples, {HINT}")
        lists.refuse_unknown_header(doc, items)
        return
    words = lists.read_words(doc.path)
    summary = counted(len(words), "word")
    if repeats := len(items) - len(words):
        summary += f" and {counted(repeats, 'repeat')}"
    if len(lengths := set(map(len, words))) == 1:
        summary += f"; or, in the letter format, {sentences} of {lengths.pop()} fillers"
    _show(path, doc, ", ".join(["word list", *notes]), summary, words)


def _first_keys(doc: Document) -> list[str]:
    values = read_values(doc, lambda keys: candidates(tuple(keys), None) or "prediction" in keys)
    _, value = next(values, (1, None))
    return list(value) if isinstance(value, dict) else []


def _item_columns(names: list[str]) -> list[int]:
    return lists.sentence_columns(names) or lists.word_column(names)
