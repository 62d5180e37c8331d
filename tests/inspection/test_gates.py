import numpy as np
import pytest

from nested_models import InputError
from nested_models.inspection import gate_steps, word_vectors

WORDS = ["aa", "b$", "éé"]


def outputs(table):
    return list(table[table["operation"] == "query"].drop_duplicates("step")["word"])


def test_trained_gates_give_each_role_a_stripe(indirection):
    table = gate_steps(indirection, " ".join(WORDS)).table
    assert outputs(table) == WORDS
    assert sorted(table[table["step"] == 3]["holds"]) == WORDS
    stored = table[(table["operation"] == "store") & table["input_open"]]
    assert list(stored["holds"]) == WORDS
    for side in ("input", "output"):
        assert ((table[f"{side}_margin"] > 0) == table[f"{side}_open"]).all()


def test_untrained_gates_are_shown_failing_as_the_model_does(finished, indirection):
    trial = finished(indirection.model.replace(episodes=0), indirection.task)
    [recalled] = trial.predictor.inner.recall([trial.parse(" ".join(WORDS))])
    vectors = word_vectors(trial, WORDS)
    shown = outputs(gate_steps(trial, " ".join(WORDS)).table)
    assert shown != WORDS
    np.testing.assert_allclose(vectors.reindex(shown, fill_value=0), recalled, atol=1e-6)


def test_another_inner_model_has_no_gates(lstm):
    with pytest.raises(InputError, match="ol_il/nf/1000 has no gates"):
        gate_steps(lstm)
