"""The values of a JSON file: one a line, in an array, or as one object of columns."""

import json
import re
from collections.abc import Iterator
from itertools import chain, islice
from typing import Any

from nested_models.tasks.files.text import Text, check_count

OBJECT = re.compile(r"""(?:\s*(?://|#).*\n){0,2}\s*\[?\s*\{\s*["']\w""")
"""How text starts that is meant as JSON objects, even if badly. Tokens such as `{ }` are not."""
# A first line that closes its bracket, and is not the last, is a printed list.
_ARRAY = re.compile(
    r"\s*+(?!.*\](?:.*[^,\n])?\n\s*\S)"
    r"""\[(?:\s*(?:\[\s*)?"|\n\s*[\d[']|'.*,\n|\s*\]\s*\Z)"""
)
_GAP = re.compile(r"[^\s,]")
_COLUMN_NAMES = {"label", "labels", "word", "words", "sentences", "predictions"}
# Numbers stay as they were typed, since they are tokens and class names. NaN is a missing value.
_DECODER = json.JSONDecoder(
    parse_int=str, parse_float=lambda typed: typed.removesuffix(".0"), parse_constant=lambda _: None
)


def is_json(text: Text) -> bool:
    return bool(OBJECT.match(text.content) or _ARRAY.match(text.content))


def is_array(text: Text) -> bool:
    return is_json(text) and bool(re.match(r"\s*\[", text.content))


def read_json(text: Text) -> Iterator[tuple[int, Any]]:
    """Each value with its line. The keys of an object are in lower case."""
    if first_key := re.search(r'\{\s*("[^"]*" *:)', text.content):
        check_count(text.path, range(text.content.count(first_key[1])))
    values = _decode(text)
    first = list(islice(values, 2))
    if len(first) == 1 and not is_array(text) and _is_columns(first[0][1]):
        import pandas as pd

        line, columns = first[0]
        if len(lengths := {len(column) for column in columns.values()}) > 1:
            raise text.error(line, f"the columns differ in length: {sorted(lengths)}")
        check_count(text.path, range(lengths.pop()))
        frame = pd.DataFrame(
            {key: pd.Series(column, dtype=object) for key, column in columns.items()}
        )
        first = [(line, row) for row in frame.to_dict("records")]
    return chain(first, values)


def decode(text: Text, line: int, source: str, start: int = 0) -> tuple[Any, int]:
    """The value that starts here, and where it ends."""
    try:
        value, end = _DECODER.raw_decode(source, start)
    except (json.JSONDecodeError, RecursionError) as error:
        raise text.error(line, f"not JSON ({getattr(error, 'msg', 'too deep').lower()})") from None
    is_object = isinstance(value, dict)
    return {key.strip().lower(): v for key, v in value.items()} if is_object else value, end


def _decode(text: Text) -> Iterator[tuple[int, Any]]:
    content, line, start, end = text.content.rstrip(), 1, 0, 0
    if is_array(text):
        if not content.endswith("]"):
            raise text.error(content.count("\n") + 1, "not JSON (the array is not closed)")
        content = content[:-1].replace("[", " ", 1)
    while found := _GAP.search(content, end):
        line, start = line + content.count("\n", start, found.start()), found.start()
        value, end = decode(text, line, content, start)
        yield line, value


def _is_columns(only: Any) -> bool:
    """Whether the lists of a lone object hold rows, and not the tokens of one example."""
    if not isinstance(only, dict) or not all(
        isinstance(column, list | dict) for column in only.values()
    ):
        return False
    items = (item for column in only.values() for item in column)
    is_plural = any(isinstance(item, list) or " " in str(item) for item in items)
    return is_plural or dict in map(type, only.values()) or not _COLUMN_NAMES.isdisjoint(only)
