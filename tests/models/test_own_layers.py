"""A user's layers, in a `KerasEncoder` and as parts of a nested model."""

import random
import subprocess
import sys
from functools import partial

import keras
import numpy as np
import pytest
from keras import ops

from nested_models import InputError
from nested_models.layers import Decoder, Dense, dense
from nested_models.models import (
    OL_IL,
    TRANSFORMER,
    Context,
    KerasEncoder,
    Nested,
    NeuralInner,
    Outer,
)
from nested_models.settings.sources import import_file
from nested_models.tasks import REPETITION_DETECTION, SG
from tests.pins.curves import tiny

IS_JAX = keras.backend.backend() == "jax"
TASK = REPETITION_DETECTION.replace(
    min_length=6, max_length=6, train_size=66, eval_size=10, test_size=20
)
SMALL = {"epochs": 1, "epoch_size": 32, "batch_size": 32}


class Apply(keras.Layer):
    """`function(self, vectors, training)`"""

    def __init__(self, function):
        super().__init__()
        self.function = function

    def compute_output_shape(self, shape):
        return shape

    def call(self, vectors, training=False):
        return self.function(self, vectors, training)


class Reader(keras.Model):
    def __init__(self, layer, first):
        super().__init__()
        self.first, self.layer = first, layer
        layer(ops.ones((2, 3, 4)))

    def call(self, given, present=None, training=False):
        return ops.mean(self.layer(self.first(dense(given)), training=training), axis=1)


class Writer(Decoder):
    def __init__(self, outputs):
        super().__init__()
        self.head = Dense(4, outputs)

    def call(self, prefix, memory, training=False):
        return ops.repeat(self.head(memory)[:, None], dense(prefix).shape[1], axis=1)


def as_encoder(layer):
    def build(size, length):
        return keras.Sequential([keras.layers.Embedding(size, 4), layer()])

    return KerasEncoder(build=build, width=4, **SMALL), TASK


LAYERS = {}
"""What the parts below put in their encoder, by a name that can be a setting."""


class OwnInner(NeuralInner):
    layer: str

    def build(self, sizes):
        return Reader(LAYERS[self.layer](), Dense(sizes.vector, 4)), Writer(sizes.vector + 2)


class OwnOuter(Outer):
    layer: str

    def vector_shape(self, longest):
        return 1, 4

    def build(self, letters, longest):
        embedding = keras.layers.Embedding(letters, 4)
        embedding.build()
        return Reader(LAYERS[self.layer](), embedding), Writer(letters)


def named(layer):
    LAYERS[name := str(len(LAYERS))] = layer
    return name


def as_inner(layer):
    return Nested(outer=tiny(OL_IL).outer, inner=OwnInner(layer=named(layer), **SMALL)), SG


def as_outer(layer):
    outer = OwnOuter(layer=named(layer), min_accuracy=0, **SMALL)
    return Nested(outer=outer, inner=tiny(OL_IL).inner.replace(epochs=0)), SG


every_part = pytest.mark.parametrize(
    "part", [as_encoder, *(pytest.param(p, marks=pytest.mark.slow) for p in (as_inner, as_outer))]
)
shared_context = Context()


def fit(model, task, seed=0, context=shared_context):
    """The predictor, and the losses of training."""
    context.history = []
    predictor = model.fit(task.data(seed).for_training(), seed, context)
    return predictor, [value for _, _, metric, value in context.history if metric == "loss"]


@every_part
def test_a_layer_that_is_built_once_is_refused(part):
    once = keras.layers.Dense(4)
    with pytest.raises(InputError, match=r"build returns the same .*kernel at every call"):
        fit(*part(lambda: once))


OWN_RNG, OWN_GENERATOR = np.random.default_rng(0), keras.random.SeedGenerator(0)
NOISES = {
    "numpy.random": lambda: np.random.normal(),
    "from random": random.random,
    "generator of your own": OWN_RNG.normal,
    "no part of the network": lambda: keras.random.normal((), seed=OWN_GENERATOR),
}
if not IS_JAX:
    NOISES["tf.random"] = lambda: sys.modules["tensorflow"].random.normal(())


