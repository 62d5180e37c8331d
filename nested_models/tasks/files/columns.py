"""Which columns of a table, or keys of a JSON object, hold the parts of an example."""

import re
from collections.abc import Sequence
from functools import lru_cache
from reprlib import repr as brief

from nested_models.errors import InputError
from nested_models.tasks.files.rows import Row, top_rows
from nested_models.tasks.files.text import Text

HINT = "give --columns input=COL,target=COL, by name or by number from 1"
_NAMES = {
    "input": (["input"], ["source", "text", "commands"]),
    "pair": (["pair"], []),
    "target": (["target", "label"], ["output", "actions"]),
}
"""For each part, its own names, and those that stand in for them."""
_KNOWN = {name for own, others in _NAMES.values() for name in own + others}


def parse_columns(columns: str) -> dict[str, str]:
    """The name, in lower case, or the number of each part's column."""
    pairs = [item.partition("=") for item in re.split(r",(?=[^,]*=)", columns.lower())]
    chosen = dict(sorted((part.strip(), column.strip()) for part, _, column in pairs))
    is_distinct = len(set(chosen.values()) - {"", "0"}) == len(pairs)
    if not is_distinct or chosen.keys() - {"pair"} != {"input", "target"}:
        form = "input=COL,target=COL[,pair=COL], each with its own name, or number from 1"
        raise InputError(f"--columns {columns}: write {form}")
    return chosen


@lru_cache(maxsize=64)
def candidates(names: tuple[str, ...], columns: str | None) -> dict[str, list[int]]:
    """The positions of the columns that could hold each part; or nothing, if a part has none."""

    def named(wanted: Sequence[str]) -> list[int]:
        return [position for position, name in enumerate(names) if name.lower() in wanted]

    if columns:
        numbers = {str(position + 1): [position] for position in range(len(names))}
        found = {part: numbers.get(c) or named([c]) for part, c in parse_columns(columns).items()}
    else:
        found = {part: named(own) or named(others) for part, (own, others) in _NAMES.items()}
        found = {part: found[part] for part in found if found[part] or part != "pair"}
    return found if all(found.values()) else {}


def positions(text: Text, header: Row, columns: str | None) -> dict[str, int]:
    """The one column that holds each part."""
    if not (found := candidates(tuple(header.cells), columns)):
        numbers = (
            [int(c) for c in parse_columns(columns).values() if c.isdecimal()] if columns else []
        )
        if max(numbers, default=0) > (width := len(header.cells)):
            raise text.error(header.line, f"there is no column {max(numbers)}, but only {width}")
        raise no_header(text, columns, header)
    for part, several in found.items():
        if len(several) > 1:
            both = " and ".join(repr(header.cells[position]) for position in several[:2])
            raise text.error(header.line, f"both {both} could be the {part}; {HINT}")
    return {part: position for part, (position,) in found.items()}


def no_header(text: Text, columns: str | None, header: Row | None = None) -> InputError:
    """The error for unknown columns. It shows the row that looks most like a header."""
    line, cells = header or max(
        (row for _, row in top_rows(text)),
        key=lambda row: (any(cell.lower() in _KNOWN for cell in row.cells), len(row.cells) > 1),
    )
    wanted = f"of --columns {columns}" if columns else "'input' and 'target' (or 'label')"
    cause = f"expected a header that names the columns {wanted}"
    return text.error(line, f"{cause}, but found {', '.join(map(brief, cells[:8]))}; {HINT}")
