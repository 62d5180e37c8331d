"""A model that recalls no withheld word must not seem to do fairly well."""

import pytest

from nested_models import Experiment, compare, report, results
from nested_models.analysis import Bars, Curves, Scorecard, draw
from nested_models.tasks import FC, NF, SG

pytestmark = pytest.mark.usefixtures("unrendered")


def scores(trial):
    """`fluent` gets more words right, and `binds` is the one that recalls withheld words."""
    words, withheld = {"fluent": (0.66, 0.0), "binds": (0.5, 0.75)}[trial.model.name]
    test = {"accuracy": words, "word_accuracy": words, "letter_accuracy": 0.8}
    test |= {} if trial.task.name == "sg" else {"withheld_word_accuracy": withheld}
    return {"train": dict.fromkeys(("accuracy", "word_accuracy"), 1.0), "test": test}


@pytest.fixture(scope="module")
def out(fake, tmp_path_factory):
    root = tmp_path_factory.mktemp("store")
    models = [fake.Plain(name="fluent"), fake.Plain(name="binds")]
    tasks = [SG, FC.replace(form="query"), NF.replace(name="own", label="Own")]
    fake.store(root, Experiment("x", models, tasks), scores)
    return root


def test_compare_is_decided_by_the_withheld_words(out):
    found = compare("binds", "fluent", out)
    assert list(found.table["metric"]) == ["word_accuracy", *["withheld_word_accuracy"] * 2]
    assert list(found.table["difference"]) == pytest.approx([-0.16, 0.75, 0.75])
    assert "On Own, word accuracy is 0.500 for A and 0.660 for B" in repr(found)


@pytest.mark.parametrize("plot", [Bars(), Scorecard()])
def test_default_plots_show_them(out, plot):
    table = draw(plot, results(out)).table
    assert [row[1:] for row in table.rows] == [
        ["SG", "0.660", "0.500"],
        ["FC", "0.000", "0.750"],
        ["Own", "0.000", "0.750"],
    ]
    assert [row[0] for row in table.rows][1:] == ["Test withheld-word accuracy"] * 2


def test_a_metric_that_is_asked_for_is_shown(out):
    table = draw(Scorecard(metric="accuracy", tasks=["fc"]), results(out)).table
    assert table.rows == [["fluent", "0.660"], ["binds", "0.500"]]


def test_training_has_none_and_so_shows_all_words(out):
    plot = Curves(x="task.form", tasks=["own"], models=["fluent"], splits=["train", "test"])
    drawing = draw(plot, results(out).assign(**{"task.form": "any"}))
    assert [(row[0], row[2]) for row in drawing.table.rows] == [
        ("Training word accuracy", "1.000"),
        ("Test withheld-word accuracy", "0.000"),
    ]
    assert "holds no withheld word" in drawing.caption


def test_a_report_leads_with_them(out):
    written = report("x", out).report
    assert written.tables[0].columns[3:] == ["word", "withheld", "word", "letter"]
    assert next(file.stem for file in written.files if file.suffix == ".png") == "withheld_words"
    differences = written.files[0].with_name("differences.tex").read_text()
    assert "Own & fluent & binds & withheld-word accuracy & 1 & -0.750" in differences
