"""Prints lines, tables and progress. A user's text is never read as markup, or obeyed."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path
from time import monotonic
from typing import TYPE_CHECKING, Any, TextIO

from rich import box
from rich import progress as rich_progress
from rich.console import Console
from rich.table import Column, Table

from nested_models.errors import counted
from nested_models.runs.record import Record
from nested_models.runs.runner import Failure, Observer
from nested_models.runs.store import Progress
from nested_models.runs.trial import Trial, distinct_names

if TYPE_CHECKING:
    from nested_models.analysis import tables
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


def show_with_notes(table: tables.Table) -> None:
    show_table(table.title, table.header, table.rows)
    for note in table.notes:
        say(note)


def show_written(files: Iterable[Path]) -> None:
    for file in files:
        say(f"wrote {file}")


def show_report(report: Report) -> None:
    for table in report.tables:
        show_with_notes(table)
    say()
    show_written(file for file in report.files if file.suffix in (".html", ".csv", ".png", ".pdf"))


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


def _bars() -> rich_progress.Progress:
    return rich_progress.Progress(
        rich_progress.TextColumn("{task.description}", markup=False),
        rich_progress.BarColumn(),
        rich_progress.TaskProgressColumn(),
        rich_progress.TimeRemainingColumn(),
        speed_estimate_period=3_600,
        transient=True,
    )


@contextmanager
def stage_bar() -> Iterator[Callable[[str, float], None]]:
    """Shows how far each of a series of stages is: as a bar, or in a log by quarters."""
    bars, shown = _bars(), dict[str, Any]()

    def advance(stage: str, done: float) -> None:
        if not sys.stdout.isatty():
            if shown.get(stage, 0) < (quarters := int(4 * done)) < 4:
                shown[stage] = quarters
                say(f"{stage}: {done:.0%}")
            return
        if stage not in shown:
            bars.start()
            shown[stage] = bars.add_task(plain(stage, sys.stdout), total=1)
        bars.update(shown[stage], completed=done, visible=done < 1)

    try:
        yield advance
    finally:
        if bars.live.is_started:
            bars.stop()


class ProgressDisplay(Observer):
    def __init__(self, name: str) -> None:
        self.name = name
        self._bars: Any = None
        self._stages: dict[tuple[Trial, str], int] = {}
        self._names: dict[str, str] = {}
        self._devices: set[str] = set()
        self._total = self._ended = 0
        self._started = monotonic()
        self._running: dict[Trial, Progress] = {}

    def say(self, message: str) -> None:
        say(message)

    def warn(self, message: str) -> None:
        warn(message)

    def planned(self, pending: Sequence[Trial], finished: int) -> None:
        to_run = counted(len(pending), "trial")
        stored = " and taken from the store" if finished else ""
        say(f"{self.name}: {to_run} to run, {finished} already finished{stored}")
        self._names = distinct_names(pending)
        self._total, self._ended, self._started = len(pending), 0, monotonic()
        self._stages.clear()
        if pending and sys.stdout.isatty():
            self._bars = _bars()
            self._overall = self._bars.add_task(self.name, total=self._total)
            self._bars.start()

    def advanced(self, running: dict[Trial, Progress]) -> None:
        self._running = dict(running)
        if not self._ended and running and all(far.is_shared for far in running.values()):
            self._started = monotonic()  # The time so far says nothing of the other trials.
        for trial, progress in running.items():
            if trial.model.uses_keras and progress.device not in self._devices:
                self._devices.add(progress.device)
                say(f"Training on {progress.device}, with {trial.backend}")
        if not self._bars:
            return
        current = {(trial, far.stage): far.done for trial, far in list(running.items())[:16]}
        for key in self._stages.keys() - current.keys():
            self._bars.remove_task(self._stages.pop(key))
        for (trial, stage), done in current.items():
            if (trial, stage) not in self._stages:
                text = plain(f"  {self._names[trial.id]}: {stage.replace('_', ' ')}", sys.stdout)
                self._stages[trial, stage] = self._bars.add_task(text, total=1, completed=done)
            self._bars.update(self._stages[trial, stage], completed=done)
        self._bars.update(self._overall, completed=self._ended)

    def ended(self, trial: Trial, outcome: Record | Failure) -> None:
        self._ended += 1
        self._running.pop(trial, None)
        head = f"[{self._ended}/{self._total}] {self._names[trial.id]}"
        if isinstance(outcome, Failure):
            complain(f"{head} failed: {outcome.error}")
            return
        done = self._ended + sum(far.done for far in self._running.values() if not far.is_shared)
        left = (monotonic() - self._started) / done * (self._total - done)
        rest = f", about {timedelta(seconds=round(left))} left" if left >= 1 else ""
        say(f"{head}: ran for {outcome.seconds:.0f} s on {outcome.device}{rest}")
        if summary := (outcome.findings or {}).get("summary"):
            say(f"  {summary}")

    def close(self) -> None:
        if self._bars:
            self._bars.stop()
