"""The commands of `python -m reproduction`."""

from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable, Sequence
from math import inf
from typing import NoReturn

from nested_models.auditing import SEEDS
from nested_models.cli import exit_after, terminal
from nested_models.cli.parser import OneLineParser, parse_seeds
from nested_models.errors import unknown
from nested_models.runs.store import Store
from nested_models.runs.trial import Trial
from reproduction import audits, computing, costs
from reproduction.checkout import Checkout
from reproduction.drawing import redraw
from reproduction.merging import committed, merge
from reproduction.writing import write_pages

Handler = Callable[[Checkout, Namespace], int]


def main(arguments: Sequence[str] | None = None, checkout: Checkout | None = None) -> NoReturn:
    """Exits with 1 if a trial failed or its scores differ, and with 2 for bad usage or input."""
    parser = OneLineParser(
        prog="python -m reproduction", description="Keeps the published results."
    )
    choices = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)

    def command(name: str, handler: Handler) -> ArgumentParser:
        text = handler.__doc__
        sub = choices.add_parser(name, help=text, description=text, allow_abbrev=False)
        sub.set_defaults(handler=lambda options: handler(checkout or Checkout.here(), options))
        return sub

    command("status", _status)
    command("figures", _figures)
    command("pages", _pages)

    sub = command("merge", _merge)
    sub.add_argument("stores", nargs="*", metavar="STORE", help="none: only tidy figures/")
    _add_replace(sub)

    sub = command("compute", _compute)
    _add_selection(sub)
    sub.add_argument("--out", metavar="STORE", help="default: runs, or with --afresh, runs/afresh")
    sub.add_argument("--minutes", type=_minutes, default=inf, metavar="M", help="then stop")
    sub.add_argument("--afresh", action="store_true", help="also run the trials that figures/ has")
    _add_replace(sub)

    sub = command("audit", _audit)
    sub.add_argument("models", nargs="*", metavar="MODEL", help="default: all that are published")
    sub.add_argument("--out", default="runs", metavar="STORE", help="default: runs")
    most = "up to so many, and one for a model whose seed takes over 15 CPU minutes; default: 3"
    sub.add_argument("--seeds", type=int, choices=range(1, SEEDS + 1), default=SEEDS, help=most)
    sub.add_argument("--minutes", type=_minutes, default=inf, metavar="M", help="then stop")
    sub.add_argument("--workers", type=_count, metavar="N")

    sub = command("verify", _verify)
    _add_selection(sub)
    sub.add_argument("--count", type=_count, default=3, metavar="N", help="default: 3")
    exit_after(parser, arguments)


def _status(checkout: Checkout, options: Namespace) -> int:
    """Show how much of each experiment figures/ has, and what it took."""
    table = costs.progress(checkout.studies())
    terminal.show_table(table.title, table.header, table.rows)
    return 0


def _figures(checkout: Checkout, options: Namespace) -> int:
    """Redraw the plots and the generated pages from the CSV files."""
    redraw(checkout)
    return 0


def _pages(checkout: Checkout, options: Namespace) -> int:
    """Write only the generated pages of docs/, which is quicker than redrawing."""
    with checkout.locked():
        write_pages(checkout, checkout.studies())
    return 0


def _merge(checkout: Checkout, options: Namespace) -> int:
    """Add the finished trials and audits of stores to figures/, and redraw."""
    stores = [Store(root).require() for root in options.stores]
    refused = merge(checkout, stores, options.replace)
    audits.merge(checkout, stores)
    redraw(checkout)
    return 1 if refused else 0


def _compute(checkout: Checkout, options: Namespace) -> int:
    """Run the trials that figures/ lacks, merge them, and redraw."""
    trials, known = _selected(checkout, options), committed(checkout)
    store = Store(options.out or ("runs/afresh" if options.afresh else "runs"))
    store.prepare()
    try:
        wanted = [trial for trial in trials if options.afresh or trial.id not in known]
        among = [t for study in checkout.studies(options.experiments) for t in study.planned]
        went_well = computing.compute(wanted, store, options.workers, options.minutes, among)
    finally:
        refused = merge(checkout, [store], options.replace)
        redraw(checkout)
    return 0 if went_well and not refused else 1


def _audit(checkout: Checkout, options: Namespace) -> int:
    """Run the audits and seeds that figures/ lacks, keep their audit.json, and redraw."""
    for name in set(options.models) - set(audits.AUDITED):
        raise unknown("audited model", name, audits.AUDITED)
    models, store = list(dict.fromkeys(options.models or audits.AUDITED)), Store(options.out)
    store.prepare()
    limits = options.seeds, options.workers, options.minutes
    went_well = audits.compute(checkout, models, store, *limits)
    redraw(checkout)
    return 0 if went_well else 1


def _verify(checkout: Checkout, options: Namespace) -> int:
    """Rerun committed trials, picked at random, in an empty store, and compare their scores."""
    trials = _selected(checkout, options)
    return 0 if computing.verify(trials, committed(checkout), options.count, options.workers) else 1


def _selected(checkout: Checkout, options: Namespace) -> list[Trial]:
    studies = checkout.studies(options.experiments)
    return computing.select(studies, options.seeds, options.models, options.tasks)


def _add_selection(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("experiments", nargs="*", metavar="EXPERIMENT", help="default: all that are published")
    add("--seeds", type=parse_seeds, default=(), metavar="N|A-B", help="3 is 0, 1 and 2")
    add("--models", nargs="+", action="extend", default=[], metavar="M")
    add("--tasks", nargs="+", action="extend", default=[], metavar="T")
    add("--workers", type=_count, metavar="N", help="default: one a core, or one a GPU")


def _add_replace(parser: ArgumentParser) -> None:
    text = "where figures/ has a trial already, take the store's run of it"
    parser.add_argument("--replace", action="store_true", help=text)


def _count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise ArgumentTypeError(f"{text!r} is not a whole number above 0")
    return int(text)


def _minutes(text: str) -> float:
    if not text.replace(".", "", 1).isdecimal() or float(text) <= 0:
        raise ArgumentTypeError(f"{text!r} is not a number of minutes above 0")
    return float(text)
