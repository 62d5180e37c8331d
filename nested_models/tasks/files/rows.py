"""Text as rows of cells, however a spreadsheet, R or pandas separated and quoted them."""

import csv
import re
from collections.abc import Sequence
from itertools import islice
from typing import Any, NamedTuple

from nested_models.tasks.files.text import Text, check_count

DELIMITERS = {"\t": "tabs", ";": "semicolons", ",": "commas"}
MAX_TITLE_ROWS = 30
"""How far down a header may stand."""

_ALL_QUOTED = re.compile(r'"[^\t]*"(\t"[^\t]*")*')
_NEEDLESS_QUOTES = re.compile(r'(?<![^\t\n]) *"[^"\t\n,;]+" *(?![^\t\n])')
_ESCAPE = re.compile(r'(?<![^\t\n]) *"[^"\t\n]*""')
_ROW = re.compile(r'(?=[^\s,;])(?:[^"\n]++|(?<![^\n\t,;"])"[^"]*+"|")++')


class Row(NamedTuple):
    """The stripped cells of a row, up to the last that is filled, and the line where it starts."""

    line: int
    cells: list[Any]


def read_rows(text: Text, delimiter: str, start: int = 1, header: bool = False) -> list[Row]:
    """The rows that are not blank, from line `start` on."""
    offset = sum(len(line) + 1 for _, line in islice(text.lines(), start - 1))
    check_count(text.path, islice(_ROW.finditer(text.content, offset), header, None))
    # The csv module allows spaces before a quoted field, but not after one.
    spaced = rf'((?<![^\n{delimiter}]) *"(?:[^"]|"")*+") *'
    tidied = re.sub(spaced, r"\1", text.content) if '" ' in text.content else text.content
    lines = (line + "\n" for n, line in text._replace(content=tidied).lines() if n >= start)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    rows, number, is_broken = [], start, False
    try:
        for cells in reader:
            rows.append(_row(number, cells))
            number = start + reader.line_num
    except csv.Error:
        is_broken = True
    if delimiter == "\t" and _quotes_are_text(text, start, rows, is_broken):
        rows = [_row(n, line.split("\t")) for n, line in text.lines() if n >= start]
    elif is_broken:
        cause = 'a quoted field does not end where it should; write a quote inside one as ""'
        raise text.error(number, cause)
    return [row for row in rows if row.cells]


def top_rows(text: Text, count: int = MAX_TITLE_ROWS) -> list[tuple[str, Row]]:
    """The first lines, each split leniently at each delimiter, to find out what a file is."""
    return [
        (mark, _row(number, next(csv.reader([line], delimiter=mark, skipinitialspace=True))))
        for number, line in islice((item for item in text.lines() if item[1].strip()), count)
        for mark in DELIMITERS
    ]


def without_index(rows: Sequence[Row]) -> list[Row]:
    """The rows without their first cells, if each starts with a number of its own; else none."""
    numbers = {row.cells[0] for row in rows if len(row.cells) > 1 and row.cells[0].isdecimal()}
    return [Row(row.line, row.cells[1:]) for row in rows] if len(numbers) == len(rows) else []


def _row(line: int, cells: list[str]) -> Row:
    stripped = [cell.strip() for cell in cells]
    while stripped and not stripped[-1]:
        stripped.pop()
    return Row(line, stripped)


def _quotes_are_text(text: Text, start: int, rows: list[Row], is_broken: bool) -> bool:
    """A program quotes every tab-separated field, or those that need it, or none at all."""
    top = islice((line for number, line in text.filled() if number >= start), 2)
    if '"' not in text.content or any(map(_ALL_QUOTED.fullmatch, top)):
        return False
    is_needless = _NEEDLESS_QUOTES.search(text.content) and not _ESCAPE.search(text.content)
    swallows_rows = any("\n" in cell and "\t" in cell for row in rows for cell in row.cells)
    return is_broken or bool(is_needless) or swallows_rows
