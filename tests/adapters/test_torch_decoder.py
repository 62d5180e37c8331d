"""A user's whole causal model, and the activations of users' PyTorch modules."""

from pathlib import Path

import numpy as np
import pytest
import torch

from nested_models import InputError, inspection
from nested_models.models import Context, TorchDecoder, TorchEncoder
from nested_models.settings.sources import import_file
from nested_models.tasks import COPY_DETECTION, COPY_REVERSE, RECALL
from nested_models.vocabulary import START, STOP
from tests.models.networks import as_trained

modules = import_file(Path(__file__).with_name("modules.py"))
STARTER = import_file(Path(__file__).parents[2] / "examples" / "own_torch_decoder.py").model
SMALL = {"train_size": 32, "eval_size": 8, "test_size": 16, "max_length": 2}
PAIRS, SEQUENCES = COPY_DETECTION.replace(SMALL), COPY_REVERSE.replace(SMALL)
BLANKS = RECALL.replace(train_size=32, test_size=16, pairs=2, length=8, symbols=16)
MODEL = TorchDecoder(name="m", build=modules.Recurrent, epochs=1, epoch_size=64)


def fitted(model, task=SEQUENCES, context=None):
    data = task.data(0)
    return as_trained(model.fit(data.for_training(), 0, context or Context()), data.schema)


@pytest.mark.parametrize("task", [PAIRS, SEQUENCES, BLANKS], ids=["classes", "sequences", "blanks"])
def test_the_starter_fits_its_training_set_and_loads(task, tmp_path):
    model, data = STARTER.replace(epochs=1, epoch_size=2_400, learning_rate=0.005), task.data(0)
    predictor, inputs = fitted(model, task).predictor, [e.input for e in (*data.train, *data.test)]
    answers = predictor.predict(inputs)
    assert task.score(data.train, answers[:32])["accuracy"] > 0.9
    predictor.save(tmp_path)
    loaded = model.load(tmp_path, data.schema)
    assert [loaded.predict([given])[0] for given in inputs[::5]] == answers[::5]


def test_its_answer_is_the_modules_own_greedy_continuation():
    trained, text = fitted(MODEL), "Reverse a b"
    vocabulary, [answer] = trained.predictor.layout.vocabulary, trained.predict([text])
    ids = torch.tensor([[START, *vocabulary.ids(text.split()), STOP, *vocabulary.ids(answer)]])
    logits = trained.predictor.network.module(ids)[0, 4:].detach()
    found = trained.activations([text, "Copy a"])
    np.testing.assert_allclose(found["decoder.output"][0, : len(logits)], logits[:3], atol=1e-5)
    assert logits.argmax(-1).tolist()[: len(answer)] == vocabulary.ids(answer)
    assert list(found) == ["embedding", "cell", "cell@2", "head", "decoder.output"]
    weights = trained.predictor.network.module.state_dict().values()
    assert trained.predictor.parameter_count() == sum(weight.numel() for weight in weights)


def test_a_users_optimizer_sets_the_step_and_resumes():
    """One step at the peak rate moves the weights by that rate, times a gradient clipped to 1."""
    model = MODEL.replace(optimizer=modules.with_momentum, warmup=0, decay="none", clip_norm=0.01)
    task = SEQUENCES.replace(eval_size=0)

    def weights(context=None, **changes):
        network = fitted(model.replace(epoch_size=32, **changes), task, context).predictor.network
        return torch.cat([weight.detach().flatten() for weight in network.parameters()])

    assert float((weights() - weights(epochs=0)).norm()) == pytest.approx(0.25 * 0.01, rel=0.01)
    whole, resumed, states = Context(), Context(), []
    whole.checkpoint = lambda _, state: states.append({k: a.copy() for k, a in state().items()})
    resumed.resume = lambda _: states[0]
    assert torch.equal(weights(whole, epochs=2), weights(resumed, epochs=2))
    assert "learning_rate" in model.unused_settings(task.data(0).schema)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        ("two_way", "sees later positions"),
        ("LeaksOnceTrained", "sees later positions"),
        ("no_head", r"must give logits of shape \[5, 7, \d+\].* of shape \[5, 7, 8\]"),
        ("with_state", "but gives a tuple"),
        ("of_floats", "must read token ids of any length"),
        ("no_module", "must return a torch.nn.Module"),
    ],
)
def test_a_faulty_model_is_refused_with_the_cause(build, message):
    with pytest.raises(InputError, match=message):
        fitted(MODEL.replace(build=getattr(modules, build)))


def test_the_heads_of_pytorchs_own_attention_are_read_and_patched():
    trained = fitted(STARTER.replace(epochs=0))
    texts, name = ["Copy a b"], "stack.layers.0.self_attn"
    found = {key: torch.tensor(a) for key, a in trained.activations(texts, brief=True).items()}
    module = trained.predictor.network.module
    vectors, future = found["tokens"] + found["recent"].mT[:, :5], torch.ones(5, 5).triu(1) > 0
    output, pattern = module.get_submodule(name)(
        vectors, vectors, vectors, attn_mask=future, average_attn_weights=False
    )
    torch.testing.assert_close(found[f"{name}.pattern"], pattern)
    torch.testing.assert_close(found[name], output)
    weights = inspection.attention_maps(trained, texts[0]).table["weight"]
    np.testing.assert_allclose(weights[:50], pattern.detach().flatten(), atol=1e-6)
    silenced = trained.activations(texts, [name], patch={f"{name}.heads": lambda x: 0 * x})
    assert not silenced[name].any()
    table = inspection.patch_positions(trained, texts, ["Copy c b"], ["a"], ["c"]).table
    assert list(table["site"].unique()) == ["tokens", "stack.layers.0", "stack.layers.1", "head"]
    assert list(table["effect"][:5].round(4)) == [0, 0, 1, 0, 0]


@pytest.mark.parametrize("build", [modules.Small, modules.one_vector], ids=["points", "decodes"])
def test_an_encoders_output_is_all_that_its_head_gets(build):
    trained = fitted(TorchEncoder(build=build, epochs=1, epoch_size=64, layers=1, width=8))
    texts = ["Copy a b", "Reverse a b"]
    found = trained.activations(texts)
    assert trained.predict(texts, patch=found) == trained.predict(texts)
    patch = {"encoder.output": found["encoder.output"][::-1]}
    [logits] = trained.activations(texts, ["decoder.output"], patch=patch).values()
    words = trained.predictor.layout.vocabulary.ids("ab")
    np.testing.assert_allclose(logits[:, 0, words], found["decoder.output"][::-1, 0, words], 1e-4)
    assert not np.allclose(*logits[:, 0, words], atol=1e-4)
