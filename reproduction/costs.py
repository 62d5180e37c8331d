"""How much of each experiment has run, what that took, and what it ran on."""

from collections import Counter
from collections.abc import Sequence

from nested_models.analysis.published import versions_text
from nested_models.analysis.tables import Table
from nested_models.runs.record import Record
from reproduction.study import Study


def progress(studies: Sequence[Study]) -> Table:
    rows = [[study.name, *_tally([study]), study.experiment.question] for study in studies]
    rows.append(["All", *_tally(studies), "A trial that experiments share counts once"])
    header = ["Experiment", "Trials run", "CPU minutes", "Question"]
    return Table("progress", "Progress", header, rows)


def total(studies: Sequence[Study]) -> str:
    trials, minutes = _tally(studies)
    return f"The experiments have {trials} trials finished, which took {minutes} CPU minutes."


def cpu_time(study: Study) -> str:
    return f"{_tally([study])[1]} CPU minutes"


def software(studies: Sequence[Study]) -> Table:
    counts = Counter(
        (r.device, r.processor, str(r.threads), versions_text(r)) for r in _records(studies)
    )
    rows = [[str(count), *setting] for setting, count in counts.most_common()]
    return Table(
        "software", "Software", ["Trials", "Device", "Processor", "Threads", "Versions"], rows
    )


def _records(studies: Sequence[Study]) -> list[Record]:
    return list({trial.id: record for study in studies for trial, record in study.results}.values())


def _tally(studies: Sequence[Study]) -> list[str]:
    planned = {trial.id for study in studies for trial in study.planned}
    seconds = [record.cpu_seconds for record in _records(studies)]
    minutes = f"{sum(filter(None, seconds)) / 60:,.1f}"
    untimed = f" (untimed trials: {seconds.count(None)})" if None in seconds else ""
    return [f"{len(seconds)} of {len(planned)}", minutes + untimed]
