"""A user's PyTorch encoder: it learns, repeats, resumes and loads, or is refused with the cause."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch

from nested_models import Experiment, InputError, audit, load, run
from nested_models.adapters.pytorch import encoders
from nested_models.models import Context, TorchEncoder
from nested_models.runs.record import stored_answers
from nested_models.settings.sources import import_file
from nested_models.tasks import COPY_DETECTION, COPY_REVERSE, NF, Input

modules = import_file(Path(__file__).with_name("modules.py"))
SMALL = {"train_size": 32, "eval_size": 8, "test_size": 16, "max_length": 2}
PAIRS, SEQUENCES = COPY_DETECTION.replace(SMALL), COPY_REVERSE.replace(SMALL)
MODEL = TorchEncoder(name="m", build=modules.Small, epochs=3, epoch_size=64, layers=1, width=32)


def weights(model, seed=0, context=None):
    predictor = model.fit(SEQUENCES.data(0).for_training(), seed, context or Context())
    return torch.cat([w.to_dense().flatten() for w in predictor.network.parameters()])


@pytest.mark.parametrize("task", [PAIRS, SEQUENCES], ids=["classes", "sequences"])
@pytest.mark.parametrize("build", [modules.Small, modules.one_vector], ids=["each token", "one"])
def test_it_fits_its_training_set_and_loads(build, task, tmp_path):
    model = MODEL.replace(build=build, epochs=1, epoch_size=3_200, learning_rate=0.01)
    data = task.data(0)
    predictor = model.fit(data.for_training(), 0, Context())
    inputs = [example.input for example in (*data.train, *data.test)]
    answers = predictor.predict(inputs)
    assert task.score(data.train, answers[:32])["accuracy"] > 0.9
    predictor.save(tmp_path)
    loaded = model.load(tmp_path, data.schema)
    assert [loaded.predict([given])[0] for given in inputs] == answers


def test_through_the_pointer_an_invariant_encoder_answers_new_symbols_and_longer_inputs():
    data = COPY_REVERSE.replace(SMALL, train_size=400, max_length=5).data(1_000).for_training()
    data = replace(data, schema=replace(data.schema.widened(13), unlisted=12))
    model = MODEL.replace(build=modules.Anonymous, epochs=1, epoch_size=6_400, learning_rate=0.02)
    predictor = model.fit(data, 1_000, context := Context())
    assert context.facts["readout"] == "a pointer to the input"
    new = tuple(f"new{number}" for number in (0, 1, 2, 1, 1, 3, 4, 5, 0, 6, 7, 8))
    inputs = [
        Input((marker, *new[:length])) for marker in ("Copy", "Reverse") for length in (3, 12)
    ]
    assert predictor.predict(inputs) == [new[:3], new, new[:3][::-1], new[::-1]]


@pytest.mark.parametrize(("build", "accuracy"), [(modules.Blank, 0), (modules.Positions, 1)])
def test_the_pointer_cannot_make_a_plain_copy_without_the_encoder(build, accuracy):
    model = MODEL.replace(build=build, epochs=1, epoch_size=3_200, learning_rate=0.02)
    data = NF.data(1_000)
    predictor = model.fit(data.for_training(), 1_000, context := Context())
    assert "knows only positions can solve this task" in context.facts["readout"]
    answers = predictor.predict([example.input for example in data.test])
    assert NF.score(data.test, answers)["accuracy"] == pytest.approx(accuracy, abs=0.05)


def test_a_plots_caption_names_the_read_out(tmp_path, no_workers):
    run(Experiment(name="e", models=[MODEL.replace(epochs=0)], tasks=[SEQUENCES]), tmp_path)
    caption = next(tmp_path.glob("reports/e/*.caption.txt")).read_text()
    assert "the read-out is a pointer to the input" in caption


@pytest.mark.parametrize(("readout", "row"), [("auto", "m + pointer"), ("decoder", "m")])
def test_a_verdict_and_its_leaderboard_name_our_pointer(readout, row, tmp_path, no_workers):
    model, quick = MODEL.replace(epochs=0, readout=readout), {"seeds": 1, "examples": 100}
    found = audit(model, tmp_path, tasks=["sa"], with_published=["wm"], **quick)
    assert found.leaderboard.rows[0][0] == f"{row} (yours)"
    for text in (found.answer, found.leaderboard.notes[0]):
        assert ("through our pointer" in text) == (readout == "auto")


@pytest.mark.parametrize("change", [{"readout": "decoder"}, {"build": modules.strided}])
def test_a_decoder_is_recorded_and_loads_under_the_default_setting(change, tmp_path):
    data, model = SEQUENCES.data(0), MODEL.replace(change, epochs=0)
    saved = model.fit(data.for_training(), 0, context := Context())
    assert context.facts["readout"] == "a decoder with an output for each symbol"
    saved.save(tmp_path)
    loaded, inputs = model.replace(readout="auto").load(tmp_path, data.schema), [data.test[0].input]
    assert loaded.predict(inputs) == saved.predict(inputs)


@pytest.mark.parametrize(
    ("build", "length"), [("Anonymous", 5), ("Small", 22), ("strided", 22), ("normalised", 22)]
)
def test_training_gets_less_padding_only_if_that_changes_no_output(build, length, monkeypatch):
    data, lengths = SEQUENCES.data(0).for_training(), []
    data = replace(data, schema=replace(data.schema.widened(20), training_length=3))
    monkeypatch.setattr(encoders, "train", lambda own, *_, **__: lengths.append(own.encoder.length))
    predictor = MODEL.replace(build=getattr(modules, build)).fit(data, 0, Context())
    assert [*lengths, predictor.network.encoder.length] == [length, 22]


def test_until_fitted_it_stops_long_before_its_plan_ends():
    data, context = PAIRS.data(0), Context()
    data = replace(data, eval=data.train, until_fitted=True)
    model = MODEL.replace(build=modules.one_vector, epochs=100, batch_size=4, learning_rate=0.02)
    answers = model.fit(data.for_training(), 0, context).predict([e.input for e in data.train])
    assert answers == [example.target for example in data.train]
    assert context.history[-1][1] * 128 < 100 * 64 / 4 / 2


def test_the_seed_alone_decides_the_weights():
    first = weights(MODEL)
    torch.rand(3)
    assert torch.equal(first, weights(MODEL))
    assert not torch.equal(first, weights(MODEL, seed=1))


@pytest.mark.parametrize("build", ["Unusual", "strided", "normalised"])
def test_every_weight_of_an_unusual_module_trains_and_loads(build, tmp_path):
    """Each epoch ends with a batch of one."""
    model = MODEL.replace(build=getattr(modules, build), epoch_size=33, weight_decay=0)
    model, data = model.replace(learning_rate=0.02), PAIRS.data(0)
    before, after = (
        model.replace(epochs=epochs).fit(data.for_training(), 0, Context()) for epochs in (0, 2)
    )
    after.save(tmp_path)
    predictors = before, after, model.load(tmp_path, data.schema)
    for first, last, loaded in zip(*(p.network.parameters() for p in predictors), strict=True):
        assert torch.equal(first.to_dense(), last.to_dense()) != first.requires_grad
        assert torch.equal(last.to_dense(), loaded.to_dense())
        assert torch.equal(first.to_dense() != 0, last.to_dense() != 0) or not first.is_sparse


def test_a_packed_output_trains_as_it_would_if_padded_to_the_full_length():
    model, data = MODEL.replace(batch_size=1, epochs=1, epoch_size=8), PAIRS.data(0)
    short, full = (
        model.replace(build=build).fit(data.for_training(), 0, Context()).network.state_dict()
        for build in (modules.Packed, modules.packed_to_full_length)
    )
    torch.testing.assert_close(short, full)


def test_an_operation_that_cannot_be_repeated_is_an_error_but_only_in_a_trial():
    with pytest.raises(RuntimeError, match="does not have a deterministic implementation"):
        weights(MODEL.replace(build=modules.Unrepeatable))
    assert not torch.are_deterministic_algorithms_enabled()


@pytest.mark.parametrize(
    ("optimizer", "build"), [("adam", "Small"), ("nadam", "Small"), ("adam", "Unusual")]
)
def test_a_resumed_run_ends_as_an_unbroken_one(optimizer, build):
    class Keeping(Context):
        def __init__(self, states):
            super().__init__()
            self.states, self.steps = states, 0

        def checkpoint(self, stage, state):
            self.states.append({name: np.array(array) for name, array in state().items()})

        def resume(self, stage):
            return self.states[0] if self.states else None

        def progress(self, stage, done):
            self.steps += 1

    model, whole = MODEL.replace(optimizer=optimizer, build=getattr(modules, build)), Keeping([])
    expected, resumed = weights(model, context=whole), Keeping(whole.states[:1])
    assert torch.equal(weights(model, context=resumed), expected)
    assert (whole.steps, resumed.steps, resumed.history) == (6, 4, whole.history)


def test_it_ends_with_the_epoch_of_lowest_eval_loss():
    data, context = SEQUENCES.data(0), Context()
    model = MODEL.replace(epochs=8, epoch_size=320, learning_rate=0.02)
    predictor = model.fit(data.for_training(), 0, context)
    losses = [value for _, _, metric, value in context.history if metric == "eval_loss"]
    assert min(losses) < losses[-1]
    arrays = predictor.layout.examples(data.eval).arrays
    total, count = predictor.network.objective(
        {k: torch.tensor(a).long() for k, a in arrays.items()}
    )
    assert float(total.detach() / count) == pytest.approx(min(losses), rel=1e-4)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        ("no_module", "must return a torch.nn.Module, not a NoneType"),
        ("of_floats", "cannot read token ids of shape"),
        ("with_state", "but gives a tuple"),
        ("flat", r"but gives shape \[\d+\] for a batch of 3"),
        ("shared", "returns the same 0.weight at every call"),
        ("own_generator", "two networks built from one seed differ"),
        ("time_first", "depends on the others in its batch"),
    ],
)
def test_a_faulty_encoder_is_refused_with_the_cause(build, message):
    with pytest.raises(InputError, match=message):
        weights(MODEL.replace(build=getattr(modules, build)))


def test_weights_of_another_network_are_refused(tmp_path):
    data = PAIRS.data(0)
    MODEL.replace(epochs=0).fit(data.for_training(), 0, Context()).save(tmp_path)
    with pytest.raises(InputError, match="does not fit the network as it is built now"):
        MODEL.replace(width=16).load(tmp_path, data.schema)


@pytest.mark.slow
def test_the_example_gets_a_verdict_and_its_seed_repeats(cli, tmp_path):
    example = Path(__file__).parents[2] / "examples" / "own_torch_encoder.py"
    assert len(example.read_text().splitlines()) < 25
    small = "--seeds 1 --tasks repetition_detection --examples 1000 --set model.epoch_size=1600"
    status, _, errors = cli("audit", example, *small.split(), "--out", tmp_path)
    assert status == 0, errors
    written = json.loads((tmp_path / "reports/audit_gru/audit.json").read_text())
    assert written["verdict"] == "does not bind"

    trained = load("gru/audit/repetition_detection/0", tmp_path)
    again = trained.model.fit(trained.task.data(0).for_training(), 0, Context())
    stored = stored_answers(trained.folder)
    assert again.predict(list(stored)) == list(stored.values())
