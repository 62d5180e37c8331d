"""`results` and `compare`, on stores whose scores the test made up."""

import csv
import html
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from scipy import stats

from nested_models import Experiment, InputError, compare, report, results, run
from nested_models.analysis import Bars, draw
from nested_models.models import BINDER, JOVANOVICH, LSTM, OL_IL, TRANSFORMER
from nested_models.settings.sources import import_file
from nested_models.tasks import COPY_REVERSE, NF, SG

LEADS = {"sg": [10, 12, 11, 13, 9, 14, 8], "nf": [5, -3, 4, 1, -1, 6, 2]}
"""Of the Transformer over the LSTM, in hundredths."""
FIXED = """
import numpy as np
from nested_models.tasks import SG

class Fixed(type(SG)):
    def generate(self, rng):
        return super().generate(np.random.default_rng(0))
"""


def scores(trial):
    lead = LEADS[trial.task.name][trial.seed] / 100 if trial.model == TRANSFORMER else 0
    value = 0.3 + trial.seed / 20 + lead
    return {"test": {"word_accuracy": value, "accuracy": value / 2, "word_accuracy_role_1": 0.0}}


@pytest.fixture(scope="module")
def out(fake, tmp_path_factory):
    root = tmp_path_factory.mktemp("store")
    fake.store(
        root, Experiment("both", [TRANSFORMER, LSTM], [SG, NF], 7), scores, examples={"test": 500}
    )
    fake.store(root, Experiment("swept", [BINDER], [NF], 2, {"model.epochs": [1, 2]}), scores)
    fake.store(root, Experiment("apart", [OL_IL], [COPY_REVERSE]), scores_of_one)
    return root


def scores_of_one(trial):
    return {"test": {"accuracy": 1.0}}


def test_compare_prints_and_writes_the_paired_t_test(cli, out):
    status, said, _ = cli("compare", "transformer", "LSTM", "--out", out)
    assert status == 0
    with (out / "reports" / "compare_transformer_lstm" / "comparison.csv").open() as file:
        header, *rows = csv.reader(file)
    assert ",".join(header) == "task,metric,seeds,difference,low,high,p,p_corrected"
    assert [row[:3] for row in rows] == [["sg", "word_accuracy", "7"], ["nf", "word_accuracy", "7"]]
    for row, leads, factor in zip(rows, LEADS.values(), (2, 1), strict=True):
        test = stats.ttest_1samp([lead / 100 for lead in leads], 0)
        expected = [*test.confidence_interval(), test.pvalue, factor * test.pvalue]
        assert [float(text) for text in row[4:]] == pytest.approx(expected)
    sg, nf = (next(line for line in said.splitlines() if line.startswith(t)) for t in ("SG", "NF"))
    assert "0.560   0.450   +0.110 [+0.090, +0.130]" in sg
    assert "A is ahead" in sg
    assert "open; 28 seeds" in nf  # For an effect of 0.61, at the level 0.025.


@pytest.mark.usefixtures("unrendered")
def test_the_page_shows_the_interval_and_the_p_that_compare_does(out):
    page = html.unescape(report("both", out).report.files[0].read_text())
    for *_, gap, p, _, _ in compare("transformer", "lstm", out).summary.rows:
        assert f'{gap}</td><td class="number">{p}</td>' in page


def test_the_order_the_tasks_the_metric_and_the_method_are_the_users(out):
    found = compare(LSTM, TRANSFORMER, out, tasks=["SG"], metric="accuracy", interval="sign-flip")
    (row,) = found.table.itertuples()
    assert (row.difference, row.p, row.p_corrected) == pytest.approx((-0.055, 2 / 128, 2 / 128))
    assert "B is ahead" in repr(found)


@pytest.mark.parametrize("variant", ["binder:epochs=2", BINDER.replace(epochs=2)])
def test_a_variant_is_compared_on_the_seeds_and_tasks_that_both_have(out, variant):
    found = compare("transformer", variant, out)
    assert found.table[["task", "seeds"]].to_numpy().tolist() == [["nf", 2]]
    assert found.table["difference"].item() == pytest.approx(0.01)
    for said in ("epochs=2", "Only the seeds that both", "paired scores: SG", "fewer than 3 seeds"):
        assert said in repr(found)
    assert "distribution-free" in repr(found)


def test_one_seed_shows_no_p(fake, tmp_path):
    fake.store(tmp_path, Experiment("one", [OL_IL, LSTM], [COPY_REVERSE]), scores_of_one)
    summary = compare("ol_il", "lstm", tmp_path).summary
    row = dict(zip(summary.header, *summary.rows, strict=True))
    assert (row["p"], row["Holm p"], row["Outcome"]) == ("–", "–", "open")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("transformer lstn", "did you mean 'lstm'"),
        ("lstm LSTM", "A and B are both lstm"),
        ("lstm binder", "name one of them (binder:epochs=1 and binder:epochs=2)"),
        ("lstm binder:epochs=3", "no trial of binder has these settings"),
        ("lstm ol_il", "share no seed with a test score on any task"),
        ("lstm binder:epochs=1 --tasks sg", "share no seed with a test score on sg"),
        ("lstm transformer --metric acuracy", "did you mean 'accuracy'"),
        ("lstm transformer --experiment bth", "did you mean 'both'"),
    ],
)
def test_what_cannot_be_compared_is_refused(cli, out, arguments, message):
    status, _, errors = cli("compare", *arguments.split(), "--out", out)
    assert status == 2
    assert message in errors


