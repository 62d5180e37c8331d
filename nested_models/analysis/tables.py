"""Tables of scores as plain text, which the terminal and the page show, and as LaTeX."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import groupby, islice
from math import isnan
from typing import Any

import pandas as pd

from nested_models.analysis import metrics
from nested_models.analysis.captions import FEWER_SEEDS, P_VALUES, caption
from nested_models.analysis.cells import brief, pairs, pick
from nested_models.analysis.statistics import Sample, holm

MAX_ROWS = 1_000
"""The most rows in any table but the summary."""

_SPLITS = ("train", "eval", "test")
_MAX_SCORE_COLUMNS = 5
_SUMMARY_CAVEATS = 50
_SHORT_TITLES = {
    "word_accuracy": "word",
    "letter_accuracy": "letter",
    "withheld_word_accuracy": "withheld",
    "opposite_rate": "opposite",
}
_MEANINGS = {
    "withheld_word_accuracy": "Withheld is word accuracy on the words that training withheld",
    "opposite_rate": "Opposite is how often the answer is that of the opposite operation",
}
_CUT = f"Only the first {MAX_ROWS:,} rows are shown; results.csv has every score"
_LINES_ON_A_PAGE = 50
_ESCAPES = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {chr(code): " " for code in (*range(32), 127)}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "`": r"\textasciigrave{}",
        '"': r"\texttt{\char34}",
        # At the start of a row, these would be read as arguments of the `\\` before it.
        "[": "{[}",
        "]": "{]}",
        "*": "{*}",
        "±": r"$\pm$",
        "−": "$-$",
        "–": r"\textendash{}",
        "…": r"\dots{}",
    }
)


@dataclass(frozen=True)
class Table:
    """All strings are plain text, not markup. A header or a cell may hold line breaks."""

    name: str
    """The stem of its LaTeX file."""
    title: str
    header: Sequence[str]
    """In a header of two lines, the first names a group of neighbouring columns."""
    rows: Sequence[Sequence[str]]
    notes: Sequence[str] = ()
    """Sentences to print below it."""
    label_columns: int = 2
    """How many columns, from the left, hold names rather than numbers."""

    @property
    def groups(self) -> list[tuple[str, int]]:
        """The upper line of the header, as names and how many columns they span, if it has one."""
        tops = [text.rpartition("\n")[0] for text in self.header]
        return [(top, len(list(run))) for top, run in groupby(tops)] if any(tops) else []

    @property
    def columns(self) -> list[str]:
        """The lower line of the header."""
        return [text.rpartition("\n")[2] for text in self.header]


def summary(means: pd.DataFrame, title: str, notes: Iterable[str] = ()) -> Table:
    """A row a cell: its headline metric on each split, and a few other scores on the test set.

    If tasks are scored alike, each score has a column. Otherwise each row names its own metrics.
    """
    scores = _summarised(means)
    is_compact = means["overall"].nunique() > 1
    is_compact |= len(scores.drop_duplicates(["split", "metric"])) > _MAX_SCORE_COLUMNS
    columns: defaultdict[str, dict[int, str]] = defaultdict(dict)
    for row in scores.itertuples():
        head, text = metrics.split_title(row.split), row.sample.text(seeds=row.seeds)
        if not is_compact:
            head += f"\n{_short(row.metric)}"
        elif row.metric != row.headline:
            head, text = head if row.leads else "Also on test", f"{_short(row.metric)} {text}"
        columns[head][row.cell] = f"{columns[head].get(row.cell, '')}\n{text}".strip()
    labels = ["Model", "Task", *["Metric"] * is_compact]
    rows = [
        [cell.model.label, cell.task.label, *[_short(cell.headline)] * is_compact, str(cell.seeds)]
        + [own.get(cell.cell, "–") for own in columns.values()]
        for cell in means.drop_duplicates("cell").itertuples()
    ]
    more = [text for metric, text in _MEANINGS.items() if metric in {*scores["metric"]}]
    if (scores["sample"].map(len) < scores["seeds"]).any():
        more.append(FEWER_SEEDS)
    said = caption(means, more, "t", pick(means, "test")["sample"], _SUMMARY_CAVEATS)
    return Table("summary", title, [*labels, "Seeds", *columns], rows, [*said, *notes], len(labels))


def all_scores(means: pd.DataFrame) -> Table:
    """Every score but those by length or role, which are left to `results.csv`."""
    lines: defaultdict[tuple[Any, ...], dict[str, Sample]] = defaultdict(dict)
    for row in means.itertuples():
        if not metrics.is_breakdown(row.metric):
            lines[row.model, row.task, row.metric, row.seeds][row.split] = row.sample
    rows = [
        [model.label, task.label, metrics.title(metric), str(seeds)]
        + [own.get(split, Sample({})).text(seeds=seeds) for split in _SPLITS]
        for (model, task, metric, seeds), own in islice(lines.items(), MAX_ROWS)
    ]
    header = ["Model", "Task", "Metric", "Seeds", *map(str.capitalize, _SPLITS)]
    samples = (sample for own in lines.values() for sample in own.values())
    notes = caption(means, [_CUT * (len(lines) > MAX_ROWS)], samples=samples)
    return Table("all_scores", "All scores", header, rows, notes, label_columns=3)


def differences(means: pd.DataFrame) -> Table:
    """Every two models on each task, with the interval and the p that `compare` gives."""
    found = list(islice(pairs(means), MAX_ROWS + 1))
    rows = []
    for a, b, gap in found[:MAX_ROWS]:
        labels = [a.task.label, a.model.label, b.model.label, metrics.title(a.metric)]
        rows.append([*labels, str(len(gap)), gap.text(), p_text(gap.p(), gap.interval()[0])])
    more = [
        "Each difference is on the test set, over the seeds that both models have",
        f"{P_VALUES}. Only nested-models compare corrects it for the number of tasks",
        _CUT * (len(found) > MAX_ROWS),
    ]
    notes = caption(means, more, samples=[pair.gap for pair in found])
    header = ["Task", "Model A", "Model B", "Metric", "Seeds", "A − B", "p"]
    return Table("differences", "Paired differences", header, rows, notes, label_columns=4)


def tested(
    tasks: Sequence[str], scores: Sequence[str], gaps: Sequence[Sample], kinds: Sequence[str]
) -> pd.DataFrame:
    """The rows of `comparison.csv`, each with its kind of interval."""
    rows = [
        (task, metric, len(gap), gap.mean, *gap.interval(kind), gap.p(kind))
        for task, metric, gap, kind in zip(tasks, scores, gaps, kinds, strict=True)
    ]
    table = pd.DataFrame(
        rows, columns=["task", "metric", "seeds", "difference", "low", "high", "p"]
    )
    return table.assign(p_corrected=holm(table["p"]))


def p_text(p: float, low: float) -> str:
    """`low` is an end of the interval. Without one, as on a single seed, no test was made."""
    if isnan(low):
        return "–"
    return f"{p:.4f}" if p >= 0.0001 else "<0.0001"


def to_latex(table: Table) -> str:
    """A float that shrinks to the width of the text, or a longtable if it needs several pages."""
    alignment = "l" * table.label_columns + "r" * (len(table.header) - table.label_columns)
    title = rf"\caption{{{escape(' '.join([f'{table.title}.', *table.notes]))}}}"
    head = [r"\toprule", *_latex_groups(table), _latex_row(table.columns), r"\midrule"]
    body = [*map(_latex_row, table.rows), r"\bottomrule"]
    if sum(max(text.count("\n") + 1 for text in row) for row in table.rows) > _LINES_ON_A_PAGE:
        lines = [
            r"% \usepackage{booktabs,longtable}",
            r"{\scriptsize\setlength{\tabcolsep}{3pt}",
            rf"\begin{{longtable}}{{{alignment}}}",
            *(rf"{title} \\", *head, r"\endfirsthead", *head, r"\endhead", *body),
            r"\end{longtable}}",
        ]
    else:
        lines = [
            r"% \usepackage{booktabs,graphicx}",
            r"\begin{table}\centering\footnotesize\setlength{\tabcolsep}{3pt}",
            rf"{title}\smallskip",
            r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            *(rf"\begin{{tabular}}{{{alignment}}}", *head, *body, r"\end{tabular}}"),
            r"\end{table}",
        ]
    return "\n".join(lines) + "\n"


def escape(text: str) -> str:
    """LaTeX that prints this text."""
    return re.sub("-(?=-)", "-{}", text.translate(_ESCAPES))


def _summarised(means: pd.DataFrame) -> pd.DataFrame:
    """The rows that the summary shows, in the order of its columns."""
    metric, overall, is_test = means["metric"], means["overall"], means["split"] == "test"
    custom = is_test & (metric != overall) & metric.isin([*filter(metrics.is_custom, {*metric})])
    beside = (metric == overall) | (metric == "opposite_rate")
    beside |= (metric == "letter_accuracy") & (overall == "word_accuracy")
    beside |= custom & (custom.groupby(means["cell"]).cumsum() <= 2)
    shown = means.assign(later=metric != metrics.WITHHELD, last=metric != overall)
    shown = shown[means["leads"] | (is_test & beside)].sort_values(["later", "last"], kind="stable")
    return pd.concat(shown[shown["split"] == split] for split in _SPLITS)


def _short(metric: str) -> str:
    return brief(_SHORT_TITLES.get(metric) or metrics.title(metric), 24)


def _latex_row(texts: Iterable[str]) -> str:
    return " & ".join(map(_latex_cell, texts)) + r" \\"


def _latex_cell(text: str) -> str:
    lines = r" \\ ".join(map(escape, text.split("\n")))
    return rf"\begin{{tabular}}[t]{{@{{}}r@{{}}}}{lines}\end{{tabular}}" if "\n" in text else lines


def _latex_groups(table: Table) -> list[str]:
    names, rules, first = [], [], 1
    for name, span in table.groups:
        names.append(rf"\multicolumn{{{span}}}{{c}}{{{escape(name)}}}")
        if name:
            rules.append(rf"\cmidrule(lr){{{first}-{first + span - 1}}}")
        first += span
    return [" & ".join(names) + r" \\", "".join(rules)] if names else []
