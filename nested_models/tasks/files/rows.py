"""Lines as rows of cells, however a spreadsheet, R or pandas separated and quoted them."""

import csv
import re
from collections.abc import Sequence
from typing import NamedTuple

from nested_models.tasks.files.text import Text, fault

DELIMITERS = {"\t": "tabs", ";": "semicolons", ",": "commas"}
MAX_TITLE_ROWS = 30
"""How far down a header may stand."""

_ALL_QUOTED = re.compile(r'"[^\t]*"(\t"[^\t]*")+')


class Row(NamedTuple):
    """The stripped cells of a row, up to the last that is filled, and the line where it starts."""

    line: int
    cells: list[str]


def read_rows(text: Text, delimiter: str, start: int = 1) -> list[Row]:
    """The rows that are not blank, from line `start` on."""
    lines = text.lines[start - 1 :]
    rows, broken_line = _parse(lines, delimiter, start)
    # Many programs write tab-separated text with no quoting, and a quote is then only a character.
    may_be_bare = delimiter == "\t" and not any(map(_ALL_QUOTED.fullmatch, lines))
    if may_be_bare and (broken_line or any(map(_swallowed_a_row, rows))):
        rows = [_row(number, line.split("\t")) for number, line in enumerate(lines, start)]
    elif broken_line:
        cause = 'a quoted field does not end where it should; write a quote inside one as ""'
        raise fault(text.path, broken_line, cause)
    return [row for row in rows if row.cells]


def split_line(line: str, delimiter: str) -> list[str]:
    """The cells of one line on its own, read leniently, to find out what a file is."""
    return _row(0, next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))).cells


def is_index(rows: Sequence[Row]) -> bool:
    """Whether every row starts with a number of its own, and goes on."""
    numbers = {row.cells[0] for row in rows if len(row.cells) > 1 and row.cells[0].isdecimal()}
    return len(numbers) == len(rows) > 0


def without_index(rows: Sequence[Row]) -> list[Row]:
    return [Row(row.line, row.cells[1:]) for row in rows]


def _parse(lines: list[str], delimiter: str, start: int) -> tuple[list[Row], int | None]:
    """The rows, and the line at which bad quoting stopped them, if it did."""
    # The csv module allows spaces before a quoted field, but not after one.
    quoted = rf'((?:^|{delimiter}) *"[^"]*(?:""[^"]*)*") *'
    whole = "\n".join(lines)
    if '" ' in whole:
        lines = re.sub(quoted, r"\1", whole, flags=re.MULTILINE).split("\n")
    ended = (line + "\n" for line in lines)
    reader = csv.reader(ended, delimiter=delimiter, skipinitialspace=True, strict=True)
    rows, number = [], start
    try:
        for cells in reader:
            rows.append(_row(number, cells))
            number = start + reader.line_num
    except csv.Error:
        return rows, number
    return rows, None


def _row(number: int, cells: list[str]) -> Row:
    stripped = [cell.strip() for cell in cells]
    while stripped and not stripped[-1]:
        stripped.pop()
    return Row(number, stripped)


def _swallowed_a_row(row: Row) -> bool:
    return any("\n" in cell and "\t" in cell for cell in row.cells)
