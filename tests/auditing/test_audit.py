"""Whole audits of models that need no training, and whose verdicts are known beforehand."""

import json
from html import escape
from itertools import pairwise
from pathlib import Path

import pytest

from nested_models import Experiment, InputError, audit, load, run
from nested_models.models import BuiltIn
from nested_models.runs.store import Store
from nested_models.settings.sources import import_file
from nested_models.tasks import COPY_DETECTION, Input
from tests.auditing.solvers import CD, CR, CRD, RD, solve
from tests.auditing.test_rules import NAMES, files

FILE = Path(__file__).with_name("patchy.py")
SMALL = {"task.train_size": 400, "task.eval_size": 20}
FLAGS = ["--examples=2000", *(f"--set={key}={value}" for key, value in SMALL.items())]
QUICK = {"settings": SMALL, "examples": 2_000, "workers": 1, "seeds": 1, "say": lambda line: None}
TASKS = ["sg", CD, RD, CRD, CR]


@pytest.fixture(scope="module")
def model():
    return import_file(FILE).model


@pytest.fixture(scope="module")
def audited(model, tmp_path_factory):
    out, said = tmp_path_factory.mktemp("store"), []

    def say(line):
        said.append((line, len(Store(out).trial_ids())))

    found = audit(model, out, **QUICK | {"tasks": TASKS, "say": say})
    return found, out, said, json.loads((found.page.parent / "audit.json").read_text())


def test_each_task_gets_its_verdict(audited):
    found, _, _, written = audited
    assert found.verdict == written["verdict"] == "inconclusive"
    assert found.verdicts == {name: task["verdict"] for name, task in written["tasks"].items()}
    assert found.verdicts == {
        "sg": "fails to learn",
        CD: "fails to learn",
        RD: "passes",
        CRD: "refused",
        CR: "passes",
    }
    assert found.refused == {CRD: "it cannot compare"}
    holds = {
        name: [own["holds"] for own in task["profile"].values()]
        for name, task in (written["tasks"] | {"all": written}).items()
    }
    assert holds == {
        "sg": [False, None, None],
        CD: [False, True, True, True],
        RD: [True, True, True, None],
        CRD: [None, None, None],
        CR: [True, True, True, None],
        "all": [False, None, None, None],
    }
    assert written["profile"]["rule"]["accuracy"] == found.profile["rule"].accuracy == 0


def test_longer_inputs_may_be_refused_before_or_after_training(audited):
    longer = {name: audited[3]["tasks"][name]["checks"]["longer"] for name in (RD, CR)}
    assert [check["holds"] for check in longer.values()] == [False, False]
    assert [check["refused"] for check in longer.values()] == ["too many tokens", "too few slots"]
    why = audited[3]["tasks"][CR]["profile"]["length"]["why"]
    assert why == "it refuses longer inputs: too few slots"


def test_a_failed_check_has_its_cell_and_its_smallest_input(audited):
    check = audited[3]["tasks"][CD]["checks"]["minimal_pairs"]
    assert check["holds"] is False
    assert check["worst"]["cell"].startswith("last position")
    assert check["worst"]["accuracy"] < 0.8 < 0.9 < check["accuracy"]
    first, second = (part.split() for part in check["counterexample"]["input"].split(" | "))
    assert (len(first), first[:-1]) == (8, second[:-1])
    assert (check["counterexample"]["expected"], check["counterexample"]["got"]) == (
        "False",
        "True",
    )


