"""The contract that every preset keeps, at a tiny size."""

import json
import subprocess
import sys
from dataclasses import asdict
from functools import cache
from pathlib import Path

import keras
import numpy as np
import pytest

from nested_models import InputError
from nested_models.models import MODELS, Context, Inner, Model, Outer
from nested_models.settings import describe
from nested_models.tasks.examples import rename
from nested_models.training.devices import backend_name
from tests.eager import op_by_op
from tests.models.networks import as_trained
from tests.pins import curves, golden

PLAIN = {"abstractor", "dual_attention", "tp_transformer", "forgetting"}
"""They use only the operations of other Transformers, so compiling them would show nothing new."""


def one_of_each_family():
    """The cases that bring a new class of model or of part. A case with a decoder is preferred."""
    seen = set()
    for name, model in MODELS.items():
        classes = {type(part) for part in (model, *dict(model).values()) if is_part(part)}
        if name not in curves.VARIANTS | PLAIN and not classes <= seen:
            seen |= classes
            yield f"{name}-{curves.tasks_of(model)[-1]}"


def is_part(value):
    return isinstance(value, Model | Inner | Outer)


SAMPLE = (*one_of_each_family(), "transformer-pairs")
IS_JAX = backend_name() == "jax"
CASES = list(dict.fromkeys([*SAMPLE, *curves.ON_JAX])) if IS_JAX else curves.CONTRACT


BLIND_TO_WORDS = ("ol_ind", "ot_ind", "ol_ir", "ol_looped", "jovanovich")
"""Their last activation says where a word is taken from, and is the same for any three words."""


QUICK = ("transformer-pairs", "ol_il-sentences", "srn-sentences", "relational-tokens")


def cases(among, quick=QUICK):
    """The scope keeps a case's tests together, while its traced code is still cached."""
    marked = [pytest.param(case, marks=() if case in quick else pytest.mark.slow) for case in among]
    return pytest.mark.parametrize("case", marked, scope="module")


every_case = cases(CASES)
few_on_jax = cases(curves.ON_JAX if IS_JAX else CASES)
"""JAX compiles each operation that runs alone, as those of a hooked network do."""


@cache
def fitted(case):
    data, predictor = curves.CASES[case][1].data(0), curves.fitted(case)[0]
    inputs = [example.input for example in data.test[:32]]
    return data, predictor, inputs, predictor.predict(inputs)


@few_on_jax
def test_the_learning_curve_is_as_recorded(case):
    golden.check_curve(curves.values(case), golden.read(curves.FILE)[case])


@every_case
def test_answers_have_the_tasks_form(case):
    data, predictor, inputs, answers = fitted(case)
    assert len(answers) == len(inputs)
    assert predictor.predict([]) == []
    assert predictor.parameter_count() > 0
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


@cases(CASES, quick=["transformer-pairs", "ol_il-sentences", "srn-sentences"])
def test_one_seed_repeats_exactly_and_two_differ(case):
    _, _, inputs, answers = fitted(case)
    (_, first), (_, other) = curves.fitted(case), curves.fit(case, 1)
    predictor, again = curves.fit(case, 0)
    assert first == again != other
    assert np.isfinite([value for *_, value in first]).all()
    assert predictor.predict(inputs) == answers


@pytest.mark.xla
@pytest.mark.skipif(IS_JAX, reason="JAX compiles with XLA in every test")
@cases(SAMPLE, quick=["transformer-pairs"])
def test_xla_compiles_it_to_the_same_curve_and_answers_and_repeats_exactly(case):
    predictor, curve = curves.fit(case, 0, Context())
    golden.check_curve(curve, golden.read(curves.FILE)[case])
    assert curves.fit(case, 0, Context())[1] == curve
    inputs = [example.input for example in curves.CASES[case][1].data(0).test[:32]]
    answers = predictor.predict(inputs)
    assert predictor.predict(inputs[:11:-1]) == answers[:11:-1]
    with op_by_op():
        same = [a == b for a, b in zip(answers, predictor.predict(inputs), strict=True)]
    assert same.count(False) <= 1  # Rounding may decide a near tie.


def opened(case):
    """The model, and two texts of one length that differ throughout, and have no repeats."""
    data, predictor, *_ = fitted(case)
    a, b, c, d, e, f = data.schema.symbols[:6]
    if data.schema.classes:
        texts = [f"{a} {b} {c} | {a} {b} {c}", f"{d} {e} {f} | {f} {d} {e}"]
    else:
        markers = data.schema.markers or ("", "")
        texts = [f"{markers[0]} {a} {b} {c}", f"{markers[1]} {d} {e} {f}"]
    return as_trained(predictor, data.schema), texts


def answers_of(trained, texts, **options):
    """Without the warning that a tiny outer model misspells."""
    return trained.predict(texts, warn=lambda warning: None, **options)


def seen_under(patch, trained, texts, name):
    """The answers, and what an activation is, while others are patched."""
    seen = []
    answers = answers_of(trained, texts, patch=patch | {name: lambda x: seen.append(x) or x})
    return answers, seen[-1]


def last_site(found):
    return [name for name in found if not name.startswith("outer.decoder")][-1]


@cache
def activations(case):
    trained, texts = opened(case)
    return trained.activations(texts)


@few_on_jax
def test_activations_have_a_row_for_each_text_and_their_own_values_change_nothing(case):
    (trained, texts), found = opened(case), activations(case)
    assert {(type(array), len(array)) for array in found.values()} == {(np.ndarray, 2)}
    assert all(np.isfinite(array).all() for array in found.values())
    assert answers_of(trained, texts, patch=found) == answers_of(trained, texts)


