"""What an audit finds: of one trial, as its record keeps it, and of all, as `audit.json` does."""

from __future__ import annotations

import re
from collections import ChainMap
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import takewhile
from math import hypot
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING, Any

from pydantic import BaseModel, ConfigDict, computed_field

from nested_models.models.base import Invariance

if TYPE_CHECKING:
    from nested_models.analysis.tables import Table
    from nested_models.auditing.estimate import Estimate
    from nested_models.runs.runner import Failure

RELIABLE = 0.9
"""The accuracy down to which a number of facts is within a model's capacity."""
Counts = dict[Any, tuple[int, int]]
"""For each value of a facet, the right answers and the questions."""


class _Found(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)


class Worst(_Found):
    cell: str
    accuracy: float
    examples: int


class Counterexample(_Found):
    input: str
    expected: str
    got: str
    new_symbols: Sequence[str] = ()
    """The input's symbols that training never held."""
    right_on: str | None = None
    """The other input of its pair, if the model is right on that."""

    def marked(self, text: str) -> str:
        """The text with brackets around each new symbol."""
        return " ".join(
            re.sub(r"^(.+?)([.,?]?)$", r"[\1]\2", token) if token in self.new_symbols else token
            for token in text.split(" ")
        )


class Check(_Found):
    """One kind of question. Over several seeds, it holds only if it holds on each."""

    holds: bool | None
    """None if its questions did not settle it."""
    accuracy: float | None = None
    examples: int = 0
    """In `minimal_pairs`, this and `accuracy` count pairs."""
    unparsed: int = 0
    """How many of the wrong replies held no answer at all."""
    unanswered: int = 0
    """How many further questions got a reply that was cut off, refused or filtered."""
    worst: Worst | None = None
    counterexample: Counterexample | None = None
    pattern: str | None = None
    """What the errors have in common, as a sentence."""
    refused: str | None = None
    """Why the model refused these questions, if it did."""
    cells: dict[str, list[tuple[Any, int, int]]] = {}
    """For each plotted facet, a row `(value, items right, items)` for each of its values."""
    failed_seeds: Sequence[int] = ()


class Measure(_Found):
    holds: bool | None
    """None if it could not be tested, or if the questions did not settle it."""
    accuracy: float | None = None
    familiar_accuracy: float | None = None
    """The accuracy on the familiar or short halves of the same pairs."""
    examples: int = 0


class Ability(Measure):
    why: str | None = None
    """Why `holds` is None, or why a rule that holds is in doubt."""
    task: str | None = None
    """At the top of an audit: the task whose figures these are."""
    seeds: dict[int, Measure] = {}


Profile = dict[str, Ability]
"""The abilities by name, apart from any that does not apply to the task."""


class Stories(_Found):
    """The figures of a task in a natural language. All but `by_facts` are of its short stories."""

    by_facts: dict[int, tuple[int, int]]
    by_wording: dict[str, tuple[int, int]]
    limit: str | None = None
    """Why no more facts were asked, if not because of the model's errors."""
    margin: float | None = None
    """The mean. Only a model that gives log-probabilities has margins."""
    paired_margin: float | None = None
    paired_margin_error: float | None = None
    """Its standard error."""

    @computed_field  # type: ignore[prop-decorator]
    @property
    def capacity(self) -> int:
        """The most facts up to which the model is reliable, or 0."""
        reliable = {n for n, (right, asked) in self.by_facts.items() if right >= RELIABLE * asked}
        return max(takewhile(reliable.__contains__, sorted(self.by_facts)), default=0)

    @computed_field  # type: ignore[prop-decorator]
    @property
    def wording_spread(self) -> float:
        shares = [right / asked for right, asked in self.by_wording.values()]
        return max(shares, default=0) - min(shares, default=0)

    @classmethod
    def pooled(cls, seeds: Sequence[Stories]) -> Stories:
        found: dict[str, Any] = {"limit": seeds[0].limit}
        for key in ("by_facts", "by_wording"):
            found[key] = counts = Counts()
            for value, own in (row for seed in seeds for row in getattr(seed, key).items()):
                right, asked = counts.get(value, (0, 0))
                counts[value] = right + own[0], asked + own[1]
        for key in ("margin", "paired_margin", "paired_margin_error"):
            if None not in (values := [getattr(seed, key) for seed in seeds]):
                found[key] = hypot(*values) / len(values) if "error" in key else fmean(values)
        return cls(**found)


