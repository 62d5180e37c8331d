"""Prints. A user's text is never read as markup, nor obeyed by the terminal."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, TextIO

from rich import box
from rich.console import Console
from rich.table import Column, Table

if TYPE_CHECKING:
    from nested_models.analysis.report import Report

_UNLIMITED = 10_000


def say(line: str = "") -> None:
    print(plain(line, sys.stdout), flush=True)


def complain(line: str) -> None:
    print(plain(line, sys.stderr), file=sys.stderr, flush=True)


def warn(*warnings: str) -> None:
    for warning in warnings:
        complain(f"warning: {warning}")


def plain(text: str, stream: TextIO) -> str:
    """The text with escapes for what a terminal would obey, or cannot show."""
    text = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)
    encoding = stream.encoding or "utf-8"
    return text.encode(encoding, "backslashreplace").decode(encoding)


def show_table(title: str, header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    def cell(text: str) -> str:
        return "\n".join(plain(line, sys.stdout) for line in text.split("\n"))

    columns = (Column(cell(name), overflow="fold") for name in header)
    table = Table(*columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for row in rows:
        table.add_row(*map(cell, row))
    width = None if sys.stdout.isatty() else _UNLIMITED
    console = Console(markup=False, emoji=False, highlight=False, width=width)
    console.print(f"\n{cell(title)}", style="bold")
    console.print(table)


def show_report(report: Report) -> None:
    for table in report.tables:
        show_table(table.title, table.header, table.rows)
        for note in table.notes:
            say(note)
    say()
    for file in report.files:
        if file.suffix in (".html", ".csv", ".png", ".pdf"):
            say(f"wrote {file}")


@contextmanager
def backend_silenced() -> Iterator[None]:
    """Drop what the backend writes straight to standard error, whatever its log level."""
    sys.stderr.flush()
    kept, nowhere = os.dup(2), os.open(os.devnull, os.O_WRONLY)
    os.dup2(nowhere, 2)
    try:
        yield
    finally:
        os.dup2(kept, 2)
        os.close(kept)
        os.close(nowhere)
