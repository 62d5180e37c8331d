"""The leaderboard, on audits whose profiles are given by hand."""

import csv
import json
from pathlib import Path

import pytest

from nested_models import InputError, audit
from nested_models.auditing import leaderboard_plot
from nested_models.auditing.findings import Ability, Check, TrialFindings
from nested_models.auditing.leaderboard import GROUPS, Leaderboard
from nested_models.auditing.trials import choose
from nested_models.auditing.verdicts import conclude
from nested_models.models import MODELS
from nested_models.models.base import INVARIANCES
from nested_models.settings.sources import import_file
from nested_models.tasks.questions import ABILITIES

TASKS = ["nf", "copy_detection", "copy_reverse"]
HOLDS = {"+": True, "F": False, "?": None}


def audited(name, invariance="learned", **seeds):
    """For a task, the signs of each seed, as `++F+ ++++`. With `!` first, the seed did not fit."""
    results = {
        (task, seed): TrialFindings(
            profile={
                ability: Ability(holds=HOLDS[sign], accuracy=0.999 if sign == "+" else 0.5)
                for ability, sign in zip(ABILITIES, signs.lstrip("!"), strict=False)
            },
            checks={"fit": Check(holds=True, accuracy=0.94 if "!" in signs else 1)},
        )
        for task, own in seeds.items()
        for seed, signs in enumerate(own.split())
    }
    refused = {task: "it cannot" for task in TASKS if task not in seeds}
    numbers, how = sorted({seed for _, seed in results}), {"settings": {}, "warnings": []}
    found = conclude(name, choose(TASKS, None, {}), numbers, results, refused=refused, **how)
    return found.model_copy(update={"invariance": invariance})


AUDITS = [
    audited("Shaky", nf="+++ +++ !F++", copy_detection="++++ " * 3, copy_reverse="++F? " * 3),
    audited("=Gates", "built in", nf="+++"),
    audited("Unfit", nf="!F++", copy_detection="!F+++", copy_reverse="!F+++"),
    audited("Right", nf="+++", copy_detection="++++", copy_reverse="+++F"),
]


def test_the_table_counts_tasks_and_marks_what_a_reader_must_not_miss():
    assert [" | ".join(row[:-2]) for row in Leaderboard(AUDITS, TASKS).table().rows] == [
        "=Gates † | built in | binds | only 1 | 0 | 1/1, 0.99 | 1/1, 0.99 | 1/1, 0.99 | –",
        "Right | learned | binds at trained lengths | only 1 | 0 | 3/3, 0.99 | 3/3, 0.99 | "
        "3/3, 0.99 | 1/2, 0.50",
        "Shaky | learned | does not bind | 3/3 | 1 | 2/3, 0.83 | 2/3, 0.99 | 1/3, 0.50 | 1/2, 0.50",
        "Unfit | learned | inconclusive | only 1 | 3 | 0/3, 0.50 | 0/3, 0.99 | 0/3, 0.99 | "
        "0/2, 0.99",
    ]


def test_on_fewer_tasks_each_model_is_judged_on_those_alone():
    entries = Leaderboard(AUDITS, ["copy_detection"]).entries
    assert {entry.label: entry.verdict for entry in entries} == {
        "Shaky": "binds",
        "Right": "binds",
        "Unfit": "inconclusive",
    }


def test_a_failure_decides_the_verdict_only_on_a_task_that_was_fitted():
    unfitted = audited("Unfitted", nf="+++", copy_reverse="!FFF?")
    fitted = audited("Fitted", nf="++F", copy_reverse="!FFF?")
    entries = Leaderboard([unfitted, fitted], ["nf", "copy_reverse"]).entries
    assert [entry.verdict for entry in entries] == ["inconclusive", "does not bind"]


