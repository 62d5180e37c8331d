"""Tiny trials. Most networks stay untrained: any weights serve to check what is read of them."""

import json
import shutil
from functools import cache
from itertools import product

import numpy as np
import pytest

from nested_models import load
from nested_models.models import BERT, OL_IL, OL_IND, OT_IT
from nested_models.runs.job import Job, execute
from nested_models.runs.store import Store
from nested_models.runs.trial import Trial
from nested_models.tasks import COPY_DETECTION, COPY_REVERSE, NF
from nested_models.vocabulary import STOP
from tests.eager import op_by_op

LETTERS = "abé$_"
"""Matplotlib would take some words of these for formulas."""
FEW = {"train_size": 20, "eval_size": 0, "test_size": 16, "max_length": 4}


@pytest.fixture(scope="session")
def finished(tmp_path_factory):
    """Runs a trial in this process, and opens it. Compiling would take most of the time."""
    store = Store(tmp_path_factory.mktemp("runs"))
    store.prepare()

    @cache
    def run(model, task, seed=1000):
        trial = Trial(model, task, seed)
        with op_by_op():
            outcome = execute(Job(trial.id, trial.describe(), str(store.root), 1, 1e9))
        assert outcome.status == "finished", outcome.traceback
        return load(trial.id, store.root)

    return run


@pytest.fixture(scope="session")
def task(tmp_path_factory):
    """NF on words of two and three letters."""
    file = tmp_path_factory.mktemp("words") / "words.txt"
    words = ["".join(word) for length in (2, 3) for word in product(LETTERS, repeat=length)]
    file.write_text("\n".join(words), encoding="utf-8")
    return NF.replace(filler_words=file, train_size=60, test_size=40, coverage=2)


@pytest.fixture(scope="session")
def untrained(task):
    """The settings that leave an outer model as it starts."""
    settings = {"epochs": 0, "min_accuracy": 0, "rounds": 1, "pretrain_words": task.filler_words}
    return {f"outer.{key}": value for key, value in settings.items()}


@pytest.fixture(scope="session")
def indirection(finished, task, untrained):
    return finished(OL_IND.replace(untrained | {"outer.units": 16}, hrr_length=128), task)


@pytest.fixture(scope="session")
def lstm(finished, indirection):
    return finished(
        OL_IL.replace(outer=indirection.model.outer, epochs=0, units=32), indirection.task
    )


@pytest.fixture(scope="session")
def transformer(finished, task, untrained):
    outer = untrained | {"outer.width": 8, "outer.heads": 3}
    return finished(OT_IT.replace(outer, epochs=0, width=12, heads=2), task)


@pytest.fixture(scope="session")
def classifier(finished):
    model = BERT.replace(size="tiny", layers=2, epochs=0, pretrain_epochs=0)
    return finished(model, COPY_DETECTION.replace(FEW))


@pytest.fixture(scope="session")
def translator(finished, classifier):
    """It never chooses to stop, so that its answers are long."""
    trial = finished(classifier.model.replace(layers=1), COPY_REVERSE.replace(FEW))
    bias = trial.keras_models()["model"].decoder.head.bias
    bias.assign(-100.0 * (np.arange(bias.shape[0]) == STOP))
    return trial


@pytest.fixture
def answering(tmp_path_factory):
    """A copy of a trial, whose stored answers are what a function makes of each target."""

    def rewrite(trial, answer):
        copy = load(trial.folder)
        copy.folder = shutil.copytree(trial.folder, tmp_path_factory.mktemp("copy") / "trial")
        file = copy.folder / "predictions.jsonl"
        lines = map(json.loads, file.read_text().splitlines())
        changed = [line | {"prediction": answer(line["target"])} for line in lines]
        file.write_text("\n".join(map(json.dumps, changed)))
        return copy

    return rewrite
