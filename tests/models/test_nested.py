import os
from dataclasses import replace
from itertools import product
from string import ascii_lowercase
from unittest.mock import patch

import numpy as np
import pytest

from nested_models import InputError
from nested_models.auditing.trials import choose
from nested_models.errors import TrainingError
from nested_models.models import (
    OL_IL,
    OL_IND,
    OL_IT,
    OT_IL,
    OT_IT,
    InnerLSTM,
    InnerTransformer,
    OuterLSTM,
    OuterTransformer,
)
from nested_models.models.nested.anonymous import Anonymiser
from nested_models.models.nested.frozen_outer import FrozenOuter
from nested_models.models.nested.inner import InnerSizes, WordVectors
from nested_models.models.nested.outer import corpora_for
from nested_models.models.nested.predictor import TrainedNeuralInner
from nested_models.tasks import COPY_DETECTION, COPY_REVERSE, NF, SG, Data, Example, Input
from nested_models.tasks.corpora import corpus
from nested_models.training.batches import padded, teacher_forced
from nested_models.training.context import Context
from nested_models.training.loop import train
from tests.models.networks import compiled
from tests.startup import sitecustomize

SMALL = OL_IL.replace(units=96, epochs=1_000, learning_rate=0.01, decay="cosine")
FEW = {"train_size": 300, "eval_size": 0, "test_size": 20}


def test_the_quick_test_of_many_words_finds_what_greedy_decoding_misspells():
    settings = OuterTransformer(width=16, heads=1, epoch_size=1_500, learning_rate=0.01)
    outer = FrozenOuter(settings, "abc", 4, 0)
    words = ["".join(w) for length in (2, 3, 4) for w in product("abc", repeat=length)]
    train(outer.network, outer.examples(words), settings, 0, Context(), "outer")
    assert 0 < len(misspelled := outer.misspelled(words)) < len(words)
    assert outer._suspects(words) == misspelled


def decoupled(network, memory, prefix):
    """The decoder alone, a step at a time, fed the true prefix."""
    fixed, state = network.run("decoder.begin", memory, np.zeros_like(prefix))
    outputs = []
    for position in range(prefix.shape[1]):
        place = np.array(position, "int32")
        output, state = network.run("decoder.step", prefix[:, position], place, fixed, state)
        outputs.append(np.array(output))
    return np.stack(outputs, axis=1)


@pytest.mark.parametrize(
    "outer",
    [OuterLSTM(units=8), OuterLSTM(units=8, embedding=4), OuterTransformer(width=24)],
    ids=["lstm", "embedded", "transformer"],
)
def test_a_decoupled_outer_model_equals_the_coupled_one(outer, uncompiled):
    network, words = compiled(outer, (9, 4)), [[4, 5, 6, 7], [8, 4]]
    batch = {"source": padded(words, 4), **teacher_forced(words, 4)}
    vectors = network.run("encoder", batch["source"])
    assert vectors.shape[1] == np.prod(outer.vector_shape(4))
    stepwise = decoupled(network, vectors, batch["prefix"])
    np.testing.assert_allclose(stepwise, network.run("call", batch), atol=1e-5)


@pytest.mark.parametrize(
    ("inner", "shape"),
    [
        (InnerLSTM(units=8), (1, 24)),
        (InnerTransformer(width=24), (1, 24)),
        (InnerTransformer(width=8), (3, 8)),
    ],
    ids=["lstm", "transformer", "projected"],
)
def test_a_decoupled_inner_model_equals_the_coupled_one(inner, shape, uncompiled):
    data, rng = SG.data(0), np.random.default_rng(0)
    vectors = WordVectors(lambda words: rng.normal(size=(len(words), 24)), shape)
    trained = TrainedNeuralInner(inner.resolved(is_papers_task=True), data.schema, vectors, 0)
    network, batch = trained.network, next(trained.examples(data.train).in_order(5))
    table, source = batch["vectors"], batch["source"]
    memory = network.run("encoder", table[source, :-2], source != 0)
    stepwise = decoupled(network, memory, table[batch["prefix"]])
    np.testing.assert_allclose(stepwise, network.run("call", batch), atol=1e-4)


@pytest.fixture(scope="module")
def trained(context):
    """Its thousands of steps are quicker compiled."""
    data = NF.data(1_000)
    with patch.dict(os.environ, {sitecustomize.VARIABLE: "1"}):
        return data, SMALL.fit(data.for_training(), 1_000, context)


