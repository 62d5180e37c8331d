import pytest

from nested_models import InputError
from nested_models.tasks.files import FileTask, score_files, summarise_files


@pytest.fixture
def file(tmp_path):
    def write(name, text):
        (tmp_path / name).write_text(text)
        return tmp_path / name

    return write


def test_quoted_predictions_score_as_plain_ones(file):
    test = file("test.jsonl", '{"input": ["a", "b"], "target": ["b", "a"]}\n')
    assert score_files(test, file("said.csv", '"b a"\n')).scores["accuracy"] == 1


def test_labelled_sentences_are_not_taken_for_a_sentence_file(file):
    with pytest.raises(InputError, match="names the columns 'input' and 'target'"):
        list(summarise_files([file("x.csv", "sentence,label\nthe cat sat,1\nsat cat the,0\n")]))


def test_a_test_set_that_copies_new_words_gets_no_warning(file):
    train = file("train.csv", "input,target\na b,b a\nb c,c b\n")
    test = file("test.csv", "input,target\nx y,y x\n")
    assert not FileTask(train=train, test=test).data(0).warnings


def test_files_of_different_tasks_get_a_warning(file):
    train = file("train.csv", "input,target\na b,b a\nb c,c b\n")
    test = file("test.csv", "input,label\na c,TRUE\nc a,FALSE\n")
    assert "share no token" in "".join(FileTask(train=train, test=test).data(0).warnings)