@pytest.mark.usefixtures("unrendered", "no_workers")
def test_a_run_notes_whether_its_seeds_share_their_test_examples(toy, tmp_path):
    """The toy is always right, so only the count of distinct examples sets its interval."""
    (file := tmp_path / "fixed.py").write_text(FIXED)
    tasks = [SG.replace(test_size=2), import_file(file).Fixed(name="fixed", test_size=2)]
    sweep = run(Experiment("x", [toy], tasks, 3), tmp_path / "runs")
    table = sweep.report.tables[0]
    shown = [row[table.header.index("Test\nword")] for row in table.rows]
    assert shown == ["1.000 [0.54–1.00]", "1.000 [0.15–1.00]"]  # Of 6 examples, and of 2.


def test_results_hold_each_score_of_the_store_once(out):
    frame = results(out)
    assert len(frame) == (28 + 4) * 3 + 1
    row = frame.query("model == 'transformer' and task == 'nf' and seed == 1").iloc[0]
    assert (row["split"], row["metric"]) == ("test", "word_accuracy")
    assert row["value"] == pytest.approx(0.32)
    assert set(frame.query("model == 'binder'")["model.epochs"]) == {1, 2}


@pytest.mark.usefixtures("unrendered")
def test_the_results_of_a_released_store_are_those_of_its_csv_file(tmp_path):
    store = shutil.copytree(Path(__file__).parents[1] / "fixtures" / "store_0.1.0", tmp_path / "s")
    report("roles", store)
    written = pd.read_csv(store / "reports" / "roles" / "results.csv")
    pd.testing.assert_frame_equal(results(store, "roles"), written, check_dtype=False)
    assert set(results(store)["trial"]) == {path.name for path in (store / "trials").iterdir()}


def test_an_earlier_version_is_never_averaged_with_the_present_one(fake, tmp_path, monkeypatch):
    fake.store(tmp_path, Experiment("old", [LSTM], [SG], 3), lambda _: {"test": {"accuracy": 0}})
    monkeypatch.setattr(type(LSTM), "version", LSTM.version + 1)
    assert "earlier version" in draw(Bars(), results(tmp_path)).caption
    fake.store(tmp_path, Experiment("new", [LSTM], [SG], 2), scores_of_one)
    with pytest.warns(UserWarning, match="left out 3 trials of earlier versions of lstm"):
        assert list(results(tmp_path)["value"]) == [1, 1]


def test_a_folder_without_a_store_is_named(tmp_path):
    with pytest.raises(InputError, match="nowhere"):
        results(tmp_path / "nowhere")


def test_some_rows_are_drawn_with_their_labels_and_their_table(out, tmp_path):
    rows = results(out).query("task == 'sg' and seed < 2")
    draw(Bars(interval="t"), rows).save(tmp_path / "table.tex")
    # The Transformer scores 0.40 and 0.47, and t is 12.706.
    assert (
        r"Transformer & 0.435 {[}0.00\textendash{}0.88{]} \\"
        in (tmp_path / "table.tex").read_text()
    )
    with pytest.raises(InputError, match="no column 'seed'"):
        draw(Bars(), rows.drop(columns="seed"))
    with pytest.raises(InputError, match="did you mean 'lstm'"):
        draw(Bars(labels={"lstn": "Ours"}), rows)
    with pytest.raises(InputError, match="two trials of one seed"):
        draw(Bars(), results(out).drop(columns="model.epochs"))


def test_describing_figures_loads_no_heavy_library_and_writing_up_no_framework(out):
    script = """
import sys, nested_models.analysis
assert not {"jinja2", "matplotlib", "pandas", "scipy"} & sys.modules.keys()
nested_models.results(sys.argv[1]), nested_models.compare("lstm", "transformer", sys.argv[1])
import reproduction.drawing
from nested_models.analysis import Bars, draw
draw(Bars(), nested_models.results(sys.argv[1], "apart"))
assert not {"keras", "tensorflow", "jax", "torch"} & sys.modules.keys()
"""
    subprocess.run([sys.executable, "-c", script, out], check=True, cwd=Path(__file__).parents[2])


def test_the_backend_tells_trials_apart_only_if_they_used_keras(fake, tmp_path, monkeypatch):
    for backend in ("tensorflow", "jax"):
        monkeypatch.setenv("KERAS_BACKEND", backend)
        fake.store(tmp_path, Experiment(backend, [JOVANOVICH, LSTM], [SG]), scores_of_one)
    found = results(tmp_path)[["model", "model.backend"]].fillna("").to_numpy().tolist()
    assert sorted(found) == [["jovanovich", ""], ["lstm", "jax"], ["lstm", "tensorflow"]]
