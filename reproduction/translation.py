"""The table of translation scores, with how much of each test set training holds."""

import re
from collections import defaultdict
from collections.abc import Iterable
from statistics import median

from nested_models.analysis.cells import changes
from nested_models.analysis.tables import Table
from nested_models.runs.record import Record
from reproduction.study import Study

_PARTS = {
    "accuracy": "",
    "lexical_accuracy": ", lexical cases",
    "structural_accuracy": ", structural cases",
}
_HELD = re.compile(r"training holds ([\d,]+) of the ([\d,]+) test inputs")
_HEADER = ("Test set", "Training", "Test", "Test, by seed", "Test inputs held", "CPU minutes")


def table(studies: Iterable[Study]) -> Table:
    """Medians over the finished seeds of one model. A row names the settings that were changed."""
    by_task: dict[str, list[Record]] = defaultdict(list)
    for trial, record in (result for study in studies for result in study.results):
        by_task[", ".join([trial.task.title, *changes(trial.model)])].append(record)
    rows = []
    for task, records in by_task.items():
        for metric in filter(records[0].scores["test"].__contains__, _PARTS):
            scores = [record.scores["test"][metric] for record in records]
            test = f"{median(scores):.3f}", ", ".join(f"{score:.3f}" for score in scores)
            training, held, minutes = ("", "", "") if _PARTS[metric] else _of_the_whole(records)
            rows.append([task + _PARTS[metric], training, *test, held, minutes])
    return Table("translation", "Translation", _HEADER, rows)


def _of_the_whole(records: list[Record]) -> tuple[str, str, str]:
    """Seeds share their data, and so the count of test inputs that training holds."""
    training = median(record.scores["train"]["accuracy"] for record in records)
    [held] = _HELD.findall(" ".join(records[0].notes))
    seconds = median(record.cpu_seconds or 0 for record in records)
    return f"{training:.3f}", " of ".join(held), f"{seconds / 60:.1f}"
