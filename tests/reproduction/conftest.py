import csv
from pathlib import Path

import pytest

from nested_models.runs.folders import write_json
from nested_models.runs.record import Record
from nested_models.runs.store import Store
from reproduction.checkout import Checkout
from reproduction.commands import main


class Repository:
    """A folder with toy experiments, on which the commands run in this process."""

    def __init__(self, root, capsys):
        self.root, self.capsys, self.experiments = root, capsys, []
        self.template = Checkout(root, []).templates / "results.md.jinja"
        self.template.parent.mkdir(parents=True)
        self.template.write_text("{{ progress() }}\n")

    def __call__(self, *arguments):
        """The exit status, and all that was printed."""
        with pytest.raises(SystemExit) as ended:
            main([str(argument) for argument in arguments], Checkout(self.root, self.experiments))
        return ended.value.code, "".join(self.capsys.readouterr())

    def store(self, name, scores, **fields):
        """A store that holds these test accuracies, by trial, without running anything."""
        store = Store(self.root / name)
        store.prepare()
        for trial, accuracy in scores.items():
            with store.drafting(store.trial_folder(trial.id)) as folder:
                write_json(folder / "trial.json", _record(trial, accuracy, fields).model_dump())
        return store.root

    def rows(self, experiment, file="results.csv"):
        with Path(self.root, "figures", experiment, file).open(newline="") as lines:
            return list(csv.DictReader(lines))

    def accuracies(self, experiment):
        """The seed and test accuracy of each trial, in the file's order."""
        rows = self.rows(experiment)
        tested = [row for row in rows if (row["split"], row["metric"]) == ("test", "accuracy")]
        return [(int(row["seed"]), float(row["value"])) for row in tested]

    def files(self):
        paths = [*self.root.glob("figures/*/*"), self.root / "docs" / "results.md"]
        return {path.relative_to(self.root).as_posix(): path.read_bytes() for path in paths}


def _record(trial, accuracy, fields):
    usual = {
        "kind": "sequence",
        "scores": {"test": {"accuracy": accuracy, "word_accuracy": accuracy}},
        "chance": 0.25,
        "examples": {},
        "mistakes": [],
        "notes": [],
        "facts": {},
        "device": "CPU",
        "threads": 1,
        "seconds": 1,
        "cpu_seconds": 30,
        "peak_memory_mb": 1,
        "versions": {"python": "3.11"},
    }
    return Record(id=trial.id, **trial.describe(), **usual | fields)


@pytest.fixture(scope="session")
def checkout():
    """The real one."""
    return Checkout.here()


@pytest.fixture
def repository(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("KERAS_BACKEND", raising=False)
    return Repository(tmp_path, capsys)


@pytest.fixture
def no_plots(monkeypatch):
    """Drawing takes most of a command's time."""
    monkeypatch.setattr("reproduction.drawing._draw", lambda *_: None)
