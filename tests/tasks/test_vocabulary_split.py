from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nested_models import InputError
from nested_models.tasks import (
    COPY_DETECTION,
    COPY_REVERSE,
    COPY_REVERSE_DETECTION,
    REPETITION_DETECTION,
    VOCABULARY_TASKS,
    Example,
    Input,
    VocabularySplit,
)

SMALL = {"train_size": 400, "eval_size": 100, "test_size": 200}
VOCABULARIES = {
    0: ("abcdefghij01234", "klmnopqrst56789", ""),
    10: ("abcdefghij", "klmnopqrst", "0123456789"),
    20: ("abcde", "fghij", "klmnopqrst0123456789"),
}
every_task = pytest.mark.parametrize("task", VOCABULARY_TASKS, ids=lambda task: task.name)


def right_answer(name, first, second):
    if name == "copy_detection":
        assert len(first) == len(second)
        return str(first == second)
    if name == "repetition_detection":
        return str(max(Counter(first).values()) > 1)
    if name == "copy_reverse_detection":
        assert (second == first) != (second == first[::-1])
        return "Copy" if second == first else "Reverse"
    marker, *tokens = first
    assert tokens != tokens[::-1]
    return tuple(tokens if marker == "Copy" else reversed(tokens))


def is_first_class(example):
    return example.target in ("True", "Copy") or example.input.tokens[0] == "Copy"


def symbols(example):
    return {*example.input.tokens, *(example.input.pair or ())} - {"Copy", "Reverse"}


@every_task
@settings(max_examples=8)
@given(seed=st.integers(1_000, 10**6), mix=st.floats(0, 0.5), shared=st.sampled_from([0, 10, 20]))
def test_labels_are_right_and_the_test_set_is_flipped(task, seed, mix, shared):
    data = task.replace(SMALL, mix=mix, shared=shared).data(seed)
    v1, v2, vs = map(set, VOCABULARIES[shared])
    for name, examples in data.splits.items():
        assert len(examples) == SMALL[f"{name}_size"] == 2 * sum(map(is_first_class, examples))
        for example in examples:
            assert example.target == right_answer(task.name, *example.input)
            assert 1 <= example.length <= 10
            assert symbols(example) <= v1 | vs or symbols(example) <= v2 | vs
    assert all(symbols(e) <= (v2 if is_first_class(e) else v1) for e in data.test)
    assert set().union(*map(symbols, data.train)) == v1 | v2 | vs == set(data.schema.symbols)
    trained = {example.input for example in data.train}
    assert all(example.seen == (example.input in trained) for example in data.test)


@every_task
@pytest.mark.parametrize("mix", [0, 0.01, 0.1, 0.5])
def test_mix_is_the_share_of_swapped_pairs(task, mix):
    train = task.replace(SMALL, train_size=8_000, mix=mix).data(1_000).train
    swapped = [is_first_class(e) != (symbols(e) <= set(VOCABULARIES[0][0])) for e in train]
    assert swapped[::2] == swapped[1::2]
    four_deviations = 4 * (mix * (1 - mix) / 4_000) ** 0.5
    assert abs(sum(swapped) / 8_000 - mix) <= four_deviations


def test_the_defaults_are_the_papers():
    data = REPETITION_DETECTION.data(0)
    assert [len(split) for split in data.splits.values()] == [16_000, 4_000, 20_000]
    lengths = {t: {e.length for e in data.train if e.target == t} for t in ("True", "False")}
    assert lengths == {"True": set(range(2, 11)), "False": set(range(1, 11))}


def test_a_near_miss_differs_in_one_token():
    train = COPY_DETECTION.replace(SMALL, near_miss=True).data(0).train
    misses = [e.input for e in train if e.target == "False"]
    assert {sum(a != b for a, b in zip(*pair, strict=True)) for pair in misses} == {1}


def test_own_vocabularies_and_longer_test_examples():
    task = COPY_REVERSE.replace(SMALL, v1="cat dog", v2="xyz", vs="01", test_max_length=14)
    data = task.data(0)
    assert task.shared == 2
    assert data.schema.symbols == ("0", "1", "cat", "dog", "x", "y", "z")
    assert [max(e.length for e in split) for split in (data.train, data.test)] == [10, 14]


def test_a_new_task_is_one_rule():
    class EndsAsItBegins(VocabularySplit):
        def example(self, first, draw):
            tokens = draw.tokens()
            return (
                Example(Input(tokens), str(first)) if (tokens[0] == tokens[-1]) == first else None
            )

    data = EndsAsItBegins(**SMALL).data(0)
    assert data.schema.classes == ("False", "True")
    assert min(e.length for e in data.train if e.target == "False") == 2


@pytest.mark.parametrize(
    ("task", "changes", "message"),
    [
        (COPY_DETECTION, {"mix": 0.6}, "mix=0.6"),
        (COPY_DETECTION, {"mix": -0.1}, "mix=-0.1"),
        (COPY_DETECTION, {"mix": "nan"}, "mix=nan"),
        (COPY_DETECTION, {"shared": 7}, "choose 0, 10 or 20"),
        (COPY_DETECTION, {"v1": "abk"}, "overlap: k"),
        (COPY_DETECTION, {"v1": "a", "v2": "b"}, "no example of the second class"),
        (COPY_DETECTION, {"min_length": 11}, "below min_length"),
        (COPY_DETECTION, {"train_size": 10**8}, "less than or equal"),
        (COPY_REVERSE, {"v1": "Copy cat"}, "overlap: Copy"),
        (COPY_REVERSE_DETECTION, {"max_length": 1}, "no example of the first class"),
        (REPETITION_DETECTION, {"min_length": 16, "max_length": 20}, "of the second class"),
    ],
)
def test_what_cannot_work_is_refused(task, changes, message):
    with pytest.raises(InputError, match=message):
        task.replace(SMALL | changes).data(0)
