import numpy as np
import pytest

from nested_models import InputError
from nested_models.models import BERT, ROBERTA
from nested_models.models.bert import stages
from nested_models.models.bert.masking import masked
from nested_models.models.bert.networks import (
    Backbone,
    BertClassifier,
    BertEncoderDecoder,
    LanguageModel,
    Plan,
)
from nested_models.models.tokens import TokenLayout
from nested_models.tasks import COPY_DETECTION, NF, TASKS, Input
from nested_models.training.batches import MASK, START, STOP, padded, teacher_forced
from nested_models.training.context import Context

TASK = COPY_DETECTION.replace(train_size=2_000, eval_size=200, test_size=200, max_length=4)
ROWS = [[1, 4, 5, 6, 2], [1, 7, 2]]
both = pytest.mark.parametrize("model", [BERT, ROBERTA], ids=lambda model: model.name)


def plan(model):
    return Plan(model.architecture, model.replace(size="tiny", layers=2).resolved, 9, 8)


def batch(length):
    source = padded(ROWS, length)
    return {"source": source, "segments": source * 0, **teacher_forced([[4, 5, 6], [7]], 3)}


def test_pairs_are_laid_out_as_in_each_model():
    schema, given = TASK.data(0).schema, [Input(("0", "1"), ("2",))]
    bert, roberta = (
        TokenLayout(schema, model.architecture.separators).inputs(given)
        for model in (BERT, ROBERTA)
    )
    assert bert["source"][0, :7].tolist() == [START, 4, 5, STOP, 6, STOP, 0]
    assert bert["segments"][0, :7].tolist() == [0, 0, 0, 0, 1, 1, 0]
    assert roberta["source"][0, :8].tolist() == [START, 4, 5, STOP, STOP, 6, STOP, 0]


@both
def test_padding_does_not_change_a_prediction(model):
    network = BertClassifier.create(0, plan(model), 2)
    np.testing.assert_allclose(network(batch(5)), network(batch(8)), atol=1e-5)


@both
def test_the_decoupled_decoder_equals_the_coupled_one(model):
    network, given = BertEncoderDecoder.create(0, plan(model)), batch(5)
    fixed, state = network.decoder.begin(network.encode(given), given["prefix"])
    for position, coupled in enumerate(np.swapaxes(network(given), 0, 1)):
        previous, place = given["prefix"][:, position], np.int32(position)
        output, state = network.run("decoder.step", previous, np.array(place), fixed, state)
        np.testing.assert_allclose(output, coupled, atol=1e-5)


def test_both_sides_start_from_the_language_model():
    language_model = LanguageModel.create(0, plan(BERT))
    network = BertEncoderDecoder.create(1, plan(BERT))
    network.start_from(language_model)
    known = {weight.tobytes() for weight in language_model.get_weights()}
    new = [weight for weight in network.weights if weight.numpy().tobytes() not in known]
    blocks = network.decoder.transformer.blocks
    cross = [w for block in blocks for w in block.cross_attention.weights if w.name == "kernel"]
    assert list(map(id, new)) == list(map(id, cross))


def test_masking_takes_15_percent_and_splits_them_80_10_10():
    ids = np.tile(np.array([START, *range(4, 104), STOP, 0], "int32"), (2_000, 1))
    arrays = masked({"source": ids}, np.arange(4, 1_000), np.random.default_rng(0)).arrays
    chosen, source = arrays["target"] != 0, arrays["source"]
    assert not chosen[:, [0, -2, -1]].any()
    assert (arrays["target"][chosen] == ids[chosen]).all()
    assert (source[~chosen] == ids[~chosen]).all()
    assert chosen.sum() / 200_000 == pytest.approx(0.15, abs=0.004)
    assert (source[chosen] == MASK).mean() == pytest.approx(0.8, abs=0.01)
    assert (source[chosen] == ids[chosen]).mean() == pytest.approx(0.1, abs=0.01)


@pytest.mark.parametrize(("model", "draws"), [(BERT, 1), (ROBERTA, 3)], ids=["bert", "roberta"])
def test_only_roberta_redraws_its_masks(model, draws, monkeypatch):
    from nested_models.models.bert import stages

    seen = set()

    def spy(network, examples, *arguments, **options):
        seen.update(examples(epoch).arrays["target"].tobytes() for epoch in range(3))

    monkeypatch.setattr(stages, "train", spy)
    data = TASK.data(0).for_training()
    stages.pretrain(model.replace(size="tiny"), data, TokenLayout(data.schema), 0, Context())
    assert len(seen) == draws


def test_at_mix_0_it_follows_the_vocabulary():
    data = TASK.data(1_000)
    predictor = BERT.replace(size="tiny", epochs=2).fit(data.for_training(), 1_000, Context())
    f1 = {
        name: TASK.score(split, predictor.predict([e.input for e in split]))["f1"]
        for name, split in data.splits.items()
    }
    assert f1["eval"] > 0.98
    assert f1["test"] < 0.15
    with pytest.raises(InputError, match="unknown token 'z'"):
        predictor.predict([Input(("z",), ("a",))])


def test_base_is_the_papers_model():
    backbone = Backbone(Plan(BERT.architecture, BERT.replace(size="base").resolved, 30_522, 512))
    # bert-base-uncased has 109,482,240 weights, of which its pooler has 590,592.
    assert sum(np.prod(weight.shape) for weight in backbone.weights) == 109_482_240 - 590_592


@pytest.mark.slow
def test_base_completes_training_steps():
    data = TASK.replace(train_size=32, eval_size=0).data(0)
    model, context = BERT.replace(size="base", epochs=2, pretrain_epochs=0), Context()
    recipe = model.recipe(data.for_training(), 10)
    assert (recipe.batch_size, recipe.learning_rate, recipe.warmup) == (16, 4e-5, 0.06)
    blocks = model.fit(data.for_training(), 0, context).network.backbone.transformer.blocks
    assert [0 < loss < 5 for *_, loss in context.history] == [True, True]
    assert [block.expand.bias.numpy().any() for block in blocks] == [True] * 12  # They start at 0.


def test_a_novel_filler_is_marked_as_out_of_reach():
    assert "never trained on 2 withheld words" in BERT.caveats(NF.data(0).for_training())[0]


@pytest.mark.parametrize("model", [BERT, ROBERTA])
def test_language_modelling_never_shows_a_withheld_symbol(model, monkeypatch):
    data, shown = NF.data(0), set()

    def train(network, examples, *arguments, **options):
        for epoch in range(3):
            shown.update(examples(epoch).arrays["source"].ravel().tolist())

    monkeypatch.setattr(stages, "train", train)
    layout = TokenLayout(data.schema)
    stages.pretrain(model.replace(size="tiny"), data.for_training(), layout, 0, Context())
    trained = {token for example in data.train for token in example.input.tokens}
    assert len(trained) == len(data.schema.symbols) - 2
    assert shown == {START, STOP, MASK, *layout.vocabulary.ids(trained)}


@pytest.mark.parametrize("task", TASKS.values(), ids=TASKS)
def test_bert_keeps_its_ids_only_where_training_holds_every_token(task):
    data = task.data(0)
    held = {token for e in data.train for part in e.input for token in part or ()}
    assert BERT.revision_on(task) == (held != set(data.schema.tokens))
