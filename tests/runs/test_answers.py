"""Whatever `predict` returns is scored as plain answers, or fails the trial with the cause."""

import json
from enum import StrEnum
from itertools import repeat

import numpy as np
import pandas as pd
import pytest

from nested_models import InputError, load
from nested_models.errors import TrainingError
from nested_models.runs.answers import CheckedPredict
from nested_models.tasks import SAME_DIFFERENT, Input, Schema

INPUTS = [Input(("a", "b")), Input(("b", "a"))]
CLASSES = Schema("classification", ("a", "b"), classes=("no", "yes"))
SEQUENCES = Schema("sequence", ("a", "b"))
Label = StrEnum("Label", ["yes", "no"])


@pytest.fixture
def checked(odd):
    return lambda returned, schema: CheckedPredict(odd.Answering(lambda _: returned), schema)


@pytest.mark.parametrize(
    "returned",
    [
        ("yes", "no"),
        np.array(["yes", "no"]),
        [np.str_("yes"), np.array("no")],
        pd.Series(["yes", "no"], index=[1, 0]),
        iter(["yes", "no"]),
        list(Label),
    ],
)
def test_classes_in_any_container(returned, checked):
    answers = checked(returned, CLASSES)(INPUTS)
    assert [(type(answer), answer) for answer in answers] == [(str, "yes"), (str, "no")]


@pytest.mark.parametrize(
    "returned",
    [
        [["a", "b"], ["b", "b"]],
        np.array([["a", "b"], ["b", "b"]]),
        [np.array(["a", "b"]), (np.str_("b"), "b")],
        map(iter, ["ab", "bb"]),
    ],
)
def test_sequences_in_any_container(returned, checked):
    assert repr(checked(returned, SEQUENCES)(INPUTS)) == "[('a', 'b'), ('b', 'b')]"


@pytest.mark.parametrize(
    ("returned", "schema", "message"),
    [
        (None, CLASSES, "returned None; .* a class name"),
        ("no", CLASSES, "returned 'no'"),
        ({"yes", "no"}, CLASSES, "must return a list"),
        (["no"], CLASSES, "1 answers for 2 inputs, such as 'no'"),
        (repeat("no"), CLASSES, "more than 2 answers"),
        ([0, 1], CLASSES, "'a b' with 0; .* a class name .*'no'"),
        ([True, True], CLASSES, "with True"),
        (np.full((2, 2), 0.5), CLASSES, r"with \[0.5, 0.5\]"),
        ([("a",), ("a", 1)], SEQUENCES, r"'b a' with \('a', 1\); .* a sequence of tokens"),
        (["a b", "b a"], SEQUENCES, "with 'a b'"),
        ([{"a": 1}, {"a": 1}], SEQUENCES, "with {'a': 1}"),
        ([[b"a"], [b"a"]], SEQUENCES, r"with \[b'a'\]"),
    ],
)
def test_a_wrong_type_or_count_shows_an_answer_and_what_was_wanted(
    returned, schema, message, checked
):
    with pytest.raises(TrainingError, match=message):
        checked(returned, schema)(INPUTS)


def test_a_models_refusal_passes_through(checked):
    refusal = InputError("too long")

    def lazily():
        yield "no"
        raise refusal

    with pytest.raises(InputError) as raised:
        checked(lazily(), CLASSES)(INPUTS)
    assert raised.value is refusal


def test_tokens_that_are_all_foreign_get_a_warning(checked):
    predict = checked([("A", "B"), ("B", "A")], SEQUENCES)
    predict(INPUTS)
    assert predict.warnings() == ["no token of its answers, such as 'B', is one of the task's"]


def test_arrays_are_scored_stored_and_predicted_as_plain_tokens(odd, ran):
    done = ran(odd.InArrays())
    assert done.records[0].scores["test"]["accuracy"] == 1
    trained = load("in_arrays/sg/0", done.out)
    stored = json.loads((trained.folder / "predictions.jsonl").read_text().splitlines()[0])
    assert stored["prediction"] == stored["input"]
    assert repr(trained.predict(["tom ate figs"])) == "[('tom', 'ate', 'figs')]"


def test_integer_tokens_fail_the_trial(odd, ran):
    done = ran(odd.Numbering())
    assert not done.records
    assert "with (4, 5, 6); an answer must be a sequence of tokens" in done.errors[0]


def test_foreign_classes_get_one_warning_and_a_note(odd, ran):
    done = ran(odd.Shouting(), SAME_DIFFERENT.replace(train_size=4, test_size=4), seeds=2)
    [note] = done.records[1].notes
    assert "such as 'TRUE'" in note
    assert "['Different', 'Same']" in note
    assert done.warnings == [f"shouting on same_different: {note}"]