def test_the_terminal_the_page_and_the_file_agree(audited, cli):
    found, out, _, written = audited
    status, printed, _ = cli("audit", FILE, "--seeds=1", "--out", out, *FLAGS, "--tasks", *TASKS)
    assert status == 0
    assert "Every trial is finished already." in printed
    assert json.loads(found.files[1].read_text()) == written
    page, check = found.page.read_text(), written["tasks"][CD]["checks"]["minimal_pairs"]
    for text in (
        written["answer"],
        check["pattern"],
        check["counterexample"]["input"],
        f"{check['accuracy']:.3f}*",
        "Refuses Copy/reverse detection: it cannot compare",
        "length is open on Copying/reversal: it refuses longer inputs: too few slots",
    ):
        assert escape(text) in page
        assert text in printed
    assert written["answer"].startswith("Verdict: inconclusive (1 of 1 seeds), tested only on SG")
    assert "with task.train_size=400 and task.eval_size=20" in written["answer"]
    assert page.count("data:image/png") == 4
    assert (
        printed.index(written["answer"]) < printed.index("Profile of") < printed.index("Checks of")
    )
    names = {path.name for path in found.page.parent.glob("[!.]*")}
    heatmaps = {f"heatmap_{name}.png" for name in ("sg", CD, RD, CR)}
    assert names == {"audit.html", "audit.json", "results.csv", *heatmaps}
    assert escape("<b>Patchy") in page
    assert "<b>" not in page


def test_the_audits_trials_have_addresses_of_their_own(audited, model):
    task = COPY_DETECTION.replace(train_size=20, eval_size=0, test_size=20)
    run(Experiment("plain", [model], [task]), audited[1], workers=1)
    assert load("patchy/copy_detection/0", audited[1]).task == task
    assert load("patchy/audit/copy_detection/0", audited[1]).schema.max_input_length == 40


def test_a_verdict_of_binds_says_if_the_invariance_is_built_in(model, tmp_path):
    plain = audit(model.replace(right=True), tmp_path, **QUICK | {"tasks": [RD]})
    assert "built in" not in plain.answer
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(type(model), "built_in", BuiltIn("built in"), raising=False)
        found = audit(model.replace(right=True), tmp_path, **QUICK | {"tasks": [RD]})
    assert "Its invariance to renaming is built in" in found.answer


def test_examples_caps_all_predictions_of_a_right_model(model, tmp_path):
    counter = model.replace(tally=str(tmp_path / "tally"), right=True)
    found = audit(counter, tmp_path / "runs", **QUICK | {"tasks": [RD]})
    assert found.verdict == "binds"
    assert "tested only on Repetition detection (repetition_detection)" in found.answer
    assert 1_000 < sum(map(int, (tmp_path / "tally").read_text().split())) <= 2_000


@pytest.mark.usefixtures("no_workers")
def test_the_terminal_shows_no_verdict_if_every_trial_crashed(tmp_path, cli):
    flags = ["--tasks", "sg", "--seeds=1", "--set=model.crashes=true", "--out", tmp_path]
    status, printed, complaint = cli("audit", FILE, *flags)
    assert (status, "Verdict" in printed, "out of ideas" in complaint) == (1, False, True)


