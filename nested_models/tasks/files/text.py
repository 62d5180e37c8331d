"""Any file as text. Every reader starts here, so all share its formats and limits."""

import gzip
import json
import re
from collections.abc import Iterable, Iterator
from io import BytesIO
from itertools import islice
from math import inf
from pathlib import Path
from typing import NamedTuple
from unicodedata import normalize
from zipfile import ZipFile

from charset_normalizer import CharsetMatch, from_bytes

from nested_models.errors import InputError
from nested_models.tasks.base import MAX_EXAMPLES

MAX_BYTES = 256_000_000
MAX_LINES = 4_000_000
MAX_LINE_LENGTH = 100_000

_ENCODINGS = {"utf_8": "UTF-8", "utf_16": "UTF-16", "utf_32": "UTF-32", "cp1252": "Windows-1252"}
_CONTROLS = {*map(chr, range(32)), "\x7f"} - {"\t", "\n"}


class Text(NamedTuple):
    """The contents of a file in Unicode NFC, with Unix line ends."""

    path: Path
    encoding: str
    content: str

    def lines(self) -> Iterator[tuple[int, str]]:
        for number, line in enumerate(re.finditer(r"(?!\Z)(.*)\n?", self.content), 1):
            if len(line[1]) > MAX_LINE_LENGTH:
                raise self.error(number, f"longer than the limit of {MAX_LINE_LENGTH:,} characters")
            yield number, line[1]

    def filled(self) -> Iterator[tuple[int, str]]:
        """The lines that are not blank, stripped, with their numbers."""
        return ((number, kept) for number, line in self.lines() if (kept := line.strip()))

    def error(self, line: int, cause: str) -> InputError:
        return InputError(f"{self.path}, line {line}: {cause}")


def check_count(path: Path, examples: Iterable[object]) -> None:
    """Refuse too many examples before they take up memory."""
    if any(islice(examples, MAX_EXAMPLES, None)):
        raise InputError(f"{path}: more examples than the limit of {MAX_EXAMPLES:,}")


def check_size(path: Path, unpacked: int = 0) -> Path:
    """Refuse what is missing, no file or too large, without reading any of it."""
    try:
        size = max(path.stat().st_size, unpacked)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    if not path.is_file():
        raise InputError(f"{path}: not a regular file")
    if size > MAX_BYTES:
        raise InputError(f"{path}: the file is larger than the limit of {MAX_BYTES // 10**6} MB")
    return path


def read_text(path: Path) -> Text:
    """Plain or gzipped text; a workbook's first sheet as TSV; or Parquet's rows as JSON Lines."""
    try:
        encoding, content = _unpack(check_size(path))
    except InputError:
        raise
    except Exception as error:  # Each library has its own errors for a damaged file.
        cause = str(error).partition("\n")[0]
        raise InputError(f"{path}: not readable as text, gzip, .xlsx or Parquet: {cause}") from None
    # Python's csv module ends lines with two carriage returns, in a file opened as Windows text.
    # Joined files have byte-order marks in the middle, and DOS ends a file with Ctrl-Z.
    for old, new in (("\r\r\n", "\n"), ("\r\n", "\n"), ("\r", "\n"), ("\ufeff", "")):
        content = content.replace(old, new)
    if content.count("\n") > MAX_LINES:
        raise InputError(f"{path}: more lines than the limit of {MAX_LINES:,}")
    text = Text(path, encoding, normalize("NFC", content.removesuffix("\x1a")))
    if controls := [found for mark in _CONTROLS if (found := text.content.find(mark)) >= 0]:
        cause = f"the control character {text.content[min(controls)]!r} does not belong in text"
        raise text.error(text.content.count("\n", 0, min(controls)) + 1, cause)
    # Nearly any bytes decode as Windows-1252, even those of UTF-8 or of a Cyrillic word.
    for number, line in text.lines() if encoding == "Windows-1252" else ():
        is_utf8 = not line.isascii() and "\ufffd" not in line.encode("cp1252").decode(
            "utf-8", "replace"
        )
        if is_utf8 or re.search("[À-ÿ]{5}", line):
            raise text.error(number, "mixed encodings, or an unknown one; save the file as UTF-8")
    if content.startswith("```") and content.rstrip().endswith("\n```"):
        raise text.error(1, "a Markdown code fence; remove it here and at the end")
    return text


def _unpack(path: Path) -> tuple[str, str]:
    raw = path.read_bytes()
    if raw.startswith(b"\x1f\x8b"):
        raw = gzip.GzipFile(fileobj=BytesIO(raw)).read(MAX_BYTES + 1)
        check_size(path, len(raw))
    if raw.startswith(b"PK\x03\x04"):
        import pandas as pd

        check_size(path, sum(part.file_size for part in ZipFile(BytesIO(raw)).infolist()))
        cells = pd.read_excel(BytesIO(raw), header=None, dtype=str, na_filter=False)
        return "converted from the first sheet", cells.to_csv(sep="\t", header=False, index=False)
    if raw.startswith(b"PAR1\x15"):
        import pandas as pd
        from pyarrow.parquet import read_metadata

        facts = read_metadata(BytesIO(raw))
        check_count(path, range(facts.num_rows))
        check_size(
            path, sum(facts.row_group(n).total_byte_size for n in range(facts.num_row_groups))
        )
        rows = pd.read_parquet(BytesIO(raw), dtype_backend="pyarrow").to_dict("records")
        return "converted from Parquet", "\n".join(json.dumps(row, default=str) for row in rows)
    allowed = [*_ENCODINGS, "utf_16_le", "utf_16_be"] if b"\0" in raw else [*_ENCODINGS]
    matches = from_bytes(raw, cp_isolation=allowed, threshold=inf, preemptive_behaviour=False)
    if not matches:
        raise InputError(f"{path}: not UTF-8, UTF-16, UTF-32 or Windows-1252; save it as UTF-8")
    match = min(matches, key=lambda match: (_oddities(match), allowed.index(match.encoding)))
    return _ENCODINGS.get(match.encoding, "UTF-16"), str(match)


def _oddities(match: CharsetMatch) -> tuple[bool, bool]:
    """`best()` ranks by likeness to prose, and so garbles UTF-8 that is full of symbols."""
    start = match.raw[:4096].decode(match.encoding, "ignore")
    return not start.isascii() and set(start).isdisjoint(" \r\n"), "\0" in start
