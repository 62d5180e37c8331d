"""Shows an audit's findings: its tables, `audit.html` and `audit.json`."""

import re
from collections import Counter
from collections.abc import Container, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from nested_models.analysis.page import machine, prompts_of, render, settings_of
from nested_models.analysis.tables import Table
from nested_models.auditing import leaderboard_plot
from nested_models.auditing.capacity import capacity_table, curves, stories_of
from nested_models.auditing.cells import PLOTTED
from nested_models.auditing.evidence import DETECTED_LOSS, FALSE_ALARMS, SLIPS, TOLERATED_LOSS
from nested_models.auditing.findings import Ability, Audit, Check, Findings, TaskFindings
from nested_models.auditing.heatmaps import heatmap
from nested_models.auditing.leaderboard import Leaderboard
from nested_models.auditing.verdicts import MIXED, REFUSED, state_of
from nested_models.errors import listed
from nested_models.models.base import Model
from nested_models.runs import outputs
from nested_models.runs.trial import Result
from nested_models.tasks.questions import ABILITIES, FITTED

QUESTIONS = {
    "fit": f"Training examples. It fails below an accuracy of {FITTED}",
    "held_out": "New examples like those of training, or short stories about common things",
    "minimal_pairs": "Two inputs that differ as little as they can; both answers must be right",
    "swapped": "Training gives each class its own symbols, and this check exchanges them. On a "
    "role-filler task it is the paper's test set, which on NF counts as new symbols",
    "moved": "A symbol in a role that training never gave it: first in the input, or in the answer",
    "mixed": "Symbols that never met in training",
    "renamed": "Familiar symbols, renamed at random",
    "unseen": "Symbols that the schema lists and training never held",
    "unlisted": "Symbols that not even the schema lists",
    "implausible": "Pairings that go against what the words suggest, as a patient curing a doctor",
    "reordered": "The same facts in another order of mention, as the thing before its owner",
    "invented": "Invented names and things, most of them of several tokens",
    "longer": "Longer inputs than those of training, or stories of more facts",
}
"""What each check asks, in the order of the table's columns."""
_PROFILE_KEY = (
    f"The rule fails if clearly more than {SLIPS:.0%} of the answers are wrong, over all or on one "
    "kind of input. Its figure is the mean of its checks. The other abilities are tested in pairs, "
    "and the second figure is the accuracy on the familiar or short half. "
    "An ability fails once the gap is shown to be over "
    f"{100 * TOLERATED_LOSS:g} point, and holds once it is shown to be under "
    f"{100 * DETECTED_LOSS:g}; between those, it may go either way. A dash means that it was not "
    "tested."
)
_CHECKS_KEY = (
    "Each figure is the accuracy on one kind of question. * marks a check that fails on some seed, "
    "and ? one that was left open. A check that clearly fails is asked fewer questions."
)


def publish(
    findings: Findings,
    folder: Path,
    command: str,
    model: Model | None = None,
    results: Sequence[Result] = (),
    usage: Mapping[str, str] | None = None,
    idle: Container[str] = (),
    rivals: tuple[Sequence[Findings], Sequence[str]] | None = None,
) -> Audit:
    """Write the page and its files, without the model's `idle` settings.

    An audit of predictions has no model and no results. `rivals` are other audits, and the tasks
    on which to compare with them.
    """
    settings = settings_of("model", [model])[0][1] if model else {}
    used = {key: value for key, value in settings.items() if key not in idle}
    details: dict[str, Any] = {"The model's settings": used} if used else {}
    details |= {"Requests and tokens used": dict(usage)} if usage else {}
    details |= {"Device and versions": machine(results)} if results else {}
    heatmaps = {
        name: heatmap(task)
        for name, task in findings.tasks.items()
        if any(check.cells.keys() & PLOTTED for check in task.checks.values())
    }
    capacity = curves(stories) if (stories := stories_of(findings)) else None
    board = Leaderboard(*rivals, findings) if rivals else None
    board_files = leaderboard_plot.files(board) if board else {}
    page = render(
        "audit.html",
        findings=findings,
        profile=profile_table(findings),
        checks=checks_table(findings),
        failures=_failures(findings),
        questions={name: QUESTIONS[name] for name in _columns(findings) if name in QUESTIONS},
        leaderboard=board and board.table(),
        leaderboard_png=board_files.get("leaderboard.png"),
        heatmaps=heatmaps,
        capacity=capacity_table(findings),
        curves=capacity,
        slips=SLIPS,
        false_alarms=FALSE_ALARMS,
        details=details,
        prompts=prompts_of(results),
        command=command,
    )
    texts = {"audit.html": page, "audit.json": findings.to_json()}
    with suppress(OSError, ValidationError):
        # Version 0.2 did not list an audit's files, so they are known by their contents.
        Findings.model_validate_json((folder / "audit.json").read_bytes())
        outputs.adopt(folder, "audit", texts, "audit.json")
    files = {name: text.encode(errors="backslashreplace") for name, text in texts.items()}
    files |= {re.sub(r"[^\w.-]", "_", f"heatmap_{name}.png"): png for name, png in heatmaps.items()}
    files |= {"capacity.png": capacity} if capacity else {}
    written = outputs.publish(files | board_files, folder, "audit")
    return Audit(
        refused={},
        verdicts={name: task.verdict for name, task in findings.tasks.items()},
        answer=findings.answer,
        table=checks_table(findings),
        page=written[0],
        verdict=findings.verdict,
        counterexamples=failures_table(findings),
        files=written,
        profile=findings.profile,
        profile_table=profile_table(findings),
        capacity_table=capacity_table(findings),
        leaderboard=board.table() if board else None,
    )


