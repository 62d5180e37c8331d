"""An experiment's scores, as pictures and tables for the manual."""

import textwrap
from collections.abc import Sequence
from math import isnan
from typing import get_args

import pandas as pd

from nested_models import InputError
from nested_models.analysis import captions, metrics, papers
from nested_models.analysis.cells import Row, each_cell, on_tasks, pick, setting, setting_label
from nested_models.analysis.figures import Plot, Split
from nested_models.analysis.plots.canvas import CAPTION
from nested_models.analysis.published import RESULTS
from nested_models.analysis.tables import Table
from nested_models.errors import counted, unknown
from reproduction import costs, markdown
from reproduction.study import Study

_LINE = 120

Score = tuple[str, str]
"""A split and a metric. An empty metric stands for each task's headline."""


def picture(study: Study, figures: str, name: str = "") -> str:
    """The plot of this name, or the first, over links to its caption and its numbers."""
    plot = _plot(study, name)
    if not study.results:
        return _not_run(study, "plot")
    folder, seeds = f"{figures}/{study.name}", _seeds(study)
    shown = f"Means of {seeds} seeds, {captions.spreads([plot.interval])}"
    return (
        f"![{study.experiment.question}]({folder}/{plot.name}.png)\n\n"
        f"{shown if seeds > 1 else 'Scores of one seed'}, from `nested-models run {study.name}` "
        f"in {costs.cpu_time(study)}: "
        f"[caption]({folder}/{plot.name}{CAPTION}), [every score]({folder}/{RESULTS})."
    )


def link(study: Study, figures: str, name: str = "") -> str:
    """A link to the same plot, for running text."""
    address = f"{figures}/{study.name}/{_plot(study, name).name}.png"
    if not study.results:
        return _not_run(study, "plot")
    done, planned = len(study.results), len(study.planned)
    extent = f"{done} of {planned} trials" if done < planned else counted(_seeds(study), "seed")
    return f"[plot of `{study.name}`]({address}), {extent} in {costs.cpu_time(study)}"


def section(
    study: Study,
    shown: Sequence[str] = (),
    across: str = "",
    tasks: Sequence[str] = (),
    published: bool = False,
) -> str:
    """A table for each score that is `shown`, and one caption for them all.

    A table has models by tasks, or with `across`, models and tasks by the values of that setting.
    """
    wanted = [_parse(text) for text in shown or ["test"]]
    _check(study, wanted, across, tasks)
    finished = on_tasks(study.means, tasks) if study.results else None
    rows = None if finished is None else pd.concat(pick(finished, *score) for score in wanted)
    if rows is None or rows.empty:
        return _not_run(study, "table")
    whole, seeds = on_tasks(study.whole_means, tasks), max(map(len, rows["sample"]))
    picked = (pick(whole, *score) for score in wanted)
    tables = [_table(whole, own, across, seeds, published) for own in picked if len(own)]

    more = []
    if any(text.startswith("–") for table in tables for row in table.rows for text in row):
        more.append(captions.DASH)
    if any(len(sample) < seeds for sample in rows["sample"]):
        more.append(captions.FEWER_SEEDS)
    if published:
        compared = rows.loc[[bool(papers.beside(row)) for row in rows.itertuples()]]
        more += ["A published value is in parentheses", *papers.caveats(compared.sort_index())]
    caption = " ".join(captions.caption(finished, more, samples=rows["sample"]))
    lines = textwrap.fill(caption, _LINE, break_on_hyphens=False)
    return "\n\n".join([*map(markdown.table, tables), lines])


def _plot(study: Study, name: str) -> Plot:
    plots = {own.name: own for own in study.experiment.figures if isinstance(own, Plot)}
    if (name := name or next(iter(plots), "")) not in plots:
        raise unknown(f"plot of {study.name}:", name, plots)
    return plots[name]


def _seeds(study: Study) -> int:
    return len({trial.seed for trial, _ in study.results})


def _not_run(study: Study, what: str) -> str:
    return f"No trial for this {what} has run yet: `python -m reproduction compute {study.name}`"


def _parse(text: str) -> Score:
    """From `eval f1`, `eval`, or `f1` for the test set."""
    first, _, rest = text.partition(" ")
    return (first, rest) if first in get_args(Split) else ("test", text)


def _check(study: Study, wanted: Sequence[Score], across: str, tasks: Sequence[str]) -> None:
    """A mistyped metric can be told from a missing one only once the grid is finished."""
    names = [task.name for task in study.experiment.tasks]
    for task in tasks:
        if task not in names:
            raise unknown(f"task of {study.name}:", task, names)
    whole = on_tasks(study.whole_means, tasks)
    if across and not all(setting(cell, across) for cell in each_cell(whole)):
        raise InputError(f"{across} is not a setting that varies in all of {study.name}")
    for split, metric in wanted:
        if len(study.results) == len(study.planned) and pick(whole, split, metric).empty:
            raise InputError(f"{study.name} has no {split} {metric or 'score'}")


def _table(
    whole: pd.DataFrame, scores: pd.DataFrame, across: str, seeds: int, published: bool
) -> Table:
    """Every planned cell, with its row of `scores`. A task that has run without any is left out."""
    has_run = whole["task"].isin(whole.loc[whole["split"] == "test", "task"].unique())
    cells = whole[whole["task"].isin(scores["task"]) | ~has_run].drop_duplicates("cell")
    cells = cells.assign(split=scores["split"].iloc[0], metric=scores["metric"].iloc[0])
    by_cell = {row.cell: row for row in scores.itertuples()}
    texts = {}
    for cell in cells.itertuples():
        row = by_cell.get(cell.cell)
        text = row.sample.text(seeds=seeds) if row else "–"
        if published and (theirs := papers.beside(row or cell)):
            text += f" ({_published(theirs)})"
        texts[_place(cell, across)] = text
    rows, columns = (list(dict.fromkeys(names)) for names in zip(*texts, strict=True))
    title = metrics.axis_title(scores["split"].iloc[0], scores["metric"])
    body = [[row, *(texts.get((row, column), "–") for column in columns)] for row in rows]
    return Table("scores", title, [title, *columns], body, label_columns=1)


def _published(figure: papers.Published) -> str:
    value, half_width, _ = figure
    return f"{value:.2f}" if isnan(half_width) else f"{value:.3f}±{half_width:.3f}"


def _place(cell: Row, across: str) -> tuple[str, str]:
    """The names of a cell's row and column."""
    if not across:
        return cell.model.label, cell.task.label
    row = f"{cell.model.without(across).label} on {cell.task.without(across).label}"
    return row, setting_label(across, str(setting(cell, across)))
