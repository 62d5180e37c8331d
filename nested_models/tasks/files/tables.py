"""The examples of a table: under a header, in numbered columns, or in COGS's three."""

import re
from itertools import islice
from statistics import median_low

from nested_models.tasks.files.columns import candidates, parse_columns, positions
from nested_models.tasks.files.examples import ExampleFile
from nested_models.tasks.files.records import Records
from nested_models.tasks.files.rows import (
    DELIMITERS,
    MAX_TITLE_ROWS,
    Row,
    read_rows,
    top_rows,
    without_index,
)
from nested_models.tasks.files.text import Text

_COGS_CASES = ("in_distribution", "primitive")


def read_table(text: Text, columns: str | None) -> ExampleFile | None:
    """The rows under a header, if there is one. Numbered columns need none."""
    is_numbered = columns and all(map(str.isdecimal, parse_columns(columns).values()))
    top = top_rows(text, 1000)
    for delimiter, row in top:
        if candidates(tuple(row.cells), None if is_numbered else columns):
            above = [other for mark, other in top if mark == delimiter and other.line < row.line]
            return _under_header(text, delimiter, row, above, columns)
    if not is_numbered:
        return None
    widths = {d: median_low(len(r.cells) for mark, r in top if mark == d) for d in DELIMITERS}
    has_tabs = any(mark == "\t" and len(row.cells) > 1 for mark, row in top[:9])
    if not has_tabs and widths[";"] >= widths[","] > 1:
        raise text.error(
            top[0][1].line, "commas or semicolons could be the separator; add a header"
        )
    delimiter = "\t" if has_tabs else max(widths, key=widths.__getitem__)
    rows = read_rows(text, delimiter) or [top[0][1]]
    records = _without_header(text, delimiter, rows, positions(text, rows[0], columns))
    return ExampleFile(text, f"table separated by {DELIMITERS[delimiter]}, no header", records)


def read_cogs(text: Text) -> ExampleFile | None:
    """Three columns could as well be an input, a pair and a label, so look for COGS's own signs."""
    wide = {mark: row for mark, row in reversed(top_rows(text)) if len(row.cells) > 2}
    for delimiter in filter(wide.__contains__, DELIMITERS):
        line, cells = wide[delimiter]
        start = int(cells[0].isdecimal() and len(cells) > 3)
        sentence, form, case = cells[start : start + 3]
        has_signs = case in _COGS_CASES or re.search(r"\bx _ \d|^LAMBDA ", form)
        if has_signs and case.isidentifier() and sentence not in _COGS_CASES:
            rows = [row for row in read_rows(text, delimiter) if row.line >= line or row.cells[1:]]
            chosen = {"input": start, "target": start + 1, "case": start + 2}
            records = _without_header(text, delimiter, rows, chosen)
            return ExampleFile(
                text, f"COGS, separated by {DELIMITERS[delimiter]}", records, "sequence"
            )
    return None


def _without_header(text: Text, delimiter: str, rows: list[Row], chosen: dict[str, int]) -> Records:
    for line, cells in rows:
        # Only between tabs can the width vary without a field having been cut in two.
        is_uneven = len(cells) != len(rows[0].cells) and delimiter != "\t"
        if is_uneven or len(cells) <= max(chosen.values()):
            cause = f"{len(cells)} fields, but line {rows[0].line} has {len(rows[0].cells)}"
            raise text.error(line, cause)
    return [(line, {part: cells[at] for part, at in chosen.items()}) for line, cells in rows]


def _under_header(
    text: Text, delimiter: str, header: Row, above: list[Row], columns: str | None
) -> ExampleFile:
    names, chosen = [cell.lower() for cell in header.cells], positions(text, header, columns)
    warnings = _check_title(text, header, above, (chosen["input"], chosen["target"]))
    rows = read_rows(text, delimiter, header.line, header=True)[1:]
    if all(len(row.cells) == len(names) + 1 for row in rows):  # R names no column of row numbers
        rows = without_index(rows) or rows
    records = []
    for line, cells in rows:
        if len(cells) > len(names):
            cause = f"{len(cells)} fields under {len(names)} names; quote any field that holds "
            raise text.error(line, cause + DELIMITERS[delimiter])
        if [cell.lower() for cell in cells] != names:  # joined files repeat their header
            values = {part: "".join(cells[at : at + 1]) for part, at in chosen.items()}
            records.append((line, values | {"pair": values.get("pair") or None}))
    used = ", ".join(names[position] for position in sorted(chosen.values()))
    form = f"table separated by {DELIMITERS[delimiter]}, header on line {header.line} ({used})"
    file = ExampleFile(text, form, records)
    file.labelled, file.warnings = names[chosen["target"]] == "label", warnings
    return file


def _check_title(text: Text, header: Row, above: list[Row], needed: tuple[int, int]) -> list[str]:
    """Rows with an input and a target are no title, unless they are few, and prose or set apart."""
    full = [r.line for r in above if len(r.cells) > max(needed) and all(r.cells[i] for i in needed)]
    last = dict(islice(text.lines(), header.line)).get(header.line - 1, "")
    cause = f"this looks like an example, but stands above the header on line {header.line}"
    if len(full) > 5 or (header.line - 1 in full and not re.search("^#|[:,] ", last)):
        raise text.error(full[0], f"{cause}; move the header to the top")
    if len(above) >= MAX_TITLE_ROWS:
        cause = f"the header is under a title of more than {MAX_TITLE_ROWS - 1} lines; remove them"
        raise text.error(header.line, cause)
    return [f"{text.path}, line {line}: {cause}, so it is left out" for line in full[:1]]
