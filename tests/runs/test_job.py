"""What surrounds a model in a trial: global seeds, the device, and errors."""

import random

import numpy as np
import pytest

from nested_models import load
from nested_models.models import JOVANOVICH
from nested_models.runs import store
from nested_models.runs.job import Outcome
from nested_models.tasks import SG

pytestmark = pytest.mark.usefixtures("one_process")


def test_global_generators_follow_from_the_seed_alone(odd, ran, tmp_path):
    in_sweep = [record.facts for record in ran(odd.Drawing(), seeds=3).records]
    random.random(), np.random.random()
    [alone] = ran(odd.Drawing(), seeds=[2], out=tmp_path / "alone").records
    assert alone.facts == in_sweep[2]
    assert len({value for facts in in_sweep for value in facts.values()}) == 6


def test_loading_leaves_the_callers_generators_alone(odd, ran):
    out = ran(odd.Drawing()).out
    random.seed(5)
    np.random.seed(5)
    load("drawing/sg/0", out).predict(["tom ate figs"])
    assert random.random() == random.Random(5).random()
    assert np.random.random() == np.random.RandomState(5).random()


def test_the_device_is_what_is_known_or_what_the_model_says(odd, ran, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0")
    done = ran([odd.Echo(), odd.OnTpu(), JOVANOVICH.replace(episodes=0, hrr_length=8)])
    assert [record.device for record in done.records] == ["an unknown device", "TPU", "CPU"]


def test_a_record_counts_parameters_where_they_are_known(odd, ran):
    model = JOVANOVICH.replace(episodes=0, hrr_length=8)
    unknown, known = ran([odd.Echo(), model]).records
    words = len(SG.data(0).schema.symbols)
    assert (unknown.parameters, known.parameters) == (None, 6 * 8 + words * (8 + 1))


def test_cpu_time_survives_an_interruption_and_tells_a_shared_part_apart(tmp_path, monkeypatch):
    work = []
    monkeypatch.setattr(store, "process_time", lambda: sum(work))

    def attempt(trial):
        context = store.StoreContext(store.Store(tmp_path), trial, checkpoint_seconds=0)
        work.append(1)
        context.pretrained("outer", lambda folder: work.append(100))
        work.append(10)
        context.checkpoint("stage", dict)
        work.append(5)
        return context.cpu_spent(), context.cpu_of_parts

    assert attempt("first") == ({"first": 16, "outer": 100}, {"outer": 100})
    assert attempt("first") == ({"first": 11 + 16, "outer": 100}, {"outer": 100})
    assert attempt("second") == ({"second": 16}, {"outer": 100})


def test_an_error_in_a_keras_layer_keeps_its_cause():
    import keras

    class Faulty(keras.layers.Layer):
        def call(self, values):
            raise ValueError("the cause\nand more of it")

    with pytest.raises(ValueError, match="the cause") as raised:
        Faulty()(np.ones(1))
    error = Outcome.of(raised.value).error
    assert error.endswith("Faulty.call(). the cause and more of it")
    assert error.isprintable()


def test_a_long_error_keeps_both_its_ends():
    error = Outcome.of(RuntimeError("heading\n" + "filler\n" * 1_000 + "cause")).error
    assert error.startswith("RuntimeError: heading")
    assert error.endswith("cause")
    assert len(error) < 1_000
