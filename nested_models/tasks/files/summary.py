"""How a file is read, whatever it holds: the facts that `check` prints."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from nested_models.errors import counted
from nested_models.tasks.base import as_text
from nested_models.tasks.files import lists
from nested_models.tasks.files.columns import HINT, no_header
from nested_models.tasks.files.examples import ExampleFile, choose_kind
from nested_models.tasks.files.formats import recognise
from nested_models.tasks.files.objects import is_json, read_json
from nested_models.tasks.files.parallel import locate
from nested_models.tasks.files.records import PredictionRecord, validate
from nested_models.tasks.files.text import Text, read_text

SHOWN = 5


class FileSummary(NamedTuple):
    """One file's encoding and format, its count of items, and the first few of them."""

    path: Path
    form: str
    summary: str
    first: list[str]
    warnings: Sequence[str] = ()


def summarise_files(paths: Sequence[Path], columns: str | None = None) -> Iterator[FileSummary]:
    """Read each file as a run would. Files of examples are compared with the first of them."""
    first: ExampleFile | None = None
    for path in paths:
        file = locate(path)
        text = read_text(file.path)
        keys = _first_keys(text) if is_json(text) and not columns else None
        is_list = keys is not None and len(_item_columns(keys)) == len(keys)
        if keys and "prediction" in keys:
            records = validate(PredictionRecord, text, list(read_json(text)))
            answers = [as_text(record.prediction) for _, record in records]
            found = FileSummary(path, "JSON", counted(len(answers), "prediction"), answers[:SHOWN])
        elif not is_list and (examples := recognise(file, text, columns)):
            found, first = _examples(examples, first), first or examples
        elif columns:
            raise no_header(text, columns)
        else:
            found = _listing(text)
        yield found._replace(path=path, form=f"{text.encoding}, {found.form}")


def _examples(file: ExampleFile, first: ExampleFile | None) -> FileSummary:
    kind, warnings = choose_kind([file])
    examples = file.examples(kind)
    classes = f"classification into {len({example.target for example in examples}):,} classes"
    facts = [
        counted(len(examples), "example"),
        "sequence to sequence" if kind == "sequence" else classes,
    ]
    facts += [f"markers {' '.join(file.markers)}"] if file.markers else []
    warnings += [*file.warnings, *(file.overlap(first) if first else ())]
    shown = [f"{example.input} -> {as_text(example.target)}" for example in examples[:SHOWN]]
    return FileSummary(file.path, file.form, "; ".join(facts), shown, warnings)


def _first_keys(text: Text) -> list[str]:
    _, value = next(read_json(text), (1, None))
    return list(value) if isinstance(value, dict) else []


def _item_columns(names: list[str]) -> list[int]:
    return lists.sentence_columns(names) or lists.word_column(names)


def _listing(text: Text) -> FileSummary:
    rows, notes = lists.select_rows(text, _item_columns)
    # Labels, or columns of phrases or of tags, make no sentences: these examples lack a header.
    has_header = any(note.startswith("header") for note in notes)
    header = re.split(r'"? *[,;\t] *"?', next(text.filled())[1].lower().strip('"'))
    cells = "".join(cell for row in rows if len(row.cells) > 1 for cell in map(str, row.cells))
    if (len(header) > 1 and {"label", "target"} & set(header)) or re.search(
        " " if has_header else "[ ,;]", cells
    ):
        raise no_header(text, None)
    items = lists.read_items(text, rows)
    widths, sentences = sorted(len(fields) for _, fields in items), counted(len(items), "sentence")
    if widths[len(widths) // 2] > 1:
        span = str(widths[0]) + (f" to {widths[-1]}" if widths[0] < widths[-1] else "")
        shown = [" ".join(fields) for _, fields in items[:SHOWN]]
        is_table = bool(cells) and not has_header
        form = ", ".join(["table without a known header" if is_table else "sentence file", *notes])
        hint = f"{text.path}: only a role-filler task reads it as it is; for examples, {HINT}"
        return FileSummary(
            text.path, form, f"{sentences} of {span} words", shown, [hint] * is_table
        )
    words = lists.read_words(text.path)
    summary = counted(len(words), "word")
    if repeats := len(items) - len(words):
        summary += f" and {counted(repeats, 'repeat')}"
    if len(lengths := set(map(len, words))) == 1:
        summary += f"; or, in the letter format, {sentences} of {lengths.pop()} fillers"
    return FileSummary(text.path, ", ".join(["word list", *notes]), summary, list(words[:SHOWN]))
