"""In a saved experiment, each score carries the settings of its own trial."""

import json
import shutil
from pathlib import Path

import pytest

from nested_models import report
from nested_models.runs.saved import SavedExperiment
from nested_models.runs.store import Store
from nested_models.settings import digest
from nested_models.settings.sources import import_file

pytestmark = pytest.mark.usefixtures("one_process")
SWEEP = {"model.turns": ["0", "1"], "model.flag": ["false", "true"], "task.test_size": [5, 7]}


def rows(out):
    return sorted(
        (
            t.model.name,
            t.model.turns,
            t.task.test_size,
            t.seed,
            r.scores["test"]["accuracy"] == 1,
            r.examples["test"],
            r.seed,
        )
        for t, r in report("test", out).results
    )


@pytest.mark.parametrize(
    "reorder",
    [
        lambda saved: saved["trials"].reverse(),
        lambda saved: saved["seeds"].reverse(),
        lambda saved: saved["sweep"]["task.test_size"].reverse(),
        lambda saved: (own := saved["models"][0]["settings"]).update(turns=own.pop("turns")),
    ],
    ids=["ids", "seeds", "values", "fields"],
)
def test_the_order_of_the_grid_does_not_matter(odd, ran, reorder):
    out = ran(odd.Echo(), seeds=2, sweep=SWEEP).out
    saved = json.loads((file := out / "experiments/test.json").read_text())
    reorder(saved)
    file.write_text(json.dumps(saved))
    assert rows(out) == sorted(
        ("echo", turns, size, seed, turns == 0, size, seed)
        for turns in (0, 0, 1, 1)
        for size in (5, 7)
        for seed in (0, 1)
    )


def test_a_shared_trial_goes_by_each_of_the_experiments_names(odd, ran):
    ran(odd.Echo(name="earlier"))
    out = ran([odd.Echo(name="a"), odd.Echo(name="b", turns=1), odd.Echo(name="c")]).out
    assert [row[:2] for row in rows(out)] == [("a", 0), ("b", 1), ("c", 0)]


def test_missing_trials_still_count_as_planned(odd, ran):
    done = ran(odd.Echo(), seeds=3)
    shutil.rmtree(done.out / "trials" / done.records[1].id)
    assert [trial.seed for trial, _ in report("test", done.out).results] == [0, 2]
    planned = SavedExperiment.load(Store(done.out), "test").trials
    assert sorted(trial.seed for trial in planned) == [0, 1, 2]


def test_namesakes_from_two_files_stay_apart(odd, ran, tmp_path):
    (other := tmp_path / "other.py").write_text(Path(odd.__file__).read_text() + "# edited\n")
    out = ran([odd.Echo(), import_file(other).Echo()]).out
    first, second = (trial.model for trial, _ in report("test", out).results)
    assert digest(first) != digest(second)  # By which a report tells cells apart.
