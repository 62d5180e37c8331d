"""The contract that every preset keeps, at a tiny size."""

import json
import subprocess
import sys
from dataclasses import asdict
from functools import cache

import numpy as np
import pytest

from nested_models.settings import describe
from nested_models.training.devices import backend_name
from tests.pins import curves, record

CASES = [
    case
    for case in curves.CONTRACT
    if backend_name() == "tensorflow" or case.partition("-")[0] not in curves.VARIANTS
]
# The scope keeps a case's tests together, while its compiled code is still cached.
every_case = pytest.mark.parametrize("case", CASES, scope="module")


@cache
def fitted(case):
    data, predictor = curves.CASES[case][1].data(0), curves.fitted(case)[0]
    inputs = [example.input for example in data.test[:32]]
    return data, predictor, inputs, predictor.predict(inputs)


@every_case
def test_the_learning_curve_is_as_pinned(case):
    if backend_name() == "jax" and case not in curves.ON_JAX:
        pytest.skip("pinned on TensorFlow only")
    record.check(curves.FILE, curves.pin(case))


@every_case
def test_answers_have_the_tasks_form(case):
    data, predictor, inputs, answers = fitted(case)
    assert len(answers) == len(inputs)
    assert predictor.predict([]) == []
    for answer in answers:
        if data.schema.classes:
            assert answer in data.schema.classes
        else:
            assert isinstance(answer, tuple)
            assert all(isinstance(token, str) for token in answer)


@every_case
def test_an_answer_does_not_depend_on_its_neighbours_in_the_batch(case):
    _, predictor, inputs, answers = fitted(case)
    assert predictor.predict(inputs[:11:-1]) == answers[:11:-1]


@every_case
def test_one_seed_repeats_exactly_and_two_differ(case):
    _, _, inputs, answers = fitted(case)
    (_, first), (_, other) = curves.fitted(case), curves.fit(case, 1)
    predictor, again = curves.fit(case, 0)
    assert first == again != other
    assert np.isfinite([value for *_, value in first]).all()
    assert predictor.predict(inputs) == answers


LOAD = """
import json, sys
from pathlib import Path
from nested_models.settings import rebuild
from nested_models.tasks import Input, Schema
from nested_models.training.devices import backend_name

if backend_name() == "tensorflow":  # Compiling each model again would take longer than running it.
    import tensorflow as tf
    tf.config.run_functions_eagerly(True)

for file in sorted(Path(sys.argv[1]).glob("*.json")):
    saved = json.loads(file.read_text())
    schema = Schema(**{key: rebuild(value) for key, value in saved["schema"].items()})
    predictor = rebuild(saved["model"]).load(file.with_suffix(""), schema)
    answers = predictor.predict([Input(*parts) for parts in rebuild(saved["inputs"])])
    print(json.dumps([file.stem, answers]))
"""


def test_every_model_loads_in_a_fresh_process(tmp_path):
    wanted = {}
    for case in CASES:
        data, predictor, inputs, answers = fitted(case)
        (folder := tmp_path / case).mkdir()
        predictor.save(folder)
        saved = {
            "model": describe(curves.CASES[case][0]),
            "schema": asdict(data.schema),
            "inputs": inputs,
        }
        folder.with_suffix(".json").write_text(json.dumps(saved))
        wanted[folder.name] = json.loads(json.dumps(answers))
    lines = subprocess.check_output([sys.executable, "-c", LOAD, tmp_path], text=True).splitlines()
    assert dict(map(json.loads, lines)) == wanted
