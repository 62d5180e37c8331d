"""The published audits: each model's `audit.json`, with its trials' ids and processors.

While an audit lacks trials, `figures/audits/unfinished/` holds the records of those that it has,
so that another machine can go on without the store.
"""

import json
from collections.abc import Sequence
from pathlib import Path
from time import monotonic
from typing import Any

from nested_models.analysis.published import BACKEND
from nested_models.auditing import SEEDS, accepted_tasks, findings_of, leaderboard
from nested_models.auditing.findings import Findings
from nested_models.auditing.trials import choose
from nested_models.cli import terminal
from nested_models.errors import counted, listed
from nested_models.models import MODELS, Model
from nested_models.runs.record import Record
from nested_models.runs.store import Store
from nested_models.runs.trial import Result, Trial
from nested_models.tasks import GROUPS
from reproduction import computing, language_models
from reproduction.checkout import AUDITS, Checkout, write

AUDITED: dict[str, Model] = MODELS | language_models.MODELS
LONGEST_SEED = 15 * 60
"""A model whose seed takes more CPU seconds gets only one."""


class PlannedAudit:
    """A preset on the tasks of `all` that it accepts, or a language model in English."""

    def __init__(self, name: str) -> None:
        self.name, self.model = name, AUDITED[name]
        in_english = name in language_models.MODELS
        self.most_seeds = 1 if in_english else SEEDS
        self.tasks = choose(["english" if in_english else "all"], self.model.audit_examples, {})
        # The language models accept all their tasks, and to ask them would need the network.
        served: Any = (
            (self.tasks, {}, {}) if in_english else accepted_tasks(self.model, self.tasks, 0)
        )
        self.accepted, self.refused, self.too_long = served

    def trials(self, seeds: int) -> list[Trial]:
        """Those of so many seeds from 0 up."""
        return [Trial(self.model, t, seed, BACKEND) for t in self.accepted for seed in range(seeds)]

    def published(self, checkout: Checkout) -> Findings | None:
        """None unless `figures/` has an audit of today's model and tasks."""
        if not (file := checkout.figures / AUDITS / f"{self.name}.json").exists():
            return None
        kept = json.loads(file.read_bytes())
        is_current = kept.get("trials") == [trial.id for trial in self.trials(len(kept["seeds"]))]
        return Findings.model_validate(kept) if is_current else None

    def records(self, checkout: Checkout, stores: Sequence[Store] = ()) -> dict[str, Record]:
        """Those of its trials that `figures/` or a store has, by id."""
        file = self._unfinished(checkout)
        lines = file.read_bytes().splitlines() if file.exists() else []
        kept = {record.id: record for record in map(Record.model_validate_json, lines)}
        found = {}
        for trial in self.trials(self.most_seeds):
            runs = (kept.get(trial.id), *(store.record(trial.id) for store in stores))
            if record := next(filter(None, runs), None):
                found[trial.id] = record
        return found

    def publish(self, checkout: Checkout, stores: Sequence[Store]) -> None:
        """Write the audit of its whole seeds, and keep its records until it needs no more."""
        records, file = self.records(checkout, stores), self._unfinished(checkout)
        self._write_audit(checkout, records)
        if records and any(self.wants(n, checkout) for n in range(1, self.most_seeds + 1)):
            write(file, "".join(f"{own.model_dump_json()}\n" for own in records.values()).encode())
        else:
            file.unlink(missing_ok=True)

    def _unfinished(self, checkout: Checkout) -> Path:
        return checkout.figures / AUDITS / "unfinished" / f"{self.name}.jsonl"

    def _write_audit(self, checkout: Checkout, records: dict[str, Record]) -> None:
        """An audit in `figures/` that has more seeds stays."""
        counts = range(1, self.most_seeds + 1)
        seeds = sum(all(trial.id in records for trial in self.trials(count)) for count in counts)
        before = len(found.seeds) if (found := self.published(checkout)) else 0
        if not self.accepted or seeds < max(before, 1):
            return
        results = [Result(trial, records[trial.id]) for trial in self.trials(seeds)]
        how = {"settings": {}, "refused": self.refused}
        found = findings_of(self.model, self.tasks, range(seeds), results, self.too_long, **how)
        kept = json.loads(found.to_json()) | {"trials": [trial.id for trial, _ in results]}
        kept["processors"] = sorted({record.processor for _, record in results})
        text = json.dumps(kept, indent=1) + "\n"
        write(checkout.figures / AUDITS / f"{self.name}.json", text.encode())
        if seeds > before:
            terminal.say(f"audit of {self.name}: {counted(seeds, 'seed')} published")

    def wants(self, seeds: int, checkout: Checkout) -> bool:
        """Whether it should have so many seeds, and has one fewer."""
        if not (found := self.published(checkout)):
            return seeds == 1
        is_quick = (found.cpu_seconds or 0) <= LONGEST_SEED
        return len(found.seeds) + 1 == seeds <= self.most_seeds and is_quick


def compute(
    checkout: Checkout,
    names: Sequence[str],
    store: Store,
    seeds: int,
    workers: int | None,
    minutes: float,
) -> bool:
    """Run one seed of every model and then the next, and publish. False if a trial failed."""
    audits, deadline, went_well = [*map(PlannedAudit, names)], monotonic() + 60 * minutes, True
    for count in range(1, seeds + 1):
        wanting = [own for own in audits if own.wants(count, checkout)]
        kept = {trial_id for own in wanting for trial_id in own.records(checkout)}
        trials = [trial for own in wanting for trial in own.trials(count) if trial.id not in kept]
        try:
            if trials and (left := deadline - monotonic()) > 0:
                went_well &= computing.compute(trials, store, workers, left / 60)
        finally:
            with checkout.locked():
                for own in audits:
                    own.publish(checkout, [store])
    return went_well


def merge(checkout: Checkout, stores: Sequence[Store]) -> None:
    """Publish the audits that these stores have finished, without training."""
    records = (record for store in stores for record in store.records() if record.suite == "audit")
    with checkout.locked():
        for name in sorted({own.model["settings"]["name"] for own in records} & AUDITED.keys()):
            PlannedAudit(name).publish(checkout, stores)


def published(checkout: Checkout, names: Sequence[str]) -> list[Findings]:
    found = leaderboard.read(checkout.figures / AUDITS)
    return [found[name] for name in names if name in found]


def board(checkout: Checkout) -> leaderboard.Leaderboard:
    """That of the presets."""
    tasks = [task.name for task in GROUPS["all"]]
    return leaderboard.Leaderboard(published(checkout, list(MODELS)), tasks)


def where_timed(checkout: Checkout) -> str:
    """A sentence that names the processor behind each preset's CPU time."""
    timed: dict[str, list[str]] = {}
    for name in MODELS:
        if (file := checkout.figures / AUDITS / f"{name}.json").exists():
            processors = " and ".join(json.loads(file.read_bytes())["processors"])
            timed.setdefault(processors, []).append(f"`{name}`")
    if not timed:
        return ""
    usual, *others = sorted(timed, key=lambda processor: -len(timed[processor]))
    exceptions = [f"; {listed(timed[own], len(MODELS))} ran on {own}" for own in others]
    return f"The processor was {usual}{''.join(exceptions)}."
