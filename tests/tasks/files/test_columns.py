"""`--columns`, from Python and in each command that takes it."""

import json

import pytest

from nested_models.errors import InputError
from nested_models.settings import describe, digest, rebuild
from nested_models.tasks.base import Example, Input
from nested_models.tasks.files import FileTask

FORMS = "sing\tsang\tV;PST\nfoot\tfeet\tN;PL\n"


@pytest.fixture
def shell(cli, tmp_path, monkeypatch):
    """Runs a command in the folder of the files, and gives its status and all that it said."""
    monkeypatch.chdir(tmp_path)

    def run(command):
        status, *said = cli(*command.split())
        return status, "".join(said)

    return run


@pytest.mark.parametrize(
    ("content", "columns"),
    [
        ("sing\tsang\tV;PST\n", "input=1,target=2,pair=3"),
        ("V;PST,sang,sing\n", "pair=1, target=2, input=3"),
        ('input;output;x\nsing;sang;"V;PST"\n', "input=1,target=2,pair=3"),
        ("Verbs\nLemma,Past form,target\nsing,sang,V;PST\n", "input=lemma,target=Past form,pair=3"),
        ('{"a": "sing", "B": "sang", "input": "V;PST"}', "input=a,target=b,pair=input"),
    ],
)
def test_columns_by_name_or_number(write, content, columns):
    task = FileTask(train=write(content), test=write(content), columns=columns)
    assert task.data(0).train == [Example(Input(("sing",), ("V;PST",)), "sang")]


@pytest.mark.parametrize(
    ("content", "columns", "message"),
    [
        (FORMS, "input=1", "write input=COL,target=COL"),
        (FORMS, "input=0,target=1", "number from 1"),
        (FORMS, "input=1,target=1", "each with its own"),
        (FORMS, "input=1,target=2,input=3", "write input=COL"),
        (FORMS, "input=1,target=4", "line 1: there is no column 4, but only 3"),
        ("input,target\na,b\n", "input=lemma,target=form", "but found 'input', 'target'"),
        ("a,b\nwell, then,c\nd,e\n", "input=1,target=2", "line 2: 3 fields, but line 1 has 2"),
        ("a,b;c\n", "input=1,target=2", "commas or semicolons could be the separator"),
    ],
)
def test_bad_columns(write, content, columns, message):
    with pytest.raises(InputError, match=message):
        FileTask(train=write(content), test=write(content), columns=columns).data(0)


def test_columns_decide_the_identity_and_their_spelling_does_not(write):
    one, same, other = (
        FileTask(train=write(FORMS), test=write(FORMS), columns=columns)
        for columns in ("input=1,target=2", "Target=2, input=1", "input=2,target=1")
    )
    assert digest(one) == digest(same) != digest(other)
    assert rebuild(describe(other)).data(0).train[0] == Example(Input(("sang",)), "sing")


def test_each_command_takes_columns(shell, write, tmp_path):
    write(FORMS, "forms")
    write("sang\nfoots\n", "said")
    flags = "--train forms --test forms --columns input=1,target=2"
    assert "    foot -> feet\n" in shell("check forms --columns input=1,target=2")[1]
    assert "accuracy 0.5000" in shell("score forms said --columns input=1,target=2")[1]
    assert shell(f"run --models transformer {flags} --dry-run")[0] == 0
    assert shell(f"data {flags} --out new")[0] == 0
    first = (tmp_path / "new/train.jsonl").read_text().splitlines()[0]
    assert json.loads(first) == {"input": ["sing"], "target": "sang"}


@pytest.mark.parametrize("content", [FORMS, "sing\tsang\nfoot\tfeet\n", "lemma,form\nox,oxen\n"])
def test_check_shows_the_flag_for_a_table_of_unknown_columns(shell, write, content):
    _, said = shell(f"check {write(content).name}")
    assert "--columns input=COL,target=COL" in said
    assert "sentence file" not in said


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("data --out new", "name a task, or give --train and --test"),
        ("data --train train.jsonl --out new", "give both --train and --test"),
        ("data nf --columns input=1,target=2 --out new", "--columns needs your own examples"),
        ("data --train train.jsonl --test train.jsonl --out .", "the export would overwrite it"),
    ],
)
def test_bad_exports(shell, write, command, message):
    write('{"input": "a", "target": "b"}', "train.jsonl")
    status, said = shell(command)
    assert status == 2
    assert message in said