class TrialFindings(_Found):
    profile: Profile
    checks: dict[str, Check]
    stories: Stories | None = None
    summary: str = ""
    """The profile in a line, which the terminal shows as the trial ends."""


class TaskFindings(_Found):
    verdict: str
    label: str
    seeds: dict[int, str]
    note: str | None
    """Why it was refused, or has no result."""
    profile: Profile = {}
    checks: dict[str, Check]
    stories: Stories | None = None
    fit: dict[int, float] = {}
    """Each seed's accuracy on its training examples."""
    parameters: int | None = None
    cpu_seconds: dict[int, dict[str, float]] = {}
    """By seed, and then by the id of the trial or of a pretrained part, which tasks may share."""


class Findings(_Found):
    verdict: str
    answer: str
    profile: Profile = {}
    """An audit of version 0.2 has none."""
    model: str
    invariance: Invariance = "not stated"
    pointer_added: bool = False
    """Whether it is a user's encoder, which answered some task through our pointer."""
    seeds: dict[int, str]
    examples: int
    settings: dict[str, str]
    ignored_settings: dict[str, str] = {}
    """Only an audit of version 0.2 has any, since such settings are now refused."""
    warnings: list[str]
    tasks: dict[str, TaskFindings]

    @computed_field  # type: ignore[prop-decorator]
    @property
    def parameters(self) -> int | None:
        """The most on any task."""
        known = [task.parameters for task in self.tasks.values() if task.parameters is not None]
        return max(known, default=None)

    @computed_field  # type: ignore[prop-decorator]
    @property
    def cpu_seconds(self) -> float | None:
        """What a seed takes on all its tasks, as a mean over the seeds that were timed on each."""
        answered = [task.cpu_seconds for task in self.tasks.values() if task.checks]
        timed = [seed for seed in self.seeds if answered and all(own.get(seed) for own in answered)]
        totals = [sum(ChainMap(*(own[seed] for own in answered)).values()) for seed in timed]
        return round(fmean(totals), 1) if totals else None

    def to_json(self) -> str:
        """The text of `audit.json`, which leaves out the tallies that only the heatmaps need."""
        tallies: Any = {"tasks": {"__all__": {"checks": {"__all__": {"cells"}}}}}
        return self.model_dump_json(indent=1, exclude=tallies) + "\n"


@dataclass(frozen=True)
class Audit:
    """What an audit found. With `estimate_only` it has only `refused` and `estimate`."""

    refused: dict[str, str]
    """The model's reason, by the name of each task that it cannot serve."""
    estimate: Estimate | None = None
    verdicts: dict[str, str] = field(default_factory=dict)
    """The verdict on each task, by its name."""
    answer: str = ""
    """The verdict and the profile, in a sentence or two."""
    table: Table | None = None
    page: Path | None = None
    """None unless a trial is finished."""
    failures: Sequence[Failure] = ()
    verdict: str = ""
    """`binds`, `binds at trained lengths`, `does not bind` or `inconclusive`."""
    counterexamples: Table | None = None
    """A row for each failed check."""
    files: Sequence[Path] = ()
    """`audit.html`, `audit.json`, and then the pictures."""
    profile: Profile = field(default_factory=dict)
    """Each ability's worst value over the tasks, with its `holds` and `accuracy`."""
    profile_table: Table | None = None
    """The profile of each task."""
    capacity_table: Table | None = None
    """For tasks in a natural language: the capacity, the wordings and the margins."""
    leaderboard: Table | None = None
    """With `with_published`: the model among the published ones."""
