"""The repository's own figures/audits/, and the command that fills it."""

import json
from pathlib import Path

import pytest

from nested_models.settings.sources import import_file
from reproduction import audits
from reproduction.checkout import AUDITS, Checkout

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize("name", sorted(own.stem for own in ROOT.glob("figures/audits/*.json")))
def test_each_published_audit_is_of_todays_model_and_tasks(name, checkout):
    found = (planned := audits.PlannedAudit(name)).published(checkout)
    assert found, f"run `python -m reproduction audit {name}`"
    assert found.invariance == planned.model.built_in.invariance


def test_the_leaderboards_csv_file_agrees_with_the_audits(checkout):
    written = (checkout.figures / AUDITS / "leaderboard.csv").read_bytes()
    assert written == audits.board(checkout).csv(), "run `make figures`"


def test_the_page_names_the_processor_of_each_audit(repository):
    folder = repository.root / "figures" / AUDITS
    folder.mkdir(parents=True)
    ran_on = {"lstm": ["Old"], "gpt": ["New"], "mamba": ["New"], "gpt2": ["Other"]}
    for name, processors in ran_on.items():
        (folder / f"{name}.json").write_text(json.dumps({"processors": processors}))
    said = audits.where_timed(Checkout(repository.root, []))
    assert said == "The processor was New; `lstm` ran on Old."


@pytest.mark.slow
def test_seeds_are_added_in_parts_and_a_slow_model_gets_one(repository, monkeypatch):
    small = {"task.train_size": 400, "task.eval_size": 0}
    tasks = audits.choose(["copy_reverse"], 300, small)
    monkeypatch.setattr(audits, "choose", lambda *_: tasks)
    monkeypatch.setattr(
        audits, "AUDITED", {"needy": import_file(ROOT / "tests/auditing/needy.py").model}
    )
    file = repository.root / "figures" / AUDITS / "needy.json"

    def seeds_after(*arguments):
        assert repository(*arguments)[0] == 0
        return len(json.loads(file.read_text())["seeds"]) if file.exists() else 0

    assert seeds_after("audit", "--minutes", 0.0001, "--workers", 1) == 0
    assert seeds_after("audit", "--seeds", 1, "--workers", 1) == 1
    with monkeypatch.context() as patch:
        patch.setattr(audits, "LONGEST_SEED", 0)
        assert seeds_after("audit") == 1
    assert seeds_after("merge", "runs") == 1
    assert seeds_after("audit", "--out", "elsewhere", "--workers", 1) == 3
    assert len(list(repository.root.glob("elsewhere/trials/*"))) == 2
    assert not list(file.parent.glob("unfinished/*"))
    assert seeds_after("audit", "--out", "empty") == 3
    assert not list(repository.root.glob("empty/trials/*"))
    whole = file.read_bytes()
    file.unlink()
    assert (seeds_after("merge", "runs", "elsewhere"), file.read_bytes()) == (3, whole)
