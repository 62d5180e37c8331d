import numpy as np
import pytest

from nested_models import InputError
from nested_models.tasks import ASSIGNMENTS, REBINDING, RECALL

FEW = {"train_size": 600, "test_size": 90}
both = pytest.mark.parametrize("task", [RECALL, ASSIGNMENTS], ids=lambda task: task.name)


def symbols(examples):
    return {token for example in examples for token in example.input.tokens} - set(".,=?")


def test_each_key_is_asked_once_and_recalls_the_value_after_its_first_place():
    data = RECALL.replace(FEW, test_pairs=20).data(0)
    for split, pairs, length in ((data.train, 4, 64), (data.test, 20, 80)):
        for example in split:
            tokens = example.input.tokens
            asked = [tokens[at - 1] for at, token in enumerate(tokens) if token == "?"]
            assert sorted(asked) == sorted(set(tokens[: 2 * pairs : 2]))
            assert example.target == tuple(tokens[tokens.index(key) + 1] for key in asked)
            assert (len(asked), len(tokens)) == (pairs, length)


def test_a_querys_chance_of_a_slot_falls_as_one_over_its_number():
    examples = RECALL.replace(pairs=1, length=10, train_size=5_000, test_size=1).data(0).train
    slots = np.bincount([example.input.tokens.index("?") // 2 - 1 for example in examples])
    assert slots / 5_000 == pytest.approx(np.array([12, 6, 4, 3]) / 25, abs=0.02)


def test_assignments_run_as_python_give_the_target():
    data = ASSIGNMENTS.replace(FEW, test_depth=5, distractors=2).data(0)
    for example in (*data.train, *data.test):
        *program, question = str(example.input).split(" , ")
        scope = {value: value for value in data.schema.symbols if value.startswith("v")}
        exec("\n".join(program), scope)
        assert example.target == (scope[question.removesuffix(" ?")],)
        assert len(program) == 3 * example.length
    assert [{e.length for e in split} for split in (data.train, data.test)] == [{1, 2, 3}, {5}]


def test_no_place_of_a_value_gives_the_answer_away():
    examples = ASSIGNMENTS.replace(train_size=3_000, test_size=1).data(0).train
    first = [example.input.tokens[2] == example.target[0] for example in examples]
    assert np.mean(first) == pytest.approx(0.5, abs=0.04)


@both
def test_withheld_symbols_are_all_that_the_test_uses(task):
    task = task.replace(FEW, symbols=64, withheld=24)
    data = task.data(0)
    assert (len(symbols(data.train)), len(symbols(data.test))) == (40, 24)
    assert symbols(data.train).isdisjoint(symbols(data.test))
    inner = task.shifted_validation(data, np.random.default_rng(0))
    assert symbols(inner.train).isdisjoint(symbols(inner.test))
    assert symbols([*inner.train, *inner.test]) <= symbols(data.train)


@both
def test_too_few_withheld_symbols_are_refused(task):
    with pytest.raises(InputError, match="leaves the test 2, and it needs"):
        task.replace(withheld=2)


def test_a_test_set_that_training_covers_is_mentioned():
    (warning,) = RECALL.replace(FEW, symbols=4, pairs=1, length=0).data(0).warnings
    assert "100% of the test inputs are in training too" in warning
    assert not RECALL.replace(FEW).data(0).warnings


def test_chance_on_a_rule_is_that_of_guessing_among_the_values_in_the_input():
    task = REBINDING.replace(min_size=3, max_size=3, train_size=10, eval_size=0, test_size=200)
    assert 1 / 3 < task.chance(task.data(0)) < 1 / 2  # Three statements set two or three values.
