from dataclasses import replace

import keras
import numpy as np
import pytest
from keras import ops

from nested_models import InputError
from nested_models.models import LSTM, TRANSFORMER, KerasEncoder, tokens
from nested_models.models.baselines.pointer import PointerDecoder
from nested_models.networks.transformer import Memory
from nested_models.tasks import (
    COPY_DETECTION,
    COPY_REVERSE,
    MATCH_TO_SAMPLE,
    NF,
    REPETITION_DETECTION,
    SG,
    Data,
    Example,
    Input,
)
from nested_models.training.context import Context
from nested_models.vocabulary import Sizes
from tests.models.networks import built
from tests.pins.curves import FEW

SIZES = Sizes(vocabulary=9, length=6, steps=4, classes=2, markers=0)
SOURCE = np.array([[1, 4, 5, 2, 0, 0], [1, 8, 2, 0, 0, 0], [0] * 6], np.int32)


def recurrent(vocabulary_size, length):
    """Its layers are built only when it is first called."""
    embedding = keras.layers.Embedding(vocabulary_size, 12)
    return keras.Sequential([embedding, keras.layers.GRU(20, return_sequences=True)])


def averaging(vocabulary_size, length):
    """One vector for a whole input, which for a row of padding is 0/0."""
    ids = keras.Input((length,), dtype="int32")
    vectors = keras.layers.Embedding(vocabulary_size, 12, mask_zero=True)(ids)
    return keras.Model(ids, keras.layers.GlobalAveragePooling1D()(vectors))


TINY = {
    "transformer": TRANSFORMER.replace(width=32, layers=1, feed_forward=64),
    "lstm": LSTM.replace(width=32),
    "recurrent": KerasEncoder(build=recurrent, width=32, layers=1),
    "averaging": KerasEncoder(build=averaging, width=32, layers=1),
}


@pytest.mark.parametrize("name", TINY)
def test_padding_changes_nothing(name):
    network = built(TINY[name], SIZES)
    whole, cut = (np.array(network({"source": ids})) for ids in (SOURCE, SOURCE[:, :4]))
    assert np.isfinite(whole).all()
    assert not np.allclose(whole[0], whole[1], atol=1e-4)
    np.testing.assert_allclose(whole[:2], cut[:2], atol=1e-5)


@pytest.mark.parametrize("name", ["transformer", "lstm", "averaging", "recurrent"])
def test_decoding_step_by_step_equals_teacher_forcing(name):
    network = built(TINY[name], SIZES._replace(classes=0, targets_in_input=True))
    assert isinstance(network.decoder, PointerDecoder) == (name == "recurrent")
    prefix = np.array([[1, 5, 4, 7], [1, 8, 8, 2]], np.int32)
    memory = network.encode({"source": SOURCE[:2]})
    forced = np.array(network.decoder(prefix, memory))
    fixed, state = network.decoder.begin(memory, prefix * 0)
    for step in range(4):
        output, state = network.decoder.step(prefix[:, step], ops.array(step), fixed, state)
        np.testing.assert_allclose(output, forced[:, step], atol=1e-4)


@pytest.mark.parametrize("is_fixed", [False, True], ids=["with locations", "without"])
def test_the_pointer_is_the_same_in_pytorch(is_fixed):
    torch = pytest.importorskip("torch")
    from nested_models.adapters.pytorch.pointer import Pointer

    sizes = SIZES._replace(classes=0, targets_in_input=True, fixed_positions=is_fixed)
    ours, theirs = built(TINY["recurrent"].replace(width=8), sizes).decoder, Pointer(sizes, 8)
    for name, layer in theirs.named_children():
        getattr(ours, name).set_weights([w.detach().numpy().T for w in layer.parameters()])
    vectors = np.random.default_rng(0).normal(size=(2, 6, 8)).astype("float32")
    source = np.array([[1, 4, 5, 4, 6, 2], [1, 8, 7, 2, 0, 0]], np.int32)
    prefix = np.array([[1, 4, 5, 4], [1, 7, 0, 0]], np.int32)
    expected = theirs(torch.tensor(prefix), torch.tensor(vectors), torch.tensor(source).long())
    found = ours(prefix, Memory(*map(ops.array, (vectors, source != 0, source))))
    np.testing.assert_allclose(found, expected.detach(), atol=1e-4)


@pytest.mark.parametrize(
    ("pairs", "is_fixed"),
    [
        (["a b > a b", "c c > c c", "d e f > d e f"], True),
        (["a b c > c", "d d e > e", "f g > g"], True),
        (["a a b > a", "c d d > d"], True),
        (["a a b > a", "c d d > d", "e f e > e"], False),
        (["a b > a", "c d > c d"], False),
        (["a b > z"], False),
    ],
    ids=["copy", "last", "second", "repeated", "lengths differ", "not in the input"],
)
def test_a_schema_says_whether_positions_alone_give_the_answer(pairs, is_fixed):
    halves = [[tuple(half.split()) for half in pair.split(">")] for pair in pairs]
    examples = [Example(Input(given), target) for given, target in halves]
    assert Data.of(examples, examples).schema.fixed_positions == is_fixed


def embedded(*layers):
    return lambda size, length: keras.Sequential([keras.layers.Embedding(size, 5), *layers])


