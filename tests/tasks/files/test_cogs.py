import pytest

from nested_models.tasks.files import Cogs

ROWS = [
    ("Ann ran .", "run . agent ( x _ 1 , Ann )", "prim_to_subj_proper"),
    ("Bob ran .", "run . agent ( x _ 1 , Bob )", "prim_to_subj_proper"),
    ("Cy ate .", "eat . agent ( x _ 1 , Cy )", "obj_to_subj_proper"),
    ("Di sang .", "sing . agent ( x _ 1 , Di )", "pp_recursion"),
]


@pytest.mark.parametrize("line", ["{}\t{}\t{}\n", '"{}"\t"{}"\t"{}"\r\n', '{},"{}",{}\n'])
def test_each_case_and_each_kind_of_case_gets_its_own_accuracy(line, tmp_path):
    (tmp_path / "train.tsv").write_text("Ed ran .\trun . agent ( x _ 1 , Ed )\tin_distribution\n")
    (tmp_path / "gen.tsv").write_text("".join(line.format(*row) for row in ROWS))
    task = Cogs(train=tmp_path / "train.tsv", test=tmp_path / "gen.tsv")
    data = task.data(0)
    right = [example.target for example in data.test]
    scores = task.score(data.test, [right[0], right[0], right[2], right[0]])
    expected = {
        "accuracy": 1 / 2,
        "lexical_accuracy": 2 / 3,
        "structural_accuracy": 0,
        "prim_to_subj_proper_accuracy": 1 / 2,
        "obj_to_subj_proper_accuracy": 1,
        "pp_recursion_accuracy": 0,
    }
    assert scores.items() >= expected.items()
    assert "lexical_accuracy" not in task.score(data.train, [data.train[0].target])
