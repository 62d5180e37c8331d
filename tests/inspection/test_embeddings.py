import numpy as np
import pytest

from nested_models import InputError
from nested_models.inspection import neighbours, projection, word_vectors


def test_outer_vectors_follow_their_words(indirection):
    vectors = word_vectors(indirection, "ab e\u0301$ ab")
    assert list(vectors.index) == ["ab", "é$"]
    np.testing.assert_allclose(vectors, indirection.predictor.outer.encode(["ab", "é$"]))


def test_token_vectors_are_the_rows_that_the_encoder_looks_up(translator):
    predictor = translator.predictor
    ids = predictor.layout.inputs([translator.parse("t 0")])["source"]
    looked_up = np.asarray(predictor.network.model.encoder.embedding(ids))[0, 1:3]
    np.testing.assert_allclose(word_vectors(translator, "t 0"), looked_up, atol=1e-6)


def test_projection_is_the_singular_value_decomposition(indirection):
    table = projection(indirection).table
    vectors = word_vectors(indirection, list(table["word"])).to_numpy(float)
    left, sizes, _ = np.linalg.svd(vectors - vectors.mean(axis=0), full_matrices=False)
    np.testing.assert_allclose(table[["x", "y"]].abs(), abs(left * sizes)[:, :2], atol=1e-8)


def test_projection_sets_the_novel_fillers_apart(indirection):
    test = indirection.task.data(1000).test
    novel = {example.target[place] for example in test for place in example.withheld}
    table = projection(indirection).table
    assert set(table[table["group"] == "Not in training"]["word"]) == novel


def test_a_word_in_two_groups_has_one_place(indirection):
    table = projection(indirection, {"one": "aa ab", "two": ["ab", "bb"]}).table
    assert list(table["word"]) == ["aa", "ab", "ab", "bb"]
    assert table["x"][1] == table["x"][2] != table["x"][0]


def test_neighbours_are_those_of_a_full_search(indirection):
    vectors = word_vectors(indirection, indirection.schema.words)
    distance = {w: np.linalg.norm(vectors.loc[w] - vectors.loc["ab$"]) for w in vectors.index}
    itself, *nearest = sorted(distance, key=distance.get)[:4]
    table = neighbours(indirection, "ab$", count=3).table
    assert (itself, list(table["neighbour"])) == ("ab$", nearest)
    np.testing.assert_allclose(table["distance"], [distance[w] for w in nearest], rtol=1e-3)


def test_a_missing_letter_counts_as_a_different_one(indirection):
    table = neighbours(indirection, "ab", among="ab abb ba bab").table
    assert dict(table[["neighbour", "letters_apart"]].to_numpy()) == {"abb": 1, "ba": 2, "bab": 3}


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda trial: word_vectors(trial, "abz"), "'z' is outside the alphabet"),
        (lambda trial: word_vectors(trial, " "), "at least one word"),
        (lambda trial: projection(trial, "aa ab aa"), "at least 3 distinct"),
        (lambda trial: neighbours(trial, count=0), "at least one neighbour"),
        (lambda trial: neighbours(trial, "aa", among="aa"), "other than 'aa'"),
    ],
)
def test_bad_words_are_refused(indirection, ask, message):
    with pytest.raises(InputError, match=message):
        ask(indirection)
