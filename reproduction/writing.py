"""Writes the manual's generated pages: `reproduction/pages/X.md.jinja` becomes `docs/X.md`.

Their prose should give no number that the CSV files could contradict. A template may call:

    plot(EXPERIMENT, NAME)      One of its plots, by default the first, over links to its caption
                                and scores.
    see(EXPERIMENT, NAME)       Only a link to that plot, with the number of seeds.
    table(EXPERIMENT, SCORE…)   Models by tasks: a table for each score, and one caption. A score is
                                "f1" on the test set, "eval f1", or a split alone for each task's
                                headline metric. The default is "test".
        across="task.mix"       The columns are the values of this setting.
        tasks=["sg", "nf"]      Only these tasks.
        published=true          Adds the papers' values.
    verdicts(claims.NAME)       A list of claims from `reproduction/claims`, judged.
    tally(claims.NAME)          How many of them have each verdict.
    leaderboard()               The table of the presets' audits in `figures/audits`.
    where_timed()               The processors on which those audits ran.
    translations(EXPERIMENT…)   Their medians, with how many test inputs training holds.
    progress(), software()      How much has run, and on what.
    zoo.NAME()                  A table of presets, from `reproduction/zoo.py`.
"""

from collections.abc import Sequence
from pathlib import Path

from jinja2 import Environment, StrictUndefined, TemplateError

from nested_models import InputError
from nested_models.analysis.tables import Table
from nested_models.errors import unknown
from reproduction import audits, claims, costs, markdown, scores, translation, verdicts, zoo
from reproduction.checkout import Checkout, write
from reproduction.study import Study


def write_pages(checkout: Checkout, studies: Sequence[Study]) -> None:
    for path, text in pages(checkout, studies).items():
        write(path, text.encode())


def pages(checkout: Checkout, studies: Sequence[Study]) -> dict[Path, str]:
    """Each generated page, and the text that it should have."""
    texts = {}
    for template in sorted(checkout.templates.rglob("*.md.jinja")):
        page = template.relative_to(checkout.templates).with_suffix("")
        source = template.relative_to(checkout.root).as_posix()
        notice = f"<!-- Edit {source}, and run `python -m reproduction pages`. -->\n"
        figures = "../" * len(page.parts) + checkout.figures.name
        try:
            text = _render(template.read_text(encoding="utf-8"), checkout, studies, figures)
        except (OSError, TemplateError, InputError) as error:
            raise InputError(f"{template}: {error}") from None
        texts[checkout.root / "docs" / page] = notice + text
    return texts


def _with_notes(table: Table) -> str:
    return f"{markdown.table(table)}\n\n{' '.join(table.notes)}"


def _render(template: str, checkout: Checkout, studies: Sequence[Study], figures: str) -> str:
    """`figures` is the link from the page to that folder."""
    by_name = {study.name: study for study in studies}

    def named(name: str) -> Study:
        if name not in by_name:
            raise unknown("published experiment", name, by_name)
        return by_name[name]

    functions = {
        "plot": lambda name, plot="": scores.picture(named(name), figures, plot),
        "see": lambda name, plot="": scores.link(named(name), figures, plot),
        "table": lambda name, *shown, **how: scores.section(named(name), shown, **how),
        "verdicts": lambda paper: markdown.table(verdicts.table(paper, named)),
        "tally": lambda paper: verdicts.tally(paper, named),
        "leaderboard": lambda: _with_notes(audits.board(checkout).table()),
        "where_timed": lambda: audits.where_timed(checkout),
        "translations": lambda *names: markdown.table(translation.table(map(named, names))),
        "progress": lambda: costs.total(studies),
        "software": lambda: markdown.table(costs.software(studies)),
    }
    environment = Environment(undefined=StrictUndefined, keep_trailing_newline=True)
    return environment.from_string(template).render(functions, claims=claims, zoo=zoo)
