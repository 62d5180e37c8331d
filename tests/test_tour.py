"""The tour works from its first command to its last, and quotes the published audits."""

import json
import re
import runpy
from pathlib import Path

import pytest

from tests.test_docs import ROOT, blocks, commands

TOUR = ROOT / "docs" / "tour.md"
TINY = [
    f"--set={setting}"
    for setting in ("model.epoch_size=32", "task.train_size=100", "task.eval_size=20")
]


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch, no_workers):
    monkeypatch.chdir(tmp_path)


@pytest.mark.slow
def test_the_path_from_a_model_to_a_figure(cli):
    names = re.findall(r"ave\s+this\s+as\s+`(\w+\.py)`", TOUR.read_text())
    for name, code in zip(names, blocks(TOUR, "python"), strict=True):
        Path(name).write_text(code)
    smaller = {
        "audit": [*TINY, "--seeds=2-2", "--examples=200"],
        "run": [*TINY, "--seeds=1", "--set=task.test_size=20"],
    }
    for words in (own for own in commands(TOUR) if "hf:" not in " ".join(own)):
        status, _, errors = cli(*words, *smaller.get(words[0], []))
        assert status == 0, errors
    runpy.run_path("figure.py")
    assert Path("fix.pdf").read_bytes().startswith(b"%PDF")
    mentioned = re.findall(r"`(runs/reports/[^`]+)`", TOUR.read_text())
    assert mentioned
    assert [path for path in mentioned if not Path(path).exists()] == []


@pytest.mark.slow
def test_the_path_for_a_language_model(cli, tmp_path):
    from tests.adapters import tiny

    for size in ("small", "base"):
        tiny.save(tmp_path / "google" / f"flan-t5-{size}", "t5", d_ff=8 * len(size))
    for words in (own for own in commands(TOUR) if "hf:" in " ".join(own)):
        local = [word.replace("hf:", "hf:./") for word in words]
        status, _, errors = cli(*local, *["--examples=100"] * (words[0] == "audit"))
        assert status == 0, errors
    assert len(list(Path().glob("runs/reports/audit_*/capacity.png"))) == 2
    assert list(Path().glob("runs/reports/compare_*/comparison.tex"))


@pytest.mark.parametrize("model", ["flan_t5_small", "flan_t5_base"])
def test_the_language_models_figures_are_the_published_ones(model):
    audit = json.loads((ROOT / "figures" / "audits" / f"{model}.json").read_text())
    found = audit["tasks"]["attributes"]["profile"]["recombination"]
    quoted = f"{found['accuracy']:.3f} against {found['familiar_accuracy']:.3f}"
    assert quoted in " ".join(TOUR.read_text().split())
