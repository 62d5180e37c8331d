"""Two audits, ability by ability. It reads their `audit.json` files alone."""

import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from nested_models.analysis import captions
from nested_models.analysis.statistics import FEWEST_SEEDS, LEVEL, Sample
from nested_models.analysis.tables import Table, p_text, tested
from nested_models.errors import InputError, listed, unknown

Seeds = dict[str, dict[str, Any]]
"""What an audit measured of one ability on one task, by seed."""

_WORDS = {False: "fails", None: "open", True: "holds"}
_HEADER = ("Task", "Ability", "A", "B", "Seeds", "A − B", "p", "Holm p")
_METHOD = (
    "The difference is A less B, over the seeds that both audits have. For the rule it is in "
    "accuracy. For another ability it is in the change from the familiar questions to those under "
    f"test, so that a fault of the rule does not count twice. {captions.P_VALUES}. Holm p is "
    "corrected over all the rows, and decides."
)


def find(name: str, out: Path) -> Path | None:
    """The `audit.json` that a path, a report's name such as `audit_lstm`, or a model stands for."""
    reports, plain = out / "reports", re.sub(r"[^\w.-]", "_", name)
    folders = (Path(name), reports / plain, reports / f"audit_{plain}")
    files = [Path(name)] * name.endswith(".json") + [folder / "audit.json" for folder in folders]
    return next(filter(Path.is_file, files), None)


def compare_audits(
    files: Sequence[Path], tasks: Sequence[str], interval: str
) -> tuple[pd.DataFrame, Table]:
    """A row for each task and ability that both audits measured."""
    first, second = map(_read, files)
    shared = [name for name in first["tasks"] if name in second["tasks"]]
    for name in set(tasks) - set(shared):
        raise unknown("task of both audits", name, shared)
    found = []
    for task in tasks or shared:
        profiles = [audit["tasks"][task]["profile"] for audit in (first, second)]
        for ability in (name for name in profiles[0] if name in profiles[1]):
            a, b = (own[ability]["seeds"] for own in profiles)
            if seeds := [s for s in a if s in b and a[s]["examples"] and b[s]["examples"]]:
                a, b = ({seed: own[seed] for seed in seeds} for own in (a, b))
                found.append((task, ability, _score(a) - _score(b), _described(a), _described(b)))
    if not found:
        raise InputError(
            f"{files[0]} and {files[1]} have no task and seed with a result in common. Each holds "
            "its model's latest audit, so audit both on the same tasks; stored trials are reused"
        )
    names, abilities, gaps, firsts, seconds = zip(*found, strict=True)
    kinds = ["examples" if gap.same_examples else interval for gap in gaps]
    table = tested(names, abilities, gaps, kinds).assign(a=firsts, b=seconds)
    rows = [
        [row.task, row.metric, row.a, row.b, str(row.seeds), gap.text(kind=kind)]
        + [p_text(p, row.low) for p in (row.p, row.p_corrected)]
        for row, gap, kind in zip(table.itertuples(), gaps, kinds, strict=True)
    ]

    notes = []
    for ability, own in table[table["p_corrected"] <= LEVEL].groupby("metric", sort=False):
        where = listed(f"{row.task} ({row.difference:+.3f})" for row in own.itertuples())
        notes.append(f"They differ in {ability}, on {where}.")
    notes = notes or ["No ability is shown to differ."]
    notes.append(f"The verdict of A is {first['verdict']}, and that of B is {second['verdict']}.")
    if changed := {*first["settings"].items()} ^ {*second["settings"].items()}:
        notes.append(f"Their settings differ in {listed(sorted(key for key, _ in changed))}.")
    notes += [f"Differences come {captions.spreads(kinds)}.", _METHOD]
    title = f"Audits of {first['model']} (A) and {second['model']} (B)"
    return table, Table("comparison", title, _HEADER, rows, notes, label_columns=4)


def _read(file: Path) -> dict[str, Any]:
    try:
        audit = json.loads(file.read_bytes())
        is_audit = {"model", "verdict", "settings", "tasks"} <= audit.keys()
    except (ValueError, AttributeError):
        is_audit = False
    if not is_audit:
        raise InputError(f"{file}: it is not an audit.json")
    if not audit.get("profile"):
        raise InputError(f"{file}: an audit of version 0.2 has no profile; audit the model again")
    return dict(audit)


def _score(seeds: Seeds) -> Sample:
    """The accuracy, less any on familiar questions. Too few seeds to test have theirs pooled."""
    counts = [own["examples"] for own in seeds.values()]
    pooled = len(seeds) < FEWEST_SEEDS
    examples = sum(counts) if pooled else min(counts)
    asked, familiar = (
        Sample(
            {int(s): own[key] for s, own in seeds.items() if own[key] is not None}, examples, pooled
        )
        for key in ("accuracy", "familiar_accuracy")
    )
    return asked - familiar if familiar else asked


def _described(seeds: Seeds) -> str:
    """As `fails 0.530 / 0.990`."""
    words, score = dict.fromkeys(_WORDS[own["holds"]] for own in seeds.values()), _score(seeds)
    means = (f"{term.mean:.3f}" for term in score.terms or [score])
    return f"{' or '.join(words)} {' / '.join(means)}"
