"""What would give a misleading score is refused before anything trains."""

import pytest

from nested_models import InputError
from nested_models.models import BINDER, MODELS, Context, InnerDecoderOnly, PlainTransformer
from nested_models.runs.limits import check
from nested_models.runs.trial import Trial
from nested_models.tasks import TASKS, Data, Example, FileTask, Input

BLIND = {
    *("binder", "places_instead", "lexinvariant", "esbn", "symbol_invariant"),
    *("relational", "ol_ir", "looped", "ol_looped"),
}
EXAMPLES = [
    Example(Input(("copy", "a", "b")), ("a", "b")),
    Example(Input(("flip", "a", "b")), ("b", "a")),
]


def asking_for_markers(schema):
    found = set()
    for name, model in MODELS.items():
        try:
            getattr(model, "inner", model).check(schema)
        except InputError as error:
            found |= {name} if "task.markers=none" in str(error) else set()
    return found


def test_models_that_see_only_markers_refuse_a_task_that_does_not_declare_them():
    assert asking_for_markers(Data.of(EXAMPLES, EXAMPLES).schema) == BLIND
    for markers in ((), ("copy", "flip")):
        assert asking_for_markers(Data.of(EXAMPLES, EXAMPLES, markers=markers).schema) == set()


def test_files_declare_their_markers_with_a_setting(tmp_path, cli):
    (file := tmp_path / "a.csv").write_text("input,target\ncopy a b,a b\nflip a b,b a\n")
    command = ["run", "--models", "binder", "--train", file, "--test", file, "--dry-run"]
    status, _, errors = cli(*command, "--set", "task.kind=sequence")
    assert status == 2
    assert "task.markers=none" in errors
    for markers in ("none", "copy flip"):
        assert cli(*command, "--set", f"task.markers={markers}")[0] == 0
    BINDER.check(FileTask(train=file, test=file, markers=()).replace(name="mine").data(0).schema)


@pytest.mark.parametrize("name", TASKS)
def test_every_task_of_the_package_declares_its_markers(name):
    few = {
        key: 200 for key in ("train_size", "eval_size", "test_size") if key in TASKS[name].flat()
    }
    BINDER.replace(pointer=False).check(TASKS[name].replace(few).data(0).schema)


@pytest.mark.parametrize(
    ("models", "tasks", "setting"),
    [
        ("srn", "nf", "stripes=5"),
        ("srn", "nf", "gates=reward"),
        ("wmo two_level", "nf", "units=5"),
        ("gpt", "nf", "state_size=8"),
        ("esbn", "same_different", "layers=1"),
        ("esbn", "nf", "image_width=8"),
        ("lstm", "nf", "code_width=8"),
        ("transformer", "nf", "context_norm=false"),
        ("binder", "same_different", "pointer=true,false"),
        ("relational", "same_different", "modes=3"),
        ("primitives", "nf", "dropout=0.1"),
        ("ol_il", "nf", "outer.decayed_weights=all"),
    ],
)
def test_a_setting_that_nothing_in_the_run_uses_is_refused(models, tasks, setting, cli):
    names = ["--models", *models.split(), "--tasks", *tasks.split()]
    status, _, errors = cli("run", *names, "--set", f"model.{setting}", "--dry-run")
    assert status == 2
    assert f"model.{setting.partition('=')[0]}=" in errors
    assert "has no effect" in errors


@pytest.mark.parametrize(
    "arguments",
    [
        "--models srn wmo --tasks nf --set model.stripes=3,4",
        "--models srn wmo --tasks nf --set model.gates=fixed",
        "--models gpt --tasks nf --set model.architecture=gpt,mamba --set model.state_size=8",
        "--models binder --tasks same_different nf --set model.pointer=false --shard 1/2 --seeds 1",
    ],
)
def test_a_setting_that_part_of_the_run_uses_is_accepted(arguments, cli):
    assert cli("run", *arguments.split(), "--dry-run")[0] == 0


def test_a_part_made_in_python_is_checked_too():
    inner = InnerDecoderOnly(architecture="gpt", state_size=8)
    with pytest.raises(InputError, match="state_size=8 has no effect on ol_il with nf"):
        list(check([Trial(MODELS["ol_il"].replace(inner=inner), TASKS["nf"], 0)]))
    list(check([Trial(BINDER.replace(name="mine"), TASKS["same_different"], 0)]))


def test_a_nested_model_refuses_targets_that_it_cannot_spell():
    data = Data.of(EXAMPLES, EXAMPLES, markers=("a",)).for_training()
    with pytest.raises(InputError, match="a target holds the marker 'a'"):
        MODELS["ol_il"].fit(data, 0, Context())


def test_an_override_that_nothing_would_call_is_refused():
    with pytest.raises(InputError, match=r"Mine\.encoder would not be used"):

        class Mine(PlainTransformer):
            def encoder(self, sizes): ...