def two_outputs(size, length):
    ids = keras.Input((length,), dtype="int32")
    return keras.Model(ids, [keras.layers.Embedding(size, 5)(ids) for _ in range(2)])


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda size, length: None, "must return a Keras model or layer, not a NoneType"),
        (embedded(keras.layers.Conv1D(7, 3)), r"\[batch, 6, width\] .* shape \[3, 4, 7\]"),
        (embedded(keras.layers.Reshape((6, 5, 1))), r"shape \[3, 6, 5, 1\]"),
        (lambda size, length: keras.layers.Identity(), "values of type int32"),
        (
            lambda size, length: two_outputs(size, 99),
            r"cannot read token ids of shape \[batch, 6\]",
        ),
        (two_outputs, "gives a list"),
    ],
)
def test_a_wrong_encoder_is_refused_in_one_line(build, message):
    with pytest.raises(InputError, match=message) as error:
        built(KerasEncoder(build=build), SIZES)
    assert str(error.value).isprintable()


def fixed_input(*layers):
    def build(size, length):
        start = keras.Input((length,), dtype="int32"), keras.layers.Embedding(size, 5)
        return keras.Sequential([*start, *(make() for make in layers)])

    return build


@pytest.mark.parametrize(
    ("layers", "length"),
    [
        ([], 6),
        ([lambda: keras.layers.Conv1D(5, 3, padding="same", kernel_initializer="zeros")], 14),
        ([keras.layers.GlobalAveragePooling1D], 22),
        ([keras.layers.Flatten, lambda: keras.layers.Dense(5)], 22),
        ([keras.layers.BatchNormalization], 22),
    ],
    ids=["each token alone", "neighbours", "a mean over padding", "one length", "batch statistics"],
)
def test_training_gets_less_padding_only_if_that_changes_no_output(layers, length, monkeypatch):
    data, lengths = REPETITION_DETECTION.replace(FEW).data(0).for_training(), []
    data = replace(data, schema=replace(data.schema.widened(20), training_length=4))
    monkeypatch.setattr(tokens, "train", lambda own, *_: lengths.append(own.model.encoder.length))
    predictor = KerasEncoder(build=fixed_input(*layers)).fit(data, 0, Context())
    assert [*lengths, predictor.network.model.encoder.length] == [length, 22]


def test_heads_must_divide_the_width():
    with pytest.raises(InputError, match="width=64 is not a multiple of heads=5"):
        TRANSFORMER.replace(heads=5)


@pytest.mark.slow
@pytest.mark.parametrize(("model", "images"), [(LSTM, None), (TRANSFORMER, "glyphs")])
@pytest.mark.xla
def test_with_no_symbol_withheld_it_solves_new_problems_of_matching(model, images):
    task = MATCH_TO_SAMPLE.replace(symbols=20, withheld=0, test_size=200, images=images)
    data, model = task.data(1_000), model.replace(epochs=6, epoch_size=8_000, stop_loss=0.05)
    predictor = model.fit(data.for_training(), 1_000, Context())
    answers = predictor.predict([example.input for example in data.test])
    assert task.score(data.test, answers)["accuracy"] > 0.95


def test_only_long_sequences_are_put_in_buckets():
    assert [TRANSFORMER.recipe(SIZES._replace(steps=n)).buckets for n in (4, 20, 500)] == [1, 2, 3]


def test_caveats_name_unseen_words_and_unmet_examples():
    assert TRANSFORMER.caveats(SG.data(0).for_training()) == []
    unseen, unmet = LSTM.replace(epochs=3, epoch_size=50).caveats(NF.data(0).for_training())
    assert "output layer never trained" in unseen
    assert "150 of 200 examples" in unmet


def example(source, target, pair=None):
    return Example(Input(tuple(source), pair and tuple(pair)), tuple(target))


@pytest.mark.parametrize(
    ("train", "evaluation", "test", "withheld"),
    [
        (example("ab", "XY"), [], example("ac", "XY"), 0),
        (example("a", "a", pair="b"), [], example("a", "a", pair="b"), 0),
        (example("ab", "XY"), [example("ac", "XZ")], example("ab", "XY"), 1),
        (example("ab", "ba"), [], example("cd", "dc"), 2),
    ],
    ids=["new only in inputs", "trained in the pair", "new in a target", "copied"],
)
def test_the_output_layer_has_a_caveat_only_for_new_answers(train, evaluation, test, withheld):
    caveats = TRANSFORMER.caveats(Data.of([train], [test], evaluation).for_training())
    wanted = [f"{withheld} withheld words"] if withheld else []
    assert [caveat.partition("never trained on ")[2] for caveat in caveats] == wanted


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "task"),
    [
        ("transformer", COPY_DETECTION),
        ("lstm", COPY_REVERSE),
        pytest.param("recurrent", COPY_REVERSE, marks=pytest.mark.xla),
    ],
)
def test_it_learns_a_small_task_and_is_the_same_once_reloaded(name, task, tmp_path):
    small = {"v1": "abc", "v2": "def", "max_length": 3, "mix": 0.5, "eval_size": 0}
    data = task.replace(small, train_size=1_000, test_size=100).data(1_000)
    model = TINY[name].replace(epochs=4, epoch_size=8_000, learning_rate=0.01)
    predictor = model.fit(data.for_training(), 1_000, Context())
    inputs = [example.input for example in data.test]
    answers = predictor.predict(inputs)
    assert task.score(data.test, answers)["accuracy"] >= 0.9
    predictor.save(tmp_path)
    assert model.load(tmp_path, data.schema).predict(inputs) == answers