def scores(data, predictor, split):
    examples = data.splits[split]
    return NF.score(examples, predictor.predict([example.input for example in examples]))


@pytest.mark.slow
def test_the_outer_model_spells_every_pretest_word(trained):
    outer, words = trained[1].outer, corpus("pretest")
    assert outer.decode(outer.encode(words)) == list(words)


@pytest.mark.slow
def test_an_inner_lstm_learns_its_sentences_but_no_novel_filler(trained):
    assert scores(*trained, "train")["word_accuracy"] > 0.9
    assert scores(*trained, "test")["withheld_word_accuracy"] < 0.1


@pytest.mark.slow
def test_what_is_decoded_is_the_inner_models_prediction(context):
    """The published OT/IT script decodes the true vectors, so it passes untrained."""
    data = NF.data(0)
    untrained = SMALL.replace(epochs=0).fit(data.for_training(), 0, context)
    assert scores(data, untrained, "train")["word_accuracy"] == 0


@pytest.mark.slow
def test_inner_training_leaves_the_outer_weights_unchanged(trained, context):
    untrained = SMALL.replace(epochs=0).fit(trained[0].for_training(), 0, context)
    pairs = zip(
        *(p.outer.network.model.get_weights() for p in (trained[1], untrained)), strict=True
    )
    assert all(np.array_equal(*pair) for pair in pairs)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (("naïve",), "'ï' is outside the alphabet"),
        (("banana",), "at most 5 letters"),
        (("a", "b", "c", "d"), "1 to 3 tokens"),
    ],
)
@pytest.mark.slow
def test_what_it_cannot_read_is_refused(trained, words, message):
    with pytest.raises(InputError, match=message):
        trained[1].predict([Input(words)])


@pytest.mark.slow
def test_a_word_that_the_outer_model_cannot_spell_is_pointed_out(trained):
    assert trained[1].doubts([trained[0].test[0].input]) == []
    assert "misspells tom, " in trained[1].doubts([Input(("tom", corpus("pretest")[0]))])[0]


@pytest.mark.slow
def test_an_outer_model_that_misses_its_bar_stops_the_trial():
    weak = OL_IND.replace({"outer.units": 4, "outer.epochs": 1, "outer.rounds": 1})
    with pytest.raises(TrainingError, match=r"misspells [\d,]+ of 10,000 .*outer.min_accuracy"):
        weak.fit(NF.data(0).for_training(), 0, Context())


@pytest.mark.slow
def test_words_and_sentences_of_mixed_length(tmp_path):
    (tmp_path / "words.txt").write_text("é\nèa\naéè\nè\naa\n", encoding="utf-8")
    (tmp_path / "train.txt").write_text("é èa\naéè\nè aa é\nèa é\n", encoding="utf-8")
    files = {"filler_words": "words.txt", "train": "train.txt", "test": "train.txt"}
    data = SG.replace({key: tmp_path / name for key, name in files.items()}, fillers=5).data(0)
    model = SMALL.replace({"outer.units": 24, "outer.epochs": 3}, epochs=400, as_in_paper=True)
    predictor = model.fit(data.for_training(), 1_000, Context())
    assert predictor.predict([e.input for e in data.train]) == [e.target for e in data.train]


def test_pretraining_never_holds_a_filler(tmp_path):
    (tmp_path / "words.txt").write_text("\n".join(corpus("pretrain")[:50]))
    for task in (NF, NF.replace(filler_words=tmp_path / "words.txt")):
        schema = task.data(0).schema
        pretrain, pretest = corpora_for(OuterLSTM(), schema)
        assert set(schema.symbols) <= set(pretest) - set(pretrain)
        assert set("".join(pretrain)) == set(ascii_lowercase)


def test_pretraining_words_must_hold_the_fillers_letters(tmp_path):
    (tmp_path / "words.txt").write_text("abc\ncab\n")
    with pytest.raises(InputError, match=r"words.txt: no word holds the letter 'd'"):
        OL_IL.replace({"outer.pretrain_words": tmp_path / "words.txt"}).check(NF.data(0).schema)


def test_combinations_that_make_no_sense_are_refused():
    with pytest.raises(InputError, match="cannot name a class"):
        OL_IL.check(COPY_DETECTION.replace(FEW).data(0).schema)
    with pytest.raises(InputError, match="this task has none"):
        OL_IND.check(COPY_REVERSE.replace(FEW).data(0).schema)
    with pytest.raises(InputError, match="4 roles need as many stripes"):
        OL_IND.check(NF.replace(roles=4).data(0).schema)


