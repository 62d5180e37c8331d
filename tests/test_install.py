"""The package works outside the checkout, from a wheel and from a git URL."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
pytestmark = pytest.mark.slow


def call(*command, **options):
    ended = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert ended.returncode == 0, ended.stdout + ended.stderr
    return ended.stdout


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_an_installed_copy_runs(origin, tmp_path):
    source, site = tmp_path / "source", tmp_path / "site"
    left_out = shutil.ignore_patterns(".*", "*.egg-info", "__pycache__")
    source.mkdir()
    for name in ("nested_models", "corpora", "examples", "experiments", "figures"):
        shutil.copytree(ROOT / name, source / name, ignore=left_out)
    for name in ("setup.cfg", "pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, source)
    pip = [sys.executable, "-m", "pip"]
    if origin == "wheel":
        call(*pip, "wheel", "--no-deps", "--wheel-dir", tmp_path, source)
        [package] = tmp_path.glob("*.whl")
    else:
        author = ["-c", "user.name=test", "-c", "user.email=test@example.org"]
        for command in (["init"], ["add", "."], [*author, "commit", "-m", "all"]):
            call("git", *command, cwd=source)
        package = f"git+{source.as_uri()}"
    call(*pip, "install", "--no-deps", "--target", site, package)

    def modules(root):
        files = (root / "nested_models").rglob("*.*")
        return {f.relative_to(root) for f in files if "__pycache__" not in f.parts}

    assert modules(source) <= modules(site)
    assert (site / "nested_models/figures/audits/gpt2.json").exists()
    options = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(site)}}
    where = "from nested_models.resources import shipped; print(shipped('corpora'))"
    assert call(sys.executable, "-c", where, **options).startswith(str(site.resolve()))
    quickstart = [site / "bin/nested-models", "run", "quickstart"]
    assert "12 to run" in call(*quickstart, "--dry-run", **options)
    call(site / "bin/nested-models", "new", "model", **options)
    assert "class PatternLookup" in (tmp_path / "my_model.py").read_text()
    if origin == "wheel":
        narrowed = ["--models", "ol_ind", "--tasks", "nf", "--seeds", 1]
        assert "Binder" in call(*quickstart, *narrowed, "--with-published", "binder", **options)
        assert (tmp_path / "runs/reports/quickstart/accuracy.png").exists()