def test_the_figure_and_the_csv_file_have_the_same_marks():
    board = Leaderboard(AUDITS, TASKS)
    rows = list(csv.DictReader(board.csv().decode().splitlines()))
    assert rows[0]["model"] == "'=Gates"
    states = [row[ability] for row in rows for ability in ABILITIES]
    assert (states.count("did not fit"), states.count("depends on the seed")) == (11, 3)
    lines = leaderboard_plot.draw(board).figure.axes[0].lines
    for state, mark in leaderboard_plot.MARKS.items():
        shape = mark["marker"], mark.get("fillstyle", "full")
        drawn = [own for own in lines if (own.get_marker(), own.get_fillstyle()) == shape]
        assert sum(len(own.get_xdata()) for own in drawn) == states.count(state)


def test_the_csv_file_has_both_halves_of_a_pair():
    found = audited("Paired", nf="++F")
    seeds = found.tasks["nf"].profile["new_symbols"].seeds
    seeds[0] = seeds[0].model_copy(update={"familiar_accuracy": 0.75})
    [row] = csv.DictReader(Leaderboard([found], ["nf"]).csv().decode().splitlines())
    assert (row["new_symbols_accuracy"], row["new_symbols_familiar_accuracy"]) == ("0.5", "0.75")


def test_a_shared_outer_model_counts_once_in_a_seeds_cpu_time():
    found = audited("Nested", nf="+++ +++", copy_reverse="+++ +++")
    for own, seconds in (("nf", 10), ("copy_reverse", 20)):
        for seed in (0, 1):
            found.tasks[own].cpu_seconds[seed] = {f"{own}{seed}": seconds + seed, "outer": 100}
    assert found.cpu_seconds == 131
    assert Leaderboard([found], ["nf"]).entries[0].findings.cpu_seconds == 110.5


def test_every_preset_says_what_is_built_in():
    assert {*GROUPS} == {*INVARIANCES}
    assert {own.built_in.invariance for own in MODELS.values()} == {*GROUPS} - {"not stated"}


@pytest.fixture
def shipped(tmp_path, monkeypatch):
    (tmp_path / "audits").mkdir()
    for name, found in zip("abcd", AUDITS, strict=True):
        (tmp_path / "audits" / f"{name}.json").write_text(found.to_json(), encoding="utf-8")
    monkeypatch.setattr("nested_models.auditing.leaderboard.shipped", lambda _: tmp_path)


@pytest.mark.usefixtures("shipped", "no_workers")
def test_a_users_model_joins_the_published_ones_on_the_tasks_that_they_share(cli, tmp_path):
    flags = ["--tasks", "copy_reverse", "sg", "--seeds=1", "--examples=300"]
    flags += ["--with-published", "a", "d"]
    status, printed, _ = cli(
        "audit", Path(__file__).with_name("needy.py"), *flags, "--out", tmp_path
    )
    assert status == 0
    folder = tmp_path / "reports" / "audit_needy"
    rows = list(csv.DictReader((folder / "leaderboard.csv").read_text().splitlines()))
    assert [(row["model"], row["task"], row["parameters"]) for row in rows] == [
        ("needy (yours)", "copy_reverse", "1234"),
        ("Right", "copy_reverse", ""),
        ("Shaky", "copy_reverse", ""),
    ]
    assert "No published audit has sg as yours does." in printed
    assert "On Copying/reversal, it has met 80 symbols" in printed
    assert "needy (yours)" in (folder / "audit.html").read_text()
    written = json.loads((folder / "audit.json").read_text())
    assert (written["parameters"], written["cpu_seconds"] > 0) == (1_234, True)


@pytest.mark.usefixtures("shipped")
def test_a_comparison_of_unlike_with_like_is_refused_before_training(tmp_path):
    model = import_file(Path(__file__).with_name("needy.py")).model
    with pytest.raises(InputError, match="no published audit has copy_reverse with these settings"):
        audit(model, tmp_path, tasks=[TASKS[2]], settings={"task.mix": 0.1}, with_published=True)
    with pytest.raises(InputError, match="unknown published audit 'e'"):
        audit(model, tmp_path, with_published=["e"])