def test_the_flags_weight_scales_their_part_of_the_loss_alone():
    """With outputs of zero, each flag costs ln 2, and a word of ones has a squared error of 1."""
    network = InnerLSTM(units=2, flag_weight=0.1).network(InnerSizes(1, 3, 1, 1))
    batch = {"vectors": np.float32([[1, 1, 1, 0, 0]]), "target": np.zeros((1, 1), "int32")}
    loss = network.losses_of(np.zeros((1, 1, 5), "float32"), batch)
    np.testing.assert_allclose(loss, 1 + 0.1 * np.log(2), rtol=1e-5)


def steps_and_batch(model, data):
    recipe = model.inner.recipe(data)
    examples = recipe.epochs * (recipe.epoch_size or len(data.train))
    return examples // recipe.batch_size, recipe.batch_size


def test_only_a_run_on_a_role_filler_task_has_the_papers_schedule():
    sentences = SG.data(0).for_training()
    tokens = COPY_REVERSE.replace(FEW).data(0).for_training()
    table_1 = {OL_IL: (3_200, 100), OL_IT: (3_200, 100), OT_IL: (320, 25), OT_IT: (1_000, 50)}
    for model, published in table_1.items():
        assert steps_and_batch(model, sentences) == published
        assert steps_and_batch(model.replace(as_in_paper=True), tokens) == published
        steps = 4_000 if model in (OL_IT, OT_IT) else 2_000
        assert steps_and_batch(model, tokens) == (steps, 32)
        assert steps_and_batch(model, replace(sentences, until_fitted=True)) == (steps, 32)
        assert steps_and_batch(model.replace(batch_size=64), tokens) == (steps // 2, 64)
        assert model.caveats(sentences) == []
        assert "model.as_in_paper" in model.caveats(tokens)[0]


def random_vectors(schema, stretch=1, shift=0):
    rng = np.random.default_rng(0)
    table = {token: rng.normal(size=6).astype("float32") for token in schema.tokens}
    return WordVectors(lambda words: stretch * np.stack([table[w] for w in words]) + shift, (1, 6))


def test_in_an_audit_it_learns_alike_whatever_the_scale_and_offset_of_the_word_vectors(tmp_path):
    data = COPY_REVERSE.replace(FEW, max_length=3, eval_size=16).data(0).for_training()
    inner, inputs = InnerLSTM(units=4, epochs=2), [example.input for example in data.eval]
    curves, answers = [], []
    for stretch, shift in ((1, 0), (0.01, 0.5)):
        vectors, context = random_vectors(data.schema, stretch, shift), Context()
        inner.fit(replace(data, until_fitted=True), vectors, 0, context).save(tmp_path)
        recalled = inner.load(tmp_path, data.schema, vectors).recall(inputs)
        answers.append((np.concatenate(recalled) - shift) / stretch)
        curves.append([value for *_, metric, value in context.history if metric == "eval_loss"])
    assert len(curves[0]) > 0 < len(answers[0])
    np.testing.assert_allclose(*curves, rtol=1e-3)
    np.testing.assert_allclose(*answers, atol=1e-3)


def test_an_anonymous_inner_part_gets_each_word_as_its_first_place():
    examples = [Example(Input(("Flip", "b", "a", "b")), ("a", "b"))]
    data = Data.of(examples, examples, markers=("Flip",)).for_training()
    [(given, target, *_)] = Anonymiser(data.schema, random_vectors(data.schema)).data(data).train
    assert (given.tokens, target) == (("Flip", "word 2", "word 3", "word 2"), ("word 3", "word 2"))


@pytest.mark.parametrize("name", ["recall", "rebinding", "copy_reverse"])
def test_an_audits_batches_fit_the_inner_network_however_short_the_answers(name, uncompiled):
    data = choose([name], 100, {"task.train_size": 20})[0].data(0)
    vectors = WordVectors(lambda words: np.ones((len(words), 8)), (1, 8))
    inner = InnerTransformer(width=8, layers=1).resolved(is_papers_task=False)
    trained = TrainedNeuralInner(inner, data.schema, vectors, 0)
    batch = next(trained.examples(data.train).in_order(4))
    longest = max(len(example.target) for example in data.train)
    assert trained.network.run("call", batch).shape[1] in (longest + 1, longest + 2)
