import csv

import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

from nested_models.analysis.frame import read_csv, to_csv, to_frame
from nested_models.analysis.grid import Grid
from nested_models.errors import InputError
from nested_models.runs.experiment import Experiment
from nested_models.runs.trial import Trial
from nested_models.tasks import NF


def by_seed(trial):
    return {"train": {"accuracy": 1.0}, "test": {"accuracy": trial.seed / 3, "f1": -0.5}}


def rows(frame):
    return list(csv.DictReader(to_csv(frame).splitlines(keepends=True)))


def test_a_row_for_each_trial_split_and_metric(fake):
    experiment = Experiment("x", [fake.Plain(), fake.Sized()], [fake.Words(), fake.Split()], 2)
    results = fake.results(experiment, by_seed)
    lines = to_csv(to_frame(results)).splitlines()
    assert lines[0] == "model,task,seed,split,metric,value,trial,mix,shared,size"
    assert len(lines) == 1 + 8 * 3
    assert lines[1] == f"plain,words,0,train,accuracy,1.0,{results[0].trial.id},,,"
    assert lines[-2] == f"sized,split,1,test,accuracy,{1 / 3},{results[-1].trial.id},0,0,small"


def test_only_a_setting_that_varies_under_one_name_gets_a_column(fake):
    models = [fake.Plain(name="a", epochs=1), fake.Plain(name="b", epochs=2)]
    experiment = Experiment("x", models, [fake.Words()], sweep={"task.fillers": [5, 50]})
    found = rows(to_frame(fake.results(experiment, by_seed)))
    assert list(found[0])[10:] == ["task.fillers"]
    assert {row["task.fillers"] for row in found} == {"5", "50"}


def test_an_unfinished_sweep_says_which_point_has_run(fake):
    experiment = Experiment("x", [fake.Plain()], [fake.Words()], sweep={"model.epochs": [1, 2]})
    done = fake.results(experiment, by_seed)[1:]
    assert rows(to_frame(done, experiment.trials()))[0]["model.epochs"] == "2"


def test_two_classes_of_one_name_are_never_averaged(fake):
    models = [fake.Plain(name="same"), fake.Twin(name="same")]
    assert [len(c.seeds) for c in fake.grid(models, [fake.Words()], by_seed).cells] == [3, 3]


def test_two_files_of_one_name_are_never_averaged(fake, tmp_path):
    tasks = []
    for folder in (tmp_path / "a", tmp_path / "b"):
        folder.mkdir()
        (folder / "words.txt").write_text(folder.name)
        tasks.append(NF.replace(filler_words=folder / "words.txt"))
    assert len(fake.grid([fake.Plain()], tasks, by_seed).cells) == 2


def test_two_backends_are_never_averaged(fake):
    (result,) = fake.results(Experiment("x", [fake.Plain()], [fake.Words()]), by_seed)
    other = result._replace(trial=Trial(result.trial.model, result.trial.task, 0, "other"))
    assert len(Grid.of(to_frame([result, other])).cells) == 2


def test_a_renamed_preset_does_not_pass_for_the_original(fake):
    models = [fake.Plain(name=name, label="OL/IL") for name in ("ol_il", "mine")]
    grid = fake.grid(models, [fake.Words()], by_seed)
    assert [model.label for model in grid.models] == ["ol_il", "mine"]


@settings(max_examples=25, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.text("=+-@'\t\r\n\", aé1", min_size=1, max_size=6))
@example("nan")
@example("-1+A1")
@example("a\rb")
def test_text_reads_back_equal_and_is_no_formula(fake, tmp_path, text):
    tasks = [fake.Words(comment=text), fake.Words()]
    experiment = Experiment("x", [fake.Plain(name=text)], tasks, 2)
    frame = to_frame(fake.results(experiment, lambda t: {"test": {text: t.seed / 3}}))
    path = tmp_path / "results.csv"
    path.write_bytes(to_csv(frame).encode())
    assert read_csv(path).to_dict("list") == frame.to_dict("list")
    with path.open(encoding="utf-8", newline="") as file:
        fields = [field.lstrip() for row in csv.reader(file) for field in row]
    assert all(f[1:].isdigit() for f in fields if f.startswith(("=", "+", "-", "@")))


def test_a_grid_is_the_same_from_the_file(fake, tmp_path):
    sweep = {"task.mix": [0, 0.01], "model.epochs": [1, 2]}
    experiment = Experiment("x", [fake.Sized()], [fake.Split()], 3, sweep)
    (tmp_path / "r.csv").write_text(to_csv(to_frame(fake.results(experiment, by_seed))))
    cells = Grid.of(read_csv(tmp_path / "r.csv")).cells
    assert len(cells) == 4
    assert (cells[1].model.label, cells[1].task.label) == (
        "sized (small, epochs=1)",
        "split (MIX=0.01)",
    )
    assert cells[1].sample("test", "accuracy").by_seed == {0: 0, 1: 1 / 3, 2: 2 / 3}


def test_another_kind_of_file_is_refused(tmp_path):
    (tmp_path / "other.csv").write_text("model,task\na,b\n")
    with pytest.raises(InputError, match=r"other\.csv: .*no column 'seed'"):
        read_csv(tmp_path / "other.csv")
