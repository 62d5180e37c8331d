import os
import signal
from pathlib import Path

import pytest

from nested_models import Experiment
from nested_models.cli.terminal import ProgressDisplay
from nested_models.tasks import COPY_REVERSE, SG

pytestmark = pytest.mark.usefixtures("no_plots")

MARKED = COPY_REVERSE.replace(train_size=20, eval_size=10, test_size=20)
"""The toy repeats its input. That is right on SG, and never here, for it repeats the marker."""


def fitted_seeds(toy):
    lines = Path(toy.diary).read_text().splitlines()
    return [int(line.split()[1]) for line in lines if line.startswith("fit")]


@pytest.mark.usefixtures("no_workers")
def test_only_what_figures_lacks_is_computed_unless_afresh(repository, toy):
    experiment = Experiment("first", [toy], [SG], seeds=3)
    repository.experiments = [experiment, Experiment("second", [toy], [SG, MARKED])]
    repository("merge", repository.store("elsewhere", {experiment.trials()[1]: 0.5}))

    assert repository("compute", "first", "--seeds", "0-1", "--workers", 1)[0] == 0
    assert fitted_seeds(toy) == [0]
    assert repository("compute", "--workers", 1, "--out", "new")[0] == 0
    assert fitted_seeds(toy) == [0, 2, 0]
    assert repository.accuracies("first") == [(0, 1), (1, 0.5), (2, 1)]
    assert repository.accuracies("second") == [(0, 1), (0, 0)]

    assert repository("compute", "first", "--afresh", "--replace", "--workers", 1)[0] == 0
    assert fitted_seeds(toy) == [0, 2, 0, 0, 1, 2]
    assert repository.accuracies("first") == [(0, 1), (1, 1), (2, 1)]


@pytest.mark.usefixtures("no_workers")
def test_a_failed_seed_stays_missing(repository, toy):
    repository.experiments = [Experiment("first", [toy.replace(fault="raise")], [SG], seeds=3)]
    assert repository("compute", "--workers", 1)[0] == 1
    assert repository.accuracies("first") == [(0, 1), (2, 1)]
    assert "2 of 3 trials" in repository.files()["docs/results.md"].decode()


@pytest.fixture
def quick_then_slow(repository, toy):
    slow = toy.replace(name="slow", seconds=600)
    repository.experiments = [Experiment("first", [toy, slow], [SG])]


@pytest.mark.slow
@pytest.mark.usefixtures("quick_then_slow")
def test_what_finished_is_merged_when_the_time_is_up(repository, monkeypatch):
    now = [0]
    monkeypatch.setattr("reproduction.computing.monotonic", lambda: now[-1])
    monkeypatch.setattr(ProgressDisplay, "ended", lambda *_: now.append(121))
    status, said = repository("compute", "--workers", 1, "--minutes", 2)
    assert (status, repository.accuracies("first")) == (0, [(0, 1)])
    assert "Out of time" in said


@pytest.mark.slow
@pytest.mark.usefixtures("quick_then_slow")
def test_what_finished_is_merged_when_the_run_is_ended(repository, monkeypatch):
    monkeypatch.setattr(ProgressDisplay, "ended", lambda *_: os.kill(os.getpid(), signal.SIGTERM))
    assert repository("compute", "--workers", 1)[0] == 130
    assert repository.accuracies("first") == [(0, 1)]


@pytest.mark.usefixtures("no_workers")
def test_verify_trains_again_and_notices_a_changed_score(repository, toy):
    repository.experiments = [Experiment("first", [toy], [SG], seeds=3)]
    repository("compute", "--workers", 1)
    status, said = repository("verify", "--count", 2, "--workers", 1)
    assert (status, said.count("the same scores")) == (0, 2)
    assert len(set(fitted_seeds(toy)[3:])) == 2

    path = repository.root / "figures" / "first" / "results.csv"
    path.write_text(path.read_text().replace("1,test,accuracy,1.0", "1,test,accuracy,0.99"))
    before = repository.files()
    status, said = repository("verify", "--workers", 1)
    assert (status, repository.files()) == (1, before)
    assert "toy/sg/1: test accuracy is 1.0, not 0.99" in said