def profile_table(findings: Findings) -> Table:
    rows = [
        [task.label, _verdict(task), *(_ability(task.profile.get(name)) for name in ABILITIES)]
        for task in findings.tasks.values()
    ]
    notes = [_PROFILE_KEY, *_reasons(findings), *findings.warnings]
    if len(set(findings.seeds.values())) > 1:
        seeds = (str(seed) for seed, own in findings.seeds.items() if own == findings.verdict)
        notes.insert(0, f"The profile is that of the seeds with this verdict: {listed(seeds)}.")
    header = ("Task", "Verdict", *ABILITIES)
    return Table("profile", f"Profile of {findings.model}", header, rows, notes, len(header))


def checks_table(findings: Findings) -> Table:
    columns = _columns(findings)
    rows = [
        [task.label, _verdict(task), *(_score(task.checks.get(name)) for name in columns)]
        for task in findings.tasks.values()
    ]
    notes = [_CHECKS_KEY]
    notes += _counted(findings, "unparsed", "Counted as wrong, since they cannot be parsed")
    notes += _counted(findings, "unanswered", "Left out, as cut off, refused or filtered")
    return Table("audit", f"Checks of {findings.model}", ("Task", "Verdict", *columns), rows, notes)


def failures_table(findings: Findings) -> Table:
    """A row for each failed check. Brackets mark new symbols."""
    header = ("Task", "Check", "Smallest failing input", "Expected", "Got", "Pattern", "Right on")
    rows = [[label, *row] for label, own in _failures(findings).items() for row in own]
    return Table("failures", "Where it fails", header, rows, label_columns=len(header))


def _failures(findings: Findings) -> dict[str, list[list[str]]]:
    rows: dict[str, list[list[str]]] = {}
    for task in findings.tasks.values():
        for name, check in task.checks.items():
            if example := check.counterexample:
                pattern = str(check.pattern)
                if len(check.failed_seeds) < len(task.seeds):
                    pattern += f" (seed {listed(map(str, check.failed_seeds))})"
                texts = map(example.marked, (example.input, example.expected, example.got))
                row = [name, *(text or "(nothing)" for text in texts), pattern]
                rows.setdefault(task.label, []).append([*row, example.right_on or ""])
    return rows


def _columns(findings: Findings) -> list[str]:
    asked = dict.fromkeys(name for task in findings.tasks.values() for name in task.checks)
    return sorted(asked, key=lambda name: (name == "longer", [*QUESTIONS, name].index(name)))


def _verdict(task: TaskFindings) -> str:
    if task.verdict != MIXED:
        return task.verdict
    counts = Counter(task.seeds.values()).most_common()
    return ", ".join(f"{verdict} ({count} of {len(task.seeds)})" for verdict, count in counts)


def _ability(ability: Ability | None) -> str:
    if ability is None:
        return "–"
    shares = ability.accuracy, ability.familiar_accuracy
    figures = " / ".join(f"{share:.3f}" for share in shares if share is not None)
    return f"{state_of(ability)} {figures}".strip()


def _score(check: Check | None) -> str:
    if check is None:
        return "–"
    if check.refused:
        return "refused"
    mark = {True: " ", False: "*", None: "?"}[check.holds]
    return mark if check.accuracy is None else f"{check.accuracy:.3f}{mark}"


def _counted(findings: Findings, key: str, start: str) -> list[str]:
    shares = []
    for task in findings.tasks.values():
        if count := sum(getattr(check, key) for check in task.checks.values()):
            asked = sum(check.examples + check.unanswered for check in task.checks.values())
            shares.append(f"{count:,} of {asked:,} on {task.label}")
    return [f"{start}: {listed(shares)}."] if shares else []


def _reasons(findings: Findings) -> list[str]:
    """Each reason once, after the tasks that it concerns."""
    labels: dict[tuple[str, str], list[str]] = {}
    for task in findings.tasks.values():
        if task.note:
            start = "Refuses" if task.verdict == REFUSED else "No result on"
            labels.setdefault((start, task.note), []).append(task.label)
        for name, ability in () if task.note else task.profile.items():
            if ability.why:
                start = f"{name} is {state_of(ability)} on"
                labels.setdefault((start, ability.why), []).append(task.label)
    return [f"{start} {listed(own)}: {reason}" for (start, reason), own in labels.items()]
