"""Examples in a table: CSV or TSV with named columns, or COGS's three columns without names."""

import re
from collections.abc import Iterator
from itertools import islice

from nested_models.tasks.base import Example, Input
from nested_models.tasks.files.rows import (
    DELIMITERS,
    MAX_TITLE_ROWS,
    Row,
    is_index,
    read_rows,
    split_line,
    without_index,
)
from nested_models.tasks.files.sheet import Sheet, split_tokens, tidy
from nested_models.tasks.files.text import Text, fault, shorten

_NAMES = {"input": "input", "pair": "pair", "target": "target", "label": "target"}
_LOGICAL_FORM = re.compile(r"\bx _ \d|^LAMBDA ")
_COGS_CASES = ("in_distribution", "primitive")


def read_table(text: Text) -> Sheet | None:
    """The examples under a header that names the columns, if there is such a header."""
    for delimiter, header in _top_rows(text):
        names = [cell.lower() for cell in header.cells]
        if {"input", "target"} <= {_NAMES.get(name) for name in names}:
            return _under_header(text, delimiter, Row(header.line, names))
    return None


def read_cogs(text: Text) -> Sheet | None:
    """Rows of a sentence, its logical form and the name of a case, if the file has them."""
    for delimiter, marks in DELIMITERS.items():
        wide = (row for mark, row in _top_rows(text) if mark == delimiter and len(row.cells) > 2)
        first = next(wide, None)
        if first is None:
            continue
        start = int(is_index([first]) and len(first.cells) > 3)
        if not _is_cogs(first.cells[start:]):
            continue
        sheet = Sheet(text.path, f"COGS, separated by {marks}", "sequence")
        for line, cells in read_rows(text, delimiter):
            if line >= first.line and len(cells) == len(first.cells):
                sheet.add(line, Example(Input(split_tokens(cells[start])), cells[start + 1]))
            elif line >= first.line or len(cells) > 1:
                cause = f"{len(cells)} fields, but line {first.line} has {len(first.cells)}"
                raise fault(text.path, line, cause)
        return sheet
    return None


def describe_top(text: Text) -> tuple[int, str]:
    """The line that looks most like a header, and its cells, for a message."""

    def promise(row: Row) -> tuple[bool, bool]:
        return any(cell.lower() in _NAMES for cell in row.cells), len(row.cells) > 1

    row = max((row for _, row in _top_rows(text)), key=promise)
    return row.line, ", ".join(repr(shorten(cell, 20)) for cell in row.cells[:6])


def _is_cogs(cells: list[str]) -> bool:
    """Three columns could as well be an input, a pair and a label, so look for COGS's own signs."""
    if len(cells) < 3 or cells[0] in _COGS_CASES or not cells[2].isidentifier():
        return False
    return cells[2] in _COGS_CASES or bool(_LOGICAL_FORM.search(cells[1]))


def _top_rows(text: Text) -> Iterator[tuple[str, Row]]:
    """The first lines, each split in every way."""
    for number, _ in islice(text.filled(), MAX_TITLE_ROWS):
        for delimiter in DELIMITERS:
            yield delimiter, Row(number, split_line(text.lines[number - 1], delimiter))


def _under_header(text: Text, delimiter: str, header: Row) -> Sheet:
    path, names = text.path, header.cells
    columns = _columns(text, header)
    used = ", ".join(names[column] for column in columns.values())
    form = f"table separated by {DELIMITERS[delimiter]}, header on line {header.line} ({used})"
    sheet = Sheet(path, form, labelled="label" in names)
    rows = read_rows(text, delimiter, start=header.line + 1)
    # R writes row numbers without a name above them.
    if all(len(row.cells) == len(names) + 1 for row in rows) and is_index(rows):
        rows = without_index(rows)
    for line, cells in rows:
        if len(cells) > len(names):
            cause = f"{len(cells)} fields under {len(names)} names; quote any field that holds "
            raise fault(path, line, cause + DELIMITERS[delimiter])
        if [cell.lower() for cell in cells] == names:  # joined files repeat their header
            continue
        cells += [""] * (len(names) - len(cells))
        values = {part: tidy(path, line, cells[column]) for part, column in columns.items()}
        pair = split_tokens(values["pair"]) if values.get("pair") else None
        sheet.add(line, Example(Input(split_tokens(values["input"]), pair), values["target"]))
    return sheet


def _columns(text: Text, header: Row) -> dict[str, int]:
    """Which column holds each part of an example."""
    columns: dict[str, int] = {}
    for column, name in enumerate(header.cells):
        if name in _NAMES and columns.setdefault(_NAMES[name], column) != column:
            both = f"{header.cells[columns[_NAMES[name]]]!r} and {name!r}"
            raise fault(text.path, header.line, f"both {both} could be the {_NAMES[name]}")
    return columns
