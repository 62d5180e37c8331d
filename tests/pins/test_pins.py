"""No output changes unless the trial's id does."""

import shutil
import subprocess

import pytest

from tests.pins import curves, data, defaults, record


@pytest.mark.parametrize("case", data.CASES)
def test_a_tasks_data_is_as_pinned(case):
    record.check(data.FILE, data.pin(case))


@pytest.mark.parametrize("case", defaults.CASES)
def test_a_presets_settings_are_as_pinned(case):
    record.check(defaults.FILE, defaults.pin(case))


@pytest.mark.slow
@pytest.mark.parametrize("case", [case for case in curves.CASES if case not in curves.CONTRACT])
def test_a_learning_curve_is_as_pinned(case, uncompiled):
    """tests/models/test_zoo.py checks the other cases, which it trains anyway."""
    record.check(curves.FILE, curves.pin(case))


def test_no_pin_has_been_edited_or_removed():
    def git(*arguments):
        command = ["git", "-C", record.FOLDER, *arguments, "--", "*.jsonl"]
        return subprocess.run(command, capture_output=True, text=True, check=False).stdout

    if not shutil.which("git") or not (history := git("log", "-p", "--no-color", "--format=")):
        pytest.skip("the pins' history is not here")
    committed = {line[1:] for line in history.splitlines() if line.startswith('+{"case"')}
    kept = {
        line for file in record.FOLDER.glob("*.jsonl") for line in file.read_text().splitlines()
    }
    assert not committed - kept


@pytest.mark.parametrize(
    "changed",
    [
        {"hash": "b"},
        {"curve": [["training", 1, "loss", 2.0002]]},
        {"curve": [["training", 1, "loss", float("nan")]]},
        {"curve": [["other", 1, "loss", 2.0]]},
        {"curve": []},
    ],
)
def test_other_values_can_be_pinned_only_under_new_ids(changed, tmp_path):
    file, values = tmp_path / "data.jsonl", {"hash": "a", "curve": [["training", 1, "loss", 2.0]]}
    record.add(file, record.Pin("case", ["one", "two"], values))
    before = file.read_text()
    for attempt in (record.add, record.check):
        with pytest.raises(AssertionError, match="changed under the same trial id"):
            attempt(file, record.Pin("renamed", ["two", "three"], values | changed))
    assert file.read_text() == before

    revised = record.Pin("case", ["three", "four"], values | changed)
    with pytest.raises(AssertionError, match="no pin"):
        record.check(file, revised)
    record.add(file, revised)
    assert file.read_text().splitlines()[:-1] == before.splitlines()
