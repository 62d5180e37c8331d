"""Trials that the released versions stored are found, unless their scores cannot be trusted."""

import json
import shutil
from pathlib import Path

import pytest

from nested_models import load, run
from nested_models.models import BERT, JOVANOVICH, Nested, Prompted
from nested_models.runs import history
from nested_models.runs.folders import write_json
from nested_models.runs.migration import former_id
from nested_models.runs.saved import SavedExperiment
from nested_models.runs.store import Store
from nested_models.runs.trial import Trial
from nested_models.tasks import NF, FileTask
from tests.adapters import clients
from tests.runs.former_cases import cases

FIXTURES = Path(__file__).parents[1] / "fixtures"


def test_former_ids_are_those_that_the_release_gave():
    released, now = json.loads(Path(__file__).with_name("former_ids.json").read_bytes()), cases()
    assert {name: former_id(Trial(*now[name], 0, "tensorflow")) for name in released} == released


@pytest.mark.parametrize(("store", "name"), [("store_0.1.0", "roles"), ("store_0.2.0", "reward")])
def test_a_released_store_needs_no_training(store, name, tmp_path, monkeypatch):
    monkeypatch.setenv("KERAS_BACKEND", "tensorflow")
    out = shutil.copytree(FIXTURES / store, tmp_path / "runs")
    before, saved = Store(out).trial_ids(), SavedExperiment.load(Store(out), name)
    monkeypatch.delattr("nested_models.sweep.run_trials")
    done = run(saved.experiment, out)
    assert [record.id for _, record in done.results] == [trial.id for trial in saved.trials]
    assert Store(out).trial_ids() == before
    assert load(saved.experiment.trials()[0].id, out).record.id == saved.trials[0].id


def test_a_nested_trial_off_the_papers_tasks_is_found_only_with_the_papers_loss():
    store = Store(FIXTURES / "store_0.1.0")
    trials = SavedExperiment.load(store, "sequences").trials
    stored = next(trial for trial in trials if isinstance(trial.model, Nested))
    found = {}
    for choice in (True, False, None):
        model = stored.model.replace(as_in_paper=choice)
        trial = Trial(model, stored.task, stored.seed, stored.backend)
        found[choice] = history.find(trial, store) is not None
    assert found == {True: True, False: False, None: False}


def test_a_users_model_and_a_later_version_have_no_former_id(monkeypatch):
    assert former_id(Trial(Prompted(name="p", complete=clients.vague), NF, 0)) is None
    monkeypatch.setattr(type(BERT), "version", 2)
    assert former_id(Trial(BERT, NF, 0)) is None


@pytest.mark.parametrize(("symbol", "is_reused"), [("b", True), ("b_x000D_", False)])
def test_a_trial_on_files_is_reused_only_if_they_were_read_as_today(symbol, is_reused, tmp_path):

    (file := tmp_path / "all.csv").write_text("input,target\na b,b a\nb a,a b\n")
    trial, store = Trial(JOVANOVICH, FileTask(train=file, test=file), 0), Store(tmp_path)
    record = json.loads(next(FIXTURES.glob("store_0.2.0/trials/*/trial.json")).read_bytes())
    with store.drafting(store.trial_folder(former_id(trial))) as folder:
        write_json(
            folder / "trial.json",
            record | {"id": former_id(trial), "examples": {"train": 2, "test": 2}},
        )
        write_json(folder / "schema.json", {"kind": "sequence", "symbols": ["a", symbol]})
    assert bool(history.find(trial, store)) == is_reused
