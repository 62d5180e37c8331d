"""Every later version opens the stores in tests/fixtures, which earlier versions wrote."""

import csv
import json
import shutil
from pathlib import Path

import pytest

from nested_models import load
from nested_models.tasks import Input
from tests.fixtures import own_parts

FIXTURES = Path(__file__).parents[1] / "fixtures"
STORES = ["store_0.1.0", "store_0.1.0_layouts", "store_0.2.0", "store_0.2.0_audit", "store_0.3.0"]


def each(pattern):
    return [(name, path.stem) for name in STORES for path in sorted(FIXTURES.glob(name + pattern))]


@pytest.fixture(scope="module")
def copies(tmp_path_factory):
    return shutil.copytree(FIXTURES, tmp_path_factory.mktemp("old") / "fixtures")


def test_each_store_has_the_trials_that_its_experiments_name():
    """So that a checkout which lacks them fails, where the tests below would have no cases."""
    named = [
        (store, trial_id)
        for store, name in each("/experiments/*.json")
        for trial_id in saved(FIXTURES / store, name)["trials"]
    ]
    assert sorted(named) == each("/trials/*")
    assert {store for store, _ in named} == set(STORES)


@pytest.mark.parametrize(("store", "trial_id"), each("/trials/*"))
def test_a_trial_loads_and_gives_its_stored_answers(store, trial_id, copies, uncompiled):
    trial = load(trial_id, copies / store)
    lines = (trial.folder / "predictions.jsonl").read_text(encoding="utf-8").splitlines()
    stored = list(map(json.loads, lines))
    inputs = [Input(tuple(s["input"]), tuple(s["pair"]) if "pair" in s else None) for s in stored]
    answers = json.loads(json.dumps(trial.predictor.predict(inputs)))
    assert answers == [line["prediction"] for line in stored], trial.record.address
    assert trial.task.name in trial.record.address


@pytest.mark.parametrize(("store", "name"), each("/experiments/*.json"))
def test_a_saved_experiment_is_reported_with_its_stored_scores(store, name, copies, cli):
    root = copies / store
    status, output, errors = cli("report", name, "--out", root)
    assert (status, errors) == (0, "")
    assert "Left out" not in output
    stored = {
        (trial_id, split, metric): value
        for trial_id in saved(root, name)["trials"]
        for record in [json.loads((root / "trials" / trial_id / "trial.json").read_bytes())]
        for split, scores in record["scores"].items()
        for metric, value in scores.items()
    }
    with (root / "reports" / name / "results.csv").open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    assert {(r["trial"], r["split"], r["metric"]): float(r["value"]) for r in rows} == stored
    assert bool(list((root / "reports" / name).glob("*.png"))) != name.startswith("audit")


@pytest.mark.parametrize(
    ("version", "case"),
    [*(("0.1.0", case) for case in own_parts.CASES), ("0.3.0", "encoder_sequences")],
)
def test_a_model_with_a_users_layers_loads_and_gives_its_stored_answers(version, case, uncompiled):
    folder, data = FIXTURES / f"own_parts_{version}" / case, own_parts.data_of(case)
    predictor = own_parts.CASES[case][0].load(folder, data.schema)
    assert own_parts.answers(predictor, data) == json.loads((folder / "answers.json").read_bytes())


def saved(store, name):
    return json.loads((store / "experiments" / f"{name}.json").read_bytes())
