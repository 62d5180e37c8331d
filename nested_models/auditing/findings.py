"""From scores to verdicts, and the page that gives them."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from nested_models.analysis import background, captions, tables
from nested_models.analysis.frame import to_frame
from nested_models.analysis.grid import Grid
from nested_models.analysis.page import to_html
from nested_models.analysis.report import draw_figures
from nested_models.analysis.sample import Sample
from nested_models.analysis.tables import Table
from nested_models.runs.experiment import Experiment
from nested_models.runs.folders import replacing
from nested_models.runs.record import Record
from nested_models.runs.result import Result
from nested_models.runs.runner import Failure
from nested_models.tasks import renaming

BAR = 0.95
"""The accuracy at which a split counts as mastered."""

PASSES, UNGENERALISED, UNLEARNED = "passes", "fails to generalise", "fails to learn"
MIXED, REFUSED, NO_RESULT = "depends on the seed", "refused", "no result"

_SENTENCES = {
    PASSES: "It passes {}.",
    UNGENERALISED: "It learns {}, but fails to generalise.",
    UNLEARNED: "It fails to learn {}.",
    MIXED: "On {}, the verdict depends on the seed.",
    REFUSED: "It refuses {}.",
    NO_RESULT: "It has no result on {}.",
}
_HEADER = ("Task", "Verdict", "Seeds", "Train", "Test", "Chance", "Survives renaming")
_KEY = (
    "SG, SA, FC and NF ask for a sentence back: standard generalisation, spurious anticorrelation, "
    "full combinatorial and novel filler.",
    "Train and Test are accuracy on a class or a whole sequence; Chance is that of a random guess.",
    f"A seed passes with a test accuracy of at least {BAR}. Otherwise it fails to generalise if "
    f"its training accuracy is at least {BAR}, and else it fails to learn, which says nothing of "
    "binding: more training may change it.",
    "Survives renaming is how often a test answer, right or wrong, stays the same class or becomes "
    "the renamed sequence when the input's symbols are permuted. A model that binds variables "
    "scores 1, but so does one that always gives the same class.",
)


class Findings(NamedTuple):
    verdicts: dict[str, str]
    answer: str
    table: Table


def verdict(record: Record) -> str:
    """What one trial shows."""
    if record.scores["test"]["accuracy"] >= BAR:
        return PASSES
    return UNGENERALISED if record.scores["train"]["accuracy"] >= BAR else UNLEARNED


def judge(
    experiment: Experiment,
    results: Sequence[Result],
    refused: Mapping[str, str],
    failures: Sequence[Failure],
) -> Findings:
    """A verdict and a row for every task of the experiment, whether or not it ran."""
    verdicts, rows = {}, []
    for task in experiment.tasks:
        records = [record for trial, record in results if trial.task.name == task.name]
        counts = Counter(map(verdict, records))
        if len(counts) > 1:
            verdicts[task.name] = MIXED
            text = ", ".join(f"{kind} ({n} of {len(records)})" for kind, n in counts.most_common())
        else:
            without = REFUSED if task.name in refused else NO_RESULT
            verdicts[task.name] = text = next(iter(counts), without)
        rows.append([task.title, text, *_numbers(records)])

    titles = {task.name: task.title for task in experiment.tasks}
    answer = " ".join(
        sentence.format(captions.listed(titles[name] for name in names))
        for kind, sentence in _SENTENCES.items()
        if (names := [name for name in verdicts if verdicts[name] == kind])
    )
    errors = {failure.trial.task.name: failure.error for failure in failures}
    notes = [
        *_caption(results, rows),
        *_KEY,
        *_reasons("Refuses", refused, titles),
        *_reasons("A trial failed on", errors, titles),
        *([f"{experiment.note}."] if experiment.note else []),
    ]
    title = f"Audit of {experiment.models[0].title}"
    return Findings(verdicts, answer, Table("audit", title, _HEADER, rows, notes))


def write_page(
    path: Path, experiment: Experiment, results: Sequence[Result], found: Findings, command: str
) -> None:
    """The page of a report, with the answer under its heading and the verdicts as its table."""
    unfinished = background.progress(experiment.trials(), results)
    grid = _grid(results, [note for note in (unfinished, experiment.note) if note])
    pictures = draw_figures(experiment.figures, grid).pictures
    answered = replace(experiment, question=f"{experiment.question} {found.answer}")
    page = to_html(
        answered, results, grid, pictures, [found.table], tables.all_scores(grid), command
    )
    with replacing(path) as scratch:
        scratch.write_text(page, encoding="utf-8", errors="backslashreplace")


def _grid(results: Sequence[Result], notes: Sequence[str] = ()) -> Grid:
    return Grid.of(to_frame(results), background.backgrounds(results), notes)


def _numbers(records: Sequence[Record]) -> list[str]:
    def text(split: str, metric: str) -> str:
        scores = {record.seed: record.scores[split].get(metric) for record in records}
        known = {seed: score for seed, score in scores.items() if score is not None}
        return Sample(known).text(seeds=len(records))

    chance = "–"
    if records:
        level = fmean(record.chance for record in records)
        chance = f"{level:.3f}" if level >= 0.0005 else "< 0.001"
    accuracies = (text(split, "accuracy") for split in ("train", "test"))
    return [str(len(records)), *accuracies, chance, text("test", renaming.METRIC)]


def _caption(results: Sequence[Result], rows: Sequence[Sequence[str]]) -> list[str]:
    """What the intervals are, which scores rest on fewer seeds, and the trials' caveats."""
    if not results:
        return []
    grid = _grid(results)
    samples = (cell.sample("test", "accuracy") for cell in grid.cells)
    more = [captions.FEWER_SEEDS] * any(row[-1].endswith("]") for row in rows)
    most = captions.SUMMARY_CAVEATS
    return captions.caption(grid, grid.cells, samples, more=more, most_caveats=most)


def _reasons(start: str, reasons: Mapping[str, str], titles: Mapping[str, str]) -> list[str]:
    """Each reason once, after the tasks that it concerns."""
    return [
        f"{start} {captions.listed(titles[t] for t in reasons if reasons[t] == reason)}: {reason}"
        for reason in dict.fromkeys(reasons.values())
    ]