def noisy(draw):
    return partial(Apply, lambda _, vectors, training: vectors + draw() if training else vectors)


@every_part
@pytest.mark.parametrize("source", NOISES)
def test_noise_that_no_seed_decides_is_refused(part, source):
    with pytest.raises(InputError, match=source):
        fit(*part(noisy(NOISES[source])))


@every_part
def test_noise_from_keras_global_generator_follows_the_seed(part):
    model, task = part(noisy(lambda: keras.random.normal((4,))))
    if IS_JAX:
        with pytest.raises(InputError, match="you should only use seeded random ops"):
            fit(model, task)
        return
    first, again = (fit(model, task, 2, Context())[1] for _ in range(2))
    assert first == again


def test_a_short_last_batch_has_no_filler_in_its_statistics():
    norms = []

    def normed(size, length):
        is_start = keras.initializers.Constant(np.eye(size)[:, 1:3])
        norms.append(keras.layers.BatchNormalization(momentum=0.0))
        embedding = keras.layers.Embedding(size, 2, is_start, mask_zero=True, trainable=False)
        return keras.Sequential([embedding, norms[-1]])

    fit(KerasEncoder(build=normed, **SMALL | {"epoch_size": None}), TASK)
    # One token in the eight of each input is the start.
    assert float(norms[0].moving_mean[0]) == pytest.approx(1 / 8)


@every_part
def test_every_row_that_a_layer_meets_is_an_example(part):
    rows = set()
    model, task = part(partial(Apply, lambda _, x, training: rows.add(x.shape[0]) or x))
    key = "outer.epoch_size" if part is as_outer else "epoch_size"
    predictor, _ = fit(model.replace({key: 37}), task)
    assert {32, 5} <= rows
    assert part is not as_encoder or 10 in rows  # The evaluation set.
    given = task.data(0).test[0].input
    rows.clear()
    predictor.predict([given])
    assert rows == {len(set(given.tokens)) if part is as_outer else 1}


class Penalised(keras.Layer):
    """Adds 100, 20 and 3 to the loss, each in one of Keras's three ways."""

    def __init__(self, scale):
        super().__init__(activity_regularizer=lambda x: scale * 20.0 * ops.sum(x[:, 0, 0] * 0 + 1))
        self.scale = scale
        self.weight = self.add_weight((), "ones", regularizer=keras.regularizers.L2(scale * 100.0))

    def call(self, vectors):
        self.add_loss(ops.convert_to_tensor(self.scale * 3.0))
        return vectors


@every_part
def test_added_losses_count_and_are_descended(part):
    made = []

    def losses(scale):
        model, task = part(lambda: made.append(Penalised(scale)) or made[-1])
        return np.array(fit(model, task)[1])

    assert (losses(1) - losses(0))[-1 if part is as_inner else 0] == pytest.approx(123, abs=1e-3)
    assert float(made[0].weight) < 1


class Codes(keras.Layer):
    def __init__(self):
        super().__init__()
        self.table = np.random.normal(size=(4, 4)).astype("float32")

    def call(self, vectors, training=False):
        USED.add(self.table.tobytes())
        return ops.matmul(vectors, self.table)


USED = set()


@every_part
def test_random_constants_are_the_same_in_training_scoring_and_loading(part, tmp_path):
    USED.clear()
    model, task = part(Codes)
    data = task.data(1)
    predictor, _ = fit(model, task, seed=1)
    inputs = [example.input for example in data.test[:16]]
    predictor.save(tmp_path)
    assert model.load(tmp_path, data.schema).predict(inputs) == predictor.predict(inputs)
    assert len(USED) == 1


@every_part
def test_an_error_in_a_layer_is_one_line_with_its_cause(part):
    def fail(layer, vectors, training):
        if training:
            raise ValueError("A heading.\n\nMore.\n\nThe cause")
        return vectors

    with pytest.raises(InputError, match=r"ValueError in Apply.call\(\): .* The cause$") as error:
        fit(*part(partial(Apply, fail)))
    assert str(error.value).isprintable()


