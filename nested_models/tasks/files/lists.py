"""Word lists and sentence files: an item a line, typed by hand or exported from a spreadsheet."""

import re
from pathlib import Path
from typing import NamedTuple

from nested_models.errors import InputError
from nested_models.tasks.files.rows import (
    DELIMITERS,
    MAX_TITLE_ROWS,
    Row,
    is_index,
    read_rows,
    without_index,
)
from nested_models.tasks.files.text import Text, fault, read_text, shorten

MAX_WORD_LENGTH = 64

_ONE_COLUMN = re.compile(r"(word|filler|sentence)s?", re.IGNORECASE)
_ROLE = re.compile(
    r"(role|word|filler)[ _]?\d+|agent|verb|patient|subject|object|action", re.IGNORECASE
)
_INDEX = {"", "#", "id", "index", "no", "no.", "row", "unnamed: 0"}


class Listing(NamedTuple):
    """The fields of each item with its line number, and what was left out to get them."""

    items: list[tuple[int, tuple[str, ...]]]
    notes: list[str]
    has_text_columns: bool
    """Whether cells of several words stand side by side, as in a table of examples."""


def read_words(path: Path) -> tuple[str, ...]:
    """The words of a list, one a line, in Unicode NFC and in order, each once."""
    items = read_listing(read_text(path)).items
    for line, fields in items:
        if len(fields) > 1:
            found = shorten(" ".join(fields))
            raise fault(path, line, f"{found!r} is {len(fields)} words; write one word a line")
    return tuple(dict.fromkeys(word for _, (word,) in items))


def read_sentences(path: Path) -> list[tuple[int, tuple[str, ...]]]:
    """The line number and the fields of each sentence. A line such as `ahi` is one field."""
    return read_listing(read_text(path)).items


def read_listing(text: Text) -> Listing:
    """The items of a word list or a sentence file, without any title, header or index."""
    uses = {mark: sum(mark in line for _, line in text.filled()) for mark in DELIMITERS}
    delimiter = max(uses, key=uses.__getitem__) if any(uses.values()) else ","
    hint = bool(text.lines) and text.lines[0].lower().startswith("sep=")
    rows, notes = _body(read_rows(text, delimiter, start=1 + hint))
    items = [(row.line, fields) for row in rows if (fields := _fields(row))]
    if not items:
        raise InputError(f"{text.path}: the file holds no words")
    for line, fields in items:
        if len(word := max(fields, key=len)) > MAX_WORD_LENGTH:
            cause = f"{shorten(word, 20)!r} is longer than the limit of {MAX_WORD_LENGTH} letters"
            raise fault(text.path, line, cause)
    return Listing(items, notes, any(1 < len(row.cells) < len(_fields(row)) for row in rows))


def _fields(row: Row) -> tuple[str, ...]:
    return tuple(" ".join(row.cells).split())


def _body(rows: list[Row]) -> tuple[list[Row], list[str]]:
    """The rows and columns that hold items, and a note of each part that does not."""
    top = range(min(MAX_TITLE_ROWS, len(rows)))
    at = next((i for i in top if _is_header(rows, i) and _is_title(rows, i)), None)
    if at is None:
        titled = (
            len(rows) > 2 and rows[1].line > rows[0].line + 1 and _stands_out(rows[0], rows[1:])
        )
        body, names = rows[titled:], []
        notes = [f"title on line {rows[0].line}"] if titled else []
    else:
        body, names = rows[at + 1 :], [name.lower() for name in rows[at].cells]
        notes = [f"header on line {rows[at].line}"]
    is_named_index = len(names) > 1 and names[0] in _INDEX
    if is_index(body) and (is_named_index or _only_index(body)):
        body, names = without_index(body), names[len(names) == len(body[0].cells) :]
        notes.append("index column left out")
    named = [i for i, name in enumerate(names) if _ONE_COLUMN.fullmatch(name)]
    if len(named) == 1 and len(names) > 1:
        body = [Row(row.line, row.cells[named[0] : named[0] + 1]) for row in body]
        notes.append(f"only the column {names[named[0]]!r}")
    return body, notes


def _is_header(rows: list[Row], at: int) -> bool:
    """Whether a row names columns: `word`, `role 1, role 2`, or `0, 1` as pandas does."""
    cells = rows[at].cells
    names = cells[1:] if cells[0].lower() in _INDEX else cells
    words = " ".join(names).split()
    if names == [str(n) for n in range(len(names))]:
        return bool(names) and not any(row.cells[-1].isdecimal() for row in rows[at + 1 :])
    if len(words) > 1 and any(all(map(_ROLE.fullmatch, parts)) for parts in (names, words)):
        return len(set(names)) == len(names)
    # Among other cells, `word` is a column's name only if it is not a sentence's first filler.
    beside_numbers = any(_has_number(row.cells) for row in rows[at + 1 : at + 2])
    return any(map(_ONE_COLUMN.fullmatch, names)) and (len(names) == 1 or beside_numbers)


def _is_title(rows: list[Row], at: int) -> bool:
    """Whether the rows above a supposed header are a title, and not the first items."""
    set_apart = at == 1 and rows[1].line > rows[0].line + 1
    return set_apart or all(_stands_out(row, rows[at + 1 :]) for row in rows[:at])


def _stands_out(row: Row, rest: list[Row]) -> bool:
    """Whether a row is unlike the others, which are all shaped alike."""
    shapes = {(len(other.cells), len(_fields(other))) for other in rest[:100]}
    return len(shapes) == 1 and (len(row.cells), len(_fields(row))) not in shapes


def _only_index(rows: list[Row]) -> bool:
    """Whether numbers stand in the first column alone, and so are not fillers."""
    return not any(_has_number(row.cells[1:]) for row in rows)


def _has_number(cells: list[str]) -> bool:
    return any(cell.replace(".", "", 1).isdecimal() for cell in cells)
