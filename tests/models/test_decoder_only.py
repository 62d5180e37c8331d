import numpy as np
import pytest

from nested_models.models import DELTANET, GPT, MAMBA, Context
from nested_models.models.decoder_only import network
from nested_models.models.layout import TokenLayout
from nested_models.tasks import ASSIGNMENTS, RECALL
from nested_models.vocabulary import Sizes
from tests.models.networks import built
from tests.pins import curves


def test_the_presets_have_as_many_weights_as_each_other():
    of_recall = TokenLayout(RECALL.replace(train_size=4, test_size=4).data(0).schema).sizes
    for sizes in (of_recall, Sizes(40, 12, 12)):
        counts = [built(model, sizes).count_params() for model in (GPT, MAMBA, DELTANET)]
        assert max(counts) < 1.01 * min(counts)


def test_a_preset_with_another_mixer_is_not_called_by_its_own_label():
    assert GPT.replace(architecture="mamba").title == "Mamba"
    assert GPT.replace(architecture="mamba", label="Mine").title == "Mine"


def test_each_blank_gets_one_token_which_nothing_after_it_changes(uncompiled):
    predictor, data = curves.fitted("gpt-blanks")[0], curves.TASKS["blanks"].data(0)
    inputs = [example.input for example in data.test]
    cut = [own._replace(tokens=own.tokens[: own.tokens.index("?") + 1]) for own in inputs]
    answers = predictor.predict(inputs)
    assert set(map(len, answers)) == {2}
    assert len(set(answers)) > 1
    assert predictor.predict(cut) == [answer[:1] for answer in answers]


def test_a_curriculum_admits_longer_examples_epoch_by_epoch(monkeypatch):
    shown = []

    def record(_, of_epoch, recipe, *rest):
        for epoch in range(recipe.epochs):
            shown.append(set(np.count_nonzero(of_epoch(epoch).arrays["source"], axis=1)))

    monkeypatch.setattr(network, "train", record)
    data = ASSIGNMENTS.replace(depth=4, train_size=40, test_size=4).data(0).for_training()
    curves.tiny(GPT, curriculum=3, epochs=0).fit(data, 0, Context())
    # A chain of depth d and its distractor take 8d + 2 tokens, between a start and a stop.
    assert shown == [{12}, {12, 20}, {12, 20, 28}]


@pytest.mark.slow
@pytest.mark.xla
def test_attention_learns_to_recall_among_256_symbols():
    task = RECALL.replace(length=16, train_size=20_000, test_size=500)
    data, model = task.data(1_000), GPT.replace(learning_rate=0.003, epochs=8, stop_loss=0.02)
    predictor = model.fit(data.for_training(), 1_000, Context())
    answers = predictor.predict([example.input for example in data.test])
    assert task.score(data.test, answers)["word_accuracy"] > 0.95
