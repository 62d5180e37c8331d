"""A file's bytes as lines of text. Every reader starts here, so all share its limits."""

import codecs
import re
import string
import unicodedata
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from nested_models.errors import InputError

MAX_MEGABYTES = 256
MAX_LINES = 4_000_000
MAX_LINE_LENGTH = 100_000

# UTF-32 comes first, since its little-endian mark begins with that of UTF-16.
_MARKS = {
    codecs.BOM_UTF32_LE: "UTF-32",
    codecs.BOM_UTF32_BE: "UTF-32",
    codecs.BOM_UTF16_LE: "UTF-16",
    codecs.BOM_UTF16_BE: "UTF-16",
    codecs.BOM_UTF8: "UTF-8",
}
_NOT_TEXT = {
    b"PK\x03\x04": "a workbook or a zip archive",
    b"\xd0\xcf\x11\xe0": "a workbook",
    b"\x1f\x8b": "a gzip archive",
    b"PAR1": "a Parquet file",
}
_CONTROL = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f]")
_ACCENTS_IN_A_ROW = re.compile(rb"[\x80-\xff]{4}")
_RESAVE = "save the file as UTF-8"


class Text(NamedTuple):
    """The lines of a file, in Unicode NFC and without their ends. Line n is `lines[n - 1]`."""

    path: Path
    encoding: str
    lines: list[str]

    def filled(self) -> Iterator[tuple[int, str]]:
        """The lines that are not blank, stripped, with their numbers."""
        return ((n, kept) for n, line in enumerate(self.lines, 1) if (kept := line.strip()))


def fault(path: Path, line: int, cause: str) -> InputError:
    """The error for one line of a file."""
    return InputError(f"{path}, line {line}: {cause}")


def shorten(text: str, most: int = 60) -> str:
    """As much of a user's text as fits in a message."""
    return text if len(text) <= most else text[: most - 1] + "…"


def check_size(path: Path) -> None:
    """Refuse what is missing, no file or too large, without reading any of it."""
    try:
        size = path.stat().st_size
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    if not path.is_file():
        raise InputError(f"{path}: not a regular file")
    if size > MAX_MEGABYTES * 10**6:
        raise InputError(f"{path}: the file is larger than the limit of {MAX_MEGABYTES} MB")


def read_text(path: Path) -> Text:
    """Read a file in UTF-8, UTF-16, UTF-32 or Windows-1252, with any line ending."""
    check_size(path)
    try:
        content = path.read_bytes()
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    encoding, decoded = _decode(path, content)
    # Joined files have byte-order marks in the middle, and DOS ends a file with Ctrl-Z.
    whole = _unix_ends(decoded).replace("\ufeff", "").removesuffix("\x1a")
    lines = _split(path, whole)
    if control := _CONTROL.search(whole):
        cause = f"the control character {control[0]!r} does not belong in text"
        raise fault(path, _line_after(whole[: control.start()]), cause)
    if whole.startswith("```") and whole.rstrip().endswith("\n```"):
        raise fault(path, 1, "a Markdown code fence; remove it here and at the end")
    return Text(path, encoding, [unicodedata.normalize("NFC", line) for line in lines])


def _split(path: Path, whole: str) -> list[str]:
    lines = whole.removesuffix("\n").split("\n", MAX_LINES) if whole else []
    if len(lines) > MAX_LINES:
        raise InputError(f"{path}: more lines than the limit of {MAX_LINES:,}")
    for number, line in enumerate(lines, 1):
        if len(line) > MAX_LINE_LENGTH:
            raise fault(path, number, f"longer than the limit of {MAX_LINE_LENGTH:,} characters")
    return lines


def _decode(path: Path, content: bytes) -> tuple[str, str]:
    """The name of the encoding, and the text."""
    for signature, kind in _NOT_TEXT.items():
        if content.startswith(signature):
            raise InputError(f"{path}: this is {kind}; save or unpack it as CSV or plain text")
    encoding = _encoding(path, content)
    try:
        return encoding, content.decode(encoding)
    except UnicodeDecodeError as error:
        line = _line_after(content[: error.start].decode(encoding, errors="replace"))
        raise fault(path, line, f"not valid {encoding}; {_RESAVE}") from None


def _encoding(path: Path, content: bytes) -> str:
    for mark, encoding in _MARKS.items():
        if content.startswith(mark):
            return encoding
    # Without a mark, UTF-16 shows in the zero bytes on one side of its spaces and line ends.
    even, odd = content[0:4096:2].count(0), content[1:4096:2].count(0)
    if max(even, odd) > min(len(content), 4096) / 20 and len(content) % 2 == 0:
        name = "UTF-16-BE" if even > odd else "UTF-16-LE"
        start = content[:4096].decode(name, errors="replace")
        if not _CONTROL.search(start) and (start.isascii() or set(start) & set(" \r\n")):
            return name
    if _is_utf8(content):
        return "UTF-8"
    _check_western(path, content)
    return "Windows-1252"


def _check_western(path: Path, content: bytes) -> None:
    """Nearly any bytes decode as Windows-1252, so refuse those that would come out garbled."""
    first: dict[bool, int] = {}
    for number, line in enumerate(content.splitlines(), 1):
        if line.isascii():
            continue
        first.setdefault(_is_utf8(line), number)
        if len(first) == 2:
            raise fault(path, first[False], f"not UTF-8, although line {first[True]} is; {_RESAVE}")
    # Western text has an accent here and there; other scripts in old encodings have little else.
    plain = len(content) - len(content.translate(None, string.ascii_letters.encode()))
    accented = len(content.translate(None, bytes(range(128))))
    if accented > 2 * plain and _ACCENTS_IN_A_ROW.search(content):
        raise fault(path, first[False], f"not UTF-8, UTF-16 or Windows-1252; {_RESAVE}")


def _is_utf8(content: bytes) -> bool:
    try:
        content.decode()
    except UnicodeDecodeError:
        return False
    return True


def _unix_ends(text: str) -> str:
    # Python's csv module ends lines with two carriage returns, in a file opened as Windows text.
    return text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")


def _line_after(start: str) -> int:
    return _unix_ends(start).count("\n") + 1