def test_a_model_that_crashes_is_inconclusive(model, tmp_path):
    found = audit(
        model.replace(crashes=True), tmp_path, **QUICK | {"tasks": ["sg"], "settings": {}}
    )
    assert "an unknown time" in str(found.estimate)
    assert (found.verdicts["sg"], found.page, len(found.failures)) == ("no result", None, 1)
    assert json.loads(found.files[1].read_text())["verdict"] == found.verdict == "inconclusive"
    assert any("RuntimeError: out of ideas" in note for note in found.profile_table.notes)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["transformr"], "did you mean 'transformer'"),
        (["gpt2"], "one from Hugging Face is hf:NAME"),
        (["lstm", "--set", "task.mix=0,0.1"], "an audit takes one value"),
        (["lstm", "--set", "model.epoch=1"], "did you mean 'model.epochs'"),
        (["lstm", "--set", "task.max_lenght=5"], "did you mean 'task.max_length'"),
        (["lstm", "--set", "task.test_size=100"], "has no effect on the tasks of this audit"),
        (["lstm", "--tasks", "recall", "--set", "task.mix=0.1"], "has no effect on the tasks"),
        (["lstm", "--set", "task.form=plain"], "copying the input solves the plain form"),
        (["lstm", "--tasks", "variabls"], "did you mean 'variables'"),
        (["lstm", "--tasks", str(FILE.parents[2] / "examples/own_task.py")], "write it as a Rule"),
        (["lstm", "--train", "train.csv"], "give both --train and --test"),
        (["lstm", "--workers", "0"], "workers=0"),
        (["lstm", "--examples", "0"], "examples=0"),
        (["lstm", "--tasks", "same_different"], "unknown task of the audit"),
        ([], "MODEL --export --predictions is required"),
        (["lstm", "--export", "questions"], "not allowed with"),
        (["--export", "questions", "--set", "model.epochs=1"], "an export has no model"),
        (["--predictions", "questions", "--tasks", "sg"], "--tasks does not go with"),
        (["--predictions", "nowhere"], "give a folder that --export wrote"),
    ],
)
def test_bad_usage_is_refused(arguments, message, tmp_path, cli, monkeypatch):
    monkeypatch.chdir(tmp_path)
    status, _, errors = cli("audit", *arguments)
    assert status == 2
    assert message in errors
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["shy_one", "ShyOne", "SHY"])
def test_one_of_several_models_is_picked_by_its_name_class_or_variable(name, tmp_path, cli):
    shy = "class ShyOne(Patchy):\n    def check(self, schema):\n        raise InputError('no')\n"
    (file := tmp_path / "two.py").write_text(f"{FILE.read_text()}\n{shy}SHY = ShyOne()\n")
    assert "this has patchy, shy_one" in cli("audit", file, "--out", tmp_path)[2]
    status, printed, _ = cli("audit", f"{file}:{name}", "--out", tmp_path)
    assert status == 0
    assert "Verdict: inconclusive (3 of 3 seeds)." in printed
    assert "Refuses SG, SA, FC, NF, Copy" in printed


def test_audit_takes_a_model_and_not_its_name():
    with pytest.raises(InputError, match="instance of Model"):
        audit("lstm")


def test_a_users_files_are_audited_on_a_worker(model, tmp_path, cli):
    task = files(tmp_path, target=lambda verb, row: row[::-1])
    flags = ["--train", task.train.path, "--test", task.test.path, "--seeds=1", "--workers=1"]
    flags += [f"--set=task.variables={' '.join(NAMES)}", "--out", tmp_path / "runs"]
    status, printed, _ = cli("audit", FILE, *flags)
    assert (status, "Verdict: binds (1 of 1 seeds), tested only on custom" in printed) == (0, True)


RULE_SOLVER = """
from nested_models.models import Model, Predictor

class Solver(Model, Predictor):
    uses_keras = False
    def fit(self, data, seed, context): return self
    def load(self, folder, schema): return self
    def save(self, folder): pass
    def predict(self, inputs):
        return [(t[t.index(t[-1]) + 1] if len(t) < 20 else t[0],) for t, _ in inputs]
"""


