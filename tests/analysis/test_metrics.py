import pytest

from nested_models.analysis.metrics import axis_title
from nested_models.tasks import SG


@pytest.mark.parametrize(
    ("metric", "title"),
    [
        ("f1", "Test F1"),
        ("unseen_accuracy", "Test unseen accuracy"),
        ("accuracy_length_40", "Test accuracy at length 40"),
        ("word_accuracy_role_1", "Test word accuracy in role 1"),
        ("my_length_3", "Test my_length_3"),
    ],
)
def test_built_in_metrics_are_put_in_words_and_others_keep_their_names(metric, title):
    assert axis_title("test", [metric]) == title


def test_a_role_filler_task_leads_with_word_accuracy_even_on_one_word_answers(fake):
    tasks = [SG.replace(form="query"), fake.Words()]
    grid = fake.grid([fake.Plain()], tasks, lambda _: {"test": {"accuracy": 1, "word_accuracy": 1}})
    assert [cell.headline for cell in grid.cells] == ["word_accuracy", "accuracy"]
