"""Sets audits side by side: what each model can do, what is built into it, and what it costs."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import nan
from pathlib import Path
from statistics import fmean

import pandas as pd

from nested_models.analysis import frame
from nested_models.analysis.tables import Table
from nested_models.auditing.findings import Findings, Measure, TaskFindings
from nested_models.auditing.trials import AUDITED, AuditTask
from nested_models.auditing.verdicts import (
    MIXED,
    REFUSED,
    UNFITTED,
    VERDICTS,
    WORDS,
    of_most,
    verdict_of,
)
from nested_models.errors import InputError, listed, unknown
from nested_models.resources import shipped
from nested_models.settings import digest
from nested_models.tasks.questions import ABILITIES, FITTED

NAME = "leaderboard"
STATES = (UNFITTED, WORDS[False], WORDS[None], MIXED, WORDS[True])
"""Of one ability on one task, from the worst to the best."""
GROUPS = {
    "not stated": "What is built in is not stated",
    "built in": "Invariance to renaming is built in",
    "partly built in": "Invariance is partly built in",
    "from the data": "Invariance comes from training on ever new symbols",
    "learned": "Invariance would have to be learned",
}
_METHOD = (
    "For each ability: the tasks on which it holds on every seed, out of those that test it, and "
    "the lowest mean accuracy that was measured on any task, rounded down.",
    f"A model did not fit a task if, on any seed, it was right on under {FITTED} of its training "
    "examples. None of that seed's abilities on the task then holds or fails, so its verdict is at "
    "best inconclusive, and only a failure on a fitted task gives does not bind.",
    "The verdict is that of most seeds, and the seeds are those that gave it, out of all.",
    "† The model refuses some of the tasks, and is judged on the others.",
    "Parameters are the most on any task. CPU time is what one seed takes to train and answer on "
    "all of the model's tasks, with any outer model. It depends on the processor, and on whether "
    "compiled code was cached.",
)
_POINTER = (
    "Your encoder answers sequence tasks through our pointer, which can name a symbol that "
    "training never held. The decoder of the Transformer cannot. To compare with that, give yours "
    "the same decoder with model.readout=decoder."
)


@dataclass(frozen=True)
class Entry:
    """A model's row. `findings` has only those of the board's tasks that the model accepts."""

    findings: Findings
    is_partial: bool
    is_own: bool = False
    """Whether it is the user's."""

    @property
    def label(self) -> str:
        name = self.findings.model + " + pointer" * self.findings.pointer_added
        return name + " (yours)" * self.is_own + " †" * self.is_partial

    @cached_property
    def verdicts(self) -> list[str]:
        """Those of its seeds."""
        tasks = self.findings.tasks.values()
        return [verdict_of(_counting(own, seed) for own in tasks) for seed in self.findings.seeds]

    @property
    def verdict(self) -> str:
        return of_most(self.verdicts)

    @property
    def seeds(self) -> str:
        count = len(self.verdicts)
        return f"{self.verdicts.count(self.verdict)}/{count}" if count > 1 else "only 1"

    @property
    def unfitted(self) -> int:
        """The number of tasks that some seed did not fit."""
        return sum(
            min(own.fit.values(), default=1) < FITTED for own in self.findings.tasks.values()
        )

    @property
    def costs(self) -> tuple[str, str]:
        """Its parameters and its CPU time."""
        count, seconds = self.findings.parameters, self.findings.cpu_seconds
        size = "–" if count is None else f"{count:,}"
        if count and count >= 1_000:
            size = f"{count / 1e6:,.1f}M" if count >= 999_500 else f"{count / 1e3:.0f}k"
        if seconds is None:
            return size, "–"
        return size, f"{seconds / 60:,.0f} min" if seconds >= 90 else f"{seconds:.0f} s"

    def states(self, ability: str) -> dict[str, str]:
        """By the name of each task that tests the ability."""
        tasks = self.findings.tasks
        return {name: _state(own, ability) for name, own in tasks.items() if ability in own.profile}

    def accuracies(self, ability: str, key: str = "accuracy") -> dict[str, float]:
        """By task, the mean over the seeds on which it was measured."""
        found = {}
        for name in self.states(ability):
            seeds = self.findings.tasks[name].profile[ability].seeds.values()
            if known := [value for own in seeds if (value := getattr(own, key)) is not None]:
                found[name] = fmean(known)
        return found

    def holds(self, ability: str) -> int:
        return Counter(self.states(ability).values())[WORDS[True]]

    def score(self, ability: str) -> tuple[str, str]:
        """As `9/11` and `0.97`."""
        tested, known = len(self.states(ability)), self.accuracies(ability).values()
        lowest = f"{int(round(min(known) * 100, 6)) / 100:.2f}" if known else "–"
        return (f"{self.holds(ability)}/{tested}", lowest) if tested else ("–", "")