def test_a_new_rule_is_audited_here_and_through_an_export(tmp_path, cli, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (file := tmp_path / "solver.py").write_text(RULE_SOLVER)
    assert cli("new", "rule")[0] == 0
    flags = ["--tasks", "my_rule.py", "--seeds=1", *FLAGS]
    status, printed, _ = cli("audit", file, *flags, "--workers=1")
    assert (status, "Verdict: binds at trained lengths" in printed) == (0, True)
    assert "new_symbols holds (1.000), length fails" in printed.partition("Verdict")[0]
    assert cli("audit", "--export", "questions", *flags)[0] == 0
    rows = map(json.loads, Path("questions/after/0/questions.jsonl").read_text().splitlines())
    answers = import_file(file).Solver().predict([(row["input"], None) for row in rows])
    Path("questions/after/0/predictions.txt").write_text("\n".join(own for (own,) in answers))
    assert cli("audit", "--predictions", "questions")[0] == 0
    here, there = (
        json.loads(Path(f"runs/reports/audit_{name}/audit.json").read_text())["profile"]
        for name in ("solver", "questions")
    )
    assert here == there


@pytest.fixture
def answered(model, tmp_path, cli):
    """An export, with the model's answers beside its questions."""
    folder = tmp_path / "elsewhere"
    assert cli("audit", "--export", folder, "--seeds=1", "--tasks", "sg", CD, *FLAGS)[0] == 0
    for own in folder.glob("*/0"):
        rows = map(json.loads, (own / "questions.jsonl").read_text().splitlines())
        inputs = [Input(*(tuple(part) for part in row.values())) for row in rows]
        answers = (
            import_file(FILE).Answers(model, CD if inputs[0].pair else "roles").predict(inputs)
        )
        lines = (answer if isinstance(answer, str) else " ".join(answer) for answer in answers)
        (own / "predictions.txt").write_text("\n".join(lines))
    return folder


def test_an_export_gets_the_verdict_of_the_same_model_run_here(answered, audited, tmp_path, cli):
    status, printed, _ = cli("audit", "--predictions", answered, "--out", tmp_path)
    assert status == 0
    assert "Verdict: inconclusive" in printed
    written = json.loads((tmp_path / "reports/audit_elsewhere/audit.json").read_text())
    for name in ("sg", CD):
        assert written["tasks"][name]["profile"] == audited[3]["tasks"][name]["profile"]
        for check, here in audited[3]["tasks"][name]["checks"].items():
            there = written["tasks"][name]["checks"][check]
            assert there | {"counterexample": 0} == here | {"counterexample": 0}


def test_an_export_gives_no_answer_and_no_check_away(answered):
    own = answered / CD / "0"
    rows = list(map(json.loads, (own / "questions.jsonl").read_text().splitlines()))
    assert {tuple(row) for row in rows} == {("input", "pair")}
    labels = [solve(CD, (row["input"], row["pair"])) for row in rows]
    assert 0.45 < sum(a == b for a, b in pairwise(labels)) / len(rows) < 0.55
    assert 20 < sum(len(row["input"]) > 10 for row in rows[:200]) < 100
    names = ["eval.jsonl", "predictions.txt", "questions.jsonl", "schema.json", "train.jsonl"]
    assert sorted(path.name for path in own.iterdir()) == names


def test_missing_short_and_outdated_predictions_are_refused_by_name(answered, tmp_path, cli):
    def refusal():
        status, _, errors = cli("audit", "--predictions", answered, "--out", tmp_path / "runs")
        assert status == 2
        return errors

    assert "answers an earlier export" in cli("audit", "--export", answered)[2]
    settings, file = answered / "settings.json", answered / "sg/0/predictions.txt"
    text = settings.read_text()
    settings.write_text(text.replace('"examples": 2000', '"examples": 2100'))
    assert "sg/0/questions.jsonl: settings.json now gives other questions" in refusal()
    settings.write_text(text)
    file.write_text("\n".join(file.read_text().splitlines()[:-1]) + "\n")
    assert str(file) in refusal()
    file.unlink()
    assert f"{file} is missing" in refusal()


def test_the_time_is_given_once_the_first_trial_has_ended(audited):
    [line] = [line for line, _ in audited[2] if "will take" in line]
    assert line.startswith("4 trials on 1 worker will take about")
    assert line.endswith("rests on the first to finish, patchy/audit/sg/0.")
    assert audited[2][-4][0] == line  # The three other trials come after it.


def test_more_seeds_are_timed_from_stored_trials(audited, model):
    more = QUICK | {"tasks": TASKS, "seeds": 3, "estimate_only": True}
    records = [r for r in map(Store(audited[1]).record, Store(audited[1]).trial_ids()) if r.suite]
    found = audit(model, audited[1], **more).estimate
    assert found.seconds == pytest.approx(2 * sum(record.seconds for record in records))
    assert "rests on stored trials" in str(found)


def test_the_trial_that_gives_an_estimate_is_kept(model, tmp_path):
    found = audit(model, tmp_path, **QUICK | {"tasks": [RD], "estimate_only": True})
    [record] = Store(tmp_path).records()
    assert (found.estimate.seconds, found.page) == (record.seconds, None)
    assert audit(model, tmp_path, **QUICK | {"tasks": [RD]}).estimate.trials == 0