def test_an_error_while_shapes_are_inferred_keeps_its_cause():
    class Broken(keras.Layer):
        def call(self, vectors):
            raise ValueError("The cause")

    with pytest.raises(InputError, match="The cause"):
        fit(*as_encoder(Broken))


MIXED = """
import keras
from nested_models.layers import Dense
from nested_models.models import KerasEncoder, NeuralInner, Outer
from tests.models.test_own_layers import Reader, Writer

{setting}
made = []

def layer():
    made.append(keras.layers.Dense(4))
    return made[-1]

def build(size, length):
    return keras.Sequential([keras.layers.Embedding(size, 4), layer()])

class Inner(NeuralInner):
    def build(self, sizes):
        return Reader(layer(), Dense(sizes.vector, 4)), Writer(sizes.vector + 2)

class Letters(Outer):
    def vector_shape(self, longest):
        return 1, 4

    def build(self, letters, longest):
        embedding = keras.layers.Embedding(letters, 4)
        embedding.build()
        return Reader(layer(), embedding), Writer(letters)
"""


@pytest.fixture
def users_file(tmp_path):
    def load(name, policy=None):
        setting = f"keras.mixed_precision.set_global_policy({policy!r})" if policy else ""
        (tmp_path / f"{name}.py").write_text(MIXED.format(setting=setting))
        return import_file(tmp_path / f"{name}.py")

    yield load
    keras.mixed_precision.set_global_policy("float32")


def test_mixed_precision_holds_for_the_file_that_sets_it_and_no_other(users_file):
    builtin = tiny(TRANSFORMER, width=6, epochs=0)
    mixed, plain = users_file("mixed", "mixed_float16"), users_file("plain")
    users_file("later", "mixed_bfloat16")
    (_, low), (_, full) = (fit(KerasEncoder(build=f.build, **SMALL), TASK) for f in (mixed, plain))
    assert {layer.compute_dtype for layer in mixed.made} == {"float16"}
    assert {layer.compute_dtype for layer in plain.made} == {"float32"}
    assert low == pytest.approx(full, rel=1e-3)
    layers = fit(builtin, TASK)[0].network.model._flatten_layers()
    assert {layer.compute_dtype for layer in layers} == {"float32"}
    assert keras.mixed_precision.global_policy().name == "mixed_bfloat16"


@pytest.mark.slow
@pytest.mark.parametrize("policy", ["mixed_float16", "mixed_bfloat16"])
def test_parts_of_a_nested_model_train_and_answer_in_mixed_precision(users_file, policy):
    file = users_file("mixed", policy)
    model = Nested(outer=file.Letters(min_accuracy=0, **SMALL), inner=file.Inner(**SMALL))
    predictor, losses = fit(model, SG)
    assert np.isfinite(losses).all()
    assert len(predictor.predict([example.input for example in SG.data(0).test[:2]])) == 2
    assert {layer.dtype_policy.name for layer in file.made} == {policy}


def test_loading_leaves_the_callers_random_generators_alone(tmp_path):
    model, data = tiny(TRANSFORMER, epochs=0), TASK.data(0)
    fit(model, TASK)[0].save(tmp_path)

    def draws(between):
        keras.utils.set_random_seed(5)
        keras.random.normal(())
        between()
        sources = [draw for name, draw in NOISES.items() if "random" in name]
        return [float(draw()) for draw in (*sources, lambda: keras.random.normal(()))]

    assert draws(lambda: model.load(tmp_path, data.schema)) == draws(lambda: None)


SAVE_TOO_MUCH = """
import errno, resource, sys
from pathlib import Path
from nested_models import models, tasks

predictor = models.TRANSFORMER.replace(epochs=0).fit(
    tasks.SG.data(0).for_training(), 0, models.Context()
)
resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))
try:
    predictor.save(Path(sys.argv[1]))
except OSError as error:
    print(errno.errorcode[error.errno])
"""


@pytest.mark.slow
def test_weights_that_do_not_fit_on_the_disk_raise_an_os_error(tmp_path):
    pytest.importorskip("resource")
    command = [sys.executable, "-c", SAVE_TOO_MUCH, tmp_path]
    assert subprocess.check_output(command, text=True) == "EFBIG\n"