def _counting(task: TaskFindings, seed: int) -> dict[str, Measure]:
    """A seed's profile, in which all is open if the seed did not fit."""
    own = {name: found.seeds[seed] for name, found in task.profile.items() if seed in found.seeds}
    return dict.fromkeys(own, Measure(holds=None)) if task.fit.get(seed, 1) < FITTED else own


def _state(task: TaskFindings, ability: str) -> str:
    found = {
        UNFITTED if task.fit.get(seed, 1) < FITTED else WORDS[own.holds]
        for seed, own in task.profile[ability].seeds.items()
    }
    return MIXED if WORDS[True] in found and len(found) > 1 else min(found, key=STATES.index)


class Leaderboard:
    """These audits, and perhaps the user's `own`, on these tasks alone."""

    def __init__(
        self, audits: Sequence[Findings], tasks: Collection[str], own: Findings | None = None
    ) -> None:
        self.tasks, self.entries = [name for name in AUDITED if name in tasks], list[Entry]()
        for found in filter(None, [own, *audits]):
            served = {n: t for n, t in found.tasks.items() if n in tasks and t.verdict != REFUSED}
            if served:
                kept = found.model_copy(update={"tasks": served})
                self.entries.append(Entry(kept, len(served) < len(tasks), found is own))
        self.entries.sort(
            key=lambda entry: (
                list(GROUPS).index(entry.findings.invariance),
                -sum(map(entry.holds, ABILITIES)),
                -VERDICTS.index(entry.verdict),
            )
        )
        self.notes = [f"The tasks are {listed(self.tasks, len(tasks))}.", *_METHOD]
        if own and (others := [name for name in own.tasks if name not in tasks]):
            self.notes.insert(1, f"No published audit has {listed(others)} as yours does.")
        if own and own.pointer_added:
            self.notes.insert(0, _POINTER)
        if own and (usual := {found.examples for found in audits} - {own.examples}):
            self.notes.append(
                f"Yours had up to {own.examples:,} questions a task, and others had up to "
                f"{max(usual):,}. Fewer questions leave more open."
            )

    def table(self) -> Table:
        header = ("Model", "Invariance", "Verdict", "Seeds", "Tasks not fitted", *ABILITIES)
        rows = []
        for own in self.entries:
            about = own.label, own.findings.invariance, own.verdict, own.seeds, str(own.unfitted)
            rows.append(
                [*about, *(", ".join(filter(None, own.score(a))) for a in ABILITIES), *own.costs]
            )
        return Table(NAME, "Leaderboard", (*header, "Parameters", "CPU time"), rows, self.notes, 3)

    def csv(self) -> bytes:
        """A row for each model and task."""
        rows = []
        for entry in self.entries:
            found, verdicts = entry.findings, entry.verdicts
            for name, task in found.tasks.items():
                row: dict[str, object] = {"model": entry.label.removesuffix(" †")}
                row |= {"invariance": found.invariance, "verdict": entry.verdict}
                row |= {"seeds": len(verdicts), "seeds_with_verdict": verdicts.count(entry.verdict)}
                row |= {"cpu_seconds_a_seed": found.cpu_seconds, "task": name}
                row["parameters"] = task.parameters
                row["lowest_train_accuracy"] = min(task.fit.values(), default=None)
                for ability in ABILITIES:
                    row[ability] = entry.states(ability).get(name, "")
                    row[f"{ability}_accuracy"] = entry.accuracies(ability).get(name)
                for ability in ABILITIES[1:]:
                    familiar = entry.accuracies(ability, "familiar_accuracy")
                    row[f"{ability}_familiar_accuracy"] = familiar.get(name)
                rows.append(row)
        known = [{key: nan if own is None else own for key, own in row.items()} for row in rows]
        return frame.printable(frame.to_csv(pd.DataFrame(known).convert_dtypes().round(6))).encode()


def read(folder: Path) -> dict[str, Findings]:
    """The audits in a folder, by name."""
    files = sorted(folder.glob("*.json"))
    return {file.stem: Findings.model_validate_json(file.read_bytes()) for file in files}


def published_for(
    tasks: Sequence[AuditTask], choice: bool | Sequence[str]
) -> tuple[list[Findings], list[str]]:
    """All published audits or the named ones, and which of these tasks they had just as given."""
    audits: Mapping[str, Findings] = read(shipped("figures") / "audits")
    if not isinstance(choice, bool):
        names = [choice] if isinstance(choice, str) else choice
        for name in sorted({*names} - audits.keys()):
            raise unknown("published audit", name, audits)
        audits = {name: audits[name] for name in names}
    had = {n for own in audits.values() for n, task in own.tasks.items() if task.verdict != REFUSED}
    shared = [
        t.name for t in tasks if t.name in had and digest(t.original) == digest(AUDITED[t.name])
    ]
    if not shared:
        raise InputError(
            f"no published audit has {listed(task.name for task in tasks)} with these settings; "
            "add a built-in task at its defaults, or leave out --with-published"
        )
    return [own for own in audits.values() if own.tasks.keys() & {*shared}], shared