@few_on_jax
def test_the_outputs_depend_on_the_input_and_not_on_its_neighbour(case):
    """A model that has trained so little may give one answer to everything."""
    (trained, texts), found = opened(case), activations(case)
    last = last_site(found)
    pair, alone = found[last], trained.activations(texts[1:], [last])[last]
    if "decoder." in last:  # Later steps run only until every row has stopped.
        pair, alone = pair[..., 0, :], alone[..., 0, :]
    np.testing.assert_allclose(alone[0], pair[1], atol=1e-4)
    if not case.startswith(BLIND_TO_WORDS):
        assert np.abs(pair[0] - pair[1]).max() > 1e-6


@few_on_jax
def test_the_encoders_output_is_all_that_is_passed_on(case):
    (trained, texts), found = opened(case), activations(case)
    sites = [name for name in found if name.endswith("encoder.output")]
    if not sites:
        assert case.startswith(("srn", "wm", "two_level", "jovanovich"))
        return
    patch = {sites[-1]: found[sites[-1]][::-1]}
    if pointers := [name for name in found if name.endswith("pointer.pattern")]:
        answers, pattern = seen_under(patch, trained, texts, pointers[0])
        np.testing.assert_allclose(pattern[:, 0], found[pointers[0]][::-1, 0], atol=1e-4)
        # An inner one blends vectors and names no token, and `lexical` translates.
        if not pointers[0].startswith("inner.") and not case.startswith("lexical"):
            for text, answer in zip(texts, answers, strict=True):
                assert set(answer) <= set(text.split())
        return
    answers, outputs = seen_under(patch, trained, texts, last := last_site(found))
    if case == "symbol_invariant-tokens":  # Each stream keeps its own symbol's name.
        first, second = (text.split()[1:] for text in texts)
        swap = dict(zip(first + second, second + first, strict=True))
        assert [rename(own, swap) for own in answers] == answers_of(trained, texts)[::-1]
        return
    assert answers == answers_of(trained, texts)[::-1]
    if last != "inner.gates.values":
        assert not np.allclose(outputs, found[last], atol=1e-6)
        np.testing.assert_allclose(outputs, found[last][::-1], atol=1e-4)


@few_on_jax
def test_an_export_loads_with_the_same_weights_and_outputs(case, tmp_path, monkeypatch):
    trained, texts = opened(case)
    if case.startswith("jovanovich"):
        with pytest.raises(InputError, match="holds no Keras model"):
            trained.export(tmp_path)
        return
    loaded, load = {}, keras.saving.load_model
    monkeypatch.setattr(keras.saving, "load_model", lambda f: loaded.setdefault(f.stem, load(f)))
    copy = as_trained(reloaded(case, tmp_path / "saved"), trained.schema)
    files, models = copy.export(tmp_path), copy.keras_models()
    assert [file.name for file in files] == [*(f"{n}.keras" for n in models), "vocabulary.json"]
    for name, model in models.items():
        holder = getattr(copy.predictor, name, copy.predictor)
        assert holder.network.model is model
        loaded[name].seed_generator, holder.network.model = None, loaded[name]
    last = last_site(found := activations(case))
    np.testing.assert_allclose(copy.activations(texts, [last])[last], found[last], atol=1e-6)


def reloaded(case, folder):
    data, predictor, *_ = fitted(case)
    folder.mkdir()
    predictor.save(folder)
    return curves.CASES[case][0].load(folder, data.schema)


LOAD = """
import json, sys
from pathlib import Path
from nested_models import InputError
from nested_models.models import MODELS, Context, Inner, Model, Outer
from nested_models.settings import rebuild
from nested_models.tasks import Input, Schema
from nested_models.training.devices import backend_name
from tests.models.networks import as_trained

if backend_name() == "tensorflow":  # Tracing each model again would take longer than running it.
    import tensorflow as tf
    tf.config.run_functions_eagerly(True)

for saved in map(json.loads, sys.stdin):
    schema = Schema(**{key: rebuild(value) for key, value in saved["schema"].items()})
    predictor = rebuild(saved["model"]).load(Path(saved["folder"]), schema)
    answers = predictor.predict([Input(*parts) for parts in rebuild(saved["inputs"])])
    found = as_trained(predictor, schema).activations(saved["texts"], [saved["site"]])
    print(json.dumps([answers, found[saved["site"]].tolist()]), flush=True)
"""


@pytest.fixture(scope="session")
def other_process():
    """A process that has trained nothing. It answers each line of input with a line of output."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(
        [sys.executable, "-c", LOAD], cwd=Path(__file__).parents[2], **pipes
    ) as process:
        yield process


@pytest.mark.slow
@few_on_jax
def test_it_loads_and_answers_alike_in_another_process(case, other_process, tmp_path):
    data, predictor, inputs, answers = fitted(case)
    predictor.save(tmp_path)
    saved = {
        "model": describe(curves.CASES[case][0]),
        "folder": str(tmp_path),
        "schema": asdict(data.schema),
        "inputs": inputs,
        "texts": opened(case)[1],
        "site": (last := last_site(activations(case))),
    }
    print(json.dumps(saved), file=other_process.stdin, flush=True)
    answers_there, outputs_there = json.loads(other_process.stdout.readline())
    assert json.dumps(answers_there) == json.dumps(answers)
    np.testing.assert_allclose(outputs_there, activations(case)[last], atol=1e-6)
