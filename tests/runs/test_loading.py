"""Opening a trial after its store or its project has been handled as people do."""

import shutil
import sys
from pathlib import Path

import pytest

from nested_models import InputError, load
from nested_models.settings.sources import import_file
from nested_models.tasks import SG

pytestmark = pytest.mark.usefixtures("one_process")


@pytest.fixture
def project(odd, ran, tmp_path, monkeypatch):
    """A folder with a model, a word list and a store, renamed after the run."""
    monkeypatch.setattr(sys, "path", list(sys.path))
    (old := tmp_path / "old" / "code").mkdir(parents=True)
    (old / "words.txt").write_text("\n".join(f"word{letter}" for letter in "abcdefghijkl"))
    model = import_file(Path(shutil.copy(odd.__file__, old / "mine.py"))).Echo(turns=1)
    ran(model, SG.replace(filler_words=old / "words.txt"), out=old.parent / "out" / "runs")
    return old.parent.rename(tmp_path / "new")


def test_a_renamed_project_finds_its_files_beside_the_store(project):
    trained = load("echo/sg/0", project / "out/runs")
    assert trained.predict(["tom ate figs"]) == [("ate", "figs", "tom")]
    assert trained.task.data(0).schema == trained.schema


def test_a_file_that_is_elsewhere_can_be_pointed_to(project, tmp_path):
    away = (project / "code").rename(tmp_path / "away")
    (project / "mine.py").write_text("raise SystemExit('a namesake must not run')")
    with pytest.raises(InputError, match=r"mine\.py: .* not there any more.* PYTHONPATH"):
        load("echo/sg/0", project / "out/runs").predict(["tom ate figs"])
    sys.path.append(str(away))
    assert load("echo/sg/0", project / "out/runs").model.turns == 1


def test_what_a_file_manager_leaves_in_the_store_is_passed_over(odd, ran):
    done = ran(odd.Echo())
    [trial] = done.out.glob("trials/*")
    for folder in [done.out, *filter(Path.is_dir, done.out.rglob("*"))]:
        (folder / "Thumbs.db").write_bytes(b"\xd0\xcf")
    shutil.copytree(trial, f"{trial} - Copy")
    assert load("echo/sg/0", done.out).folder == trial
    assert len(ran(odd.Echo(), seeds=2).records) == 2


@pytest.mark.parametrize(
    ("file", "message"),
    [("model/weights", "damaged: model/weights has changed"), ("trial.json", "1 damaged trial")],
)
def test_a_truncated_file_is_called_damaged(odd, ran, file, message):
    out = ran(odd.Echo()).out
    [path] = out.glob(f"trials/*/{file}")
    path.write_bytes(path.read_bytes()[:5])
    with pytest.raises(InputError, match=message):
        load("echo/sg/0", out)
