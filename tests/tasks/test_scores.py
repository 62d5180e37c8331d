import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import accuracy_score, precision_recall_fscore_support

from nested_models import InputError
from nested_models.tasks import Example, Input
from nested_models.tasks.scores import score


def sentence(text, withheld=()):
    words = tuple(text.split())
    return Example(Input(words), words, withheld=withheld)


def test_words_and_letters_worked_out_by_hand():
    examples = [sentence("apple mango lemon", (0,)), sentence("grape melon peach", (2,))]
    scores = score(examples, [("apply", "mango", "lemon"), ("grape", "melon", "peach")])
    assert scores == pytest.approx(
        {
            "accuracy": 1 / 2,
            "word_accuracy": 5 / 6,
            "letter_accuracy": 29 / 30,
            "withheld_word_accuracy": 1 / 2,
            "word_accuracy_role_1": 1 / 2,
            "word_accuracy_role_2": 1,
            "word_accuracy_role_3": 1,
            "withheld_word_accuracy_role_1": 0,
            "withheld_word_accuracy_role_3": 1,
        }
    )


@pytest.mark.parametrize(
    ("answer", "words", "letters"),
    [
        (("ab", "cd"), 1, 1),
        (("ab",), 1 / 2, 2 / 4),
        (("ab", "cd", "e"), 2 / 3, 4 / 5),
        (("ab", "cd", ""), 2 / 3, 4 / 5),
        (("a", "cde"), 0, 3 / 5),
        (("cd", "ab"), 0, 0),
        ((), 0, 0),
    ],
)
def test_missing_surplus_and_misplaced_are_wrong(answer, words, letters):
    scores = score([sentence("ab cd")], [answer])
    assert (scores["word_accuracy"], scores["letter_accuracy"]) == pytest.approx((words, letters))


def test_stopping_in_the_right_place_earns_nothing():
    """The published code counts the stop symbol as a sixth letter, and would give 1/6."""
    assert score([sentence("apple")], [("zzzzz",)])["letter_accuracy"] == 0


@given(st.lists(st.tuples(st.sampled_from("abc"), st.sampled_from("abcd")), min_size=1))
def test_class_scores_agree_with_scikit_learn(pairs):
    true, said = zip(*pairs, strict=True)
    scores = score([Example(Input(("x",)), label) for label in true], said)
    wanted = precision_recall_fscore_support(true, said, average="macro", zero_division=0)[:3]
    assert [scores[m] for m in ("precision", "recall", "f1")] == pytest.approx(wanted)
    assert scores["accuracy"] == pytest.approx(accuracy_score(true, said))


def test_a_constant_answer_scores_as_in_the_paper():
    scores = score([Example(Input(("x",)), label) for label in "TTFF"], "TTTT")
    assert [scores[m] for m in ("precision", "recall", "f1")] == pytest.approx([0.25, 0.5, 1 / 3])


def test_unseen_examples_lengths_and_the_opposite_operation():
    def copy(text, seen):
        tokens = tuple(text)
        return Example(Input(tokens), tokens, opposite=tokens[::-1], seen=seen, length=len(text))

    examples = [copy("ab", True), copy("cd", False), copy("abc", False), copy("bcd", False)]
    scores = score(examples, [tuple(text) for text in ("ab", "dc", "abc", "bbb")])
    assert scores["seen_share"] == scores["opposite_rate"] == 1 / 4
    assert scores["unseen_accuracy"] == pytest.approx(1 / 3)
    assert scores["accuracy_length_2"] == scores["accuracy_length_3"] == 1 / 2


def test_too_few_predictions_are_refused():
    """The published OT/IL script scores 10 of its 100 test sentences."""
    with pytest.raises(InputError, match="10 predictions for 100 examples"):
        score([sentence("a b")] * 100, [("a", "b")] * 10)
