"""The interchange test, on networks whose mechanism is set by hand."""

import numpy as np
import pytest

from nested_models import InputError, hooks, load
from nested_models.inspection import interchange
from nested_models.models import JOVANOVICH, Predictor
from nested_models.tasks import FC, NF


class Wired(Predictor):
    """One layer of hard attention over one-hot words. At each step its query is a position, or
    the token before the word that is wanted; `decoder.value` is the word that comes back."""

    def __init__(self, schema, by):
        self.tokens, self.by, self.is_query = ["", *schema.tokens], by, bool(schema.markers)

    def predict(self, inputs):
        ids = np.array([[self.tokens.index(token) for token in own.tokens] for own in inputs])
        words = np.eye(len(self.tokens))[ids]
        before = np.eye(len(self.tokens))[np.pad(ids[:, :-1], [(0, 0), (1, 0)])]
        positions = np.broadcast_to(np.eye(ids.shape[1]), (*ids.shape, ids.shape[1]))
        keys = positions if self.by == "position" else before
        wanted = [range(ids.shape[1]) for _ in inputs]
        if self.is_query:
            wanted = [[t.index(t[0].replace("Query", "Role")) + 1] for t, _ in inputs]
        queries = np.stack([own[list(steps)] for own, steps in zip(keys, wanted, strict=True)])
        hooks.tap(None, "decoder.idle", queries)
        queries = hooks.tap(None, "decoder.query", queries)
        values = hooks.tap(None, "decoder.value", queries @ keys.swapaxes(1, 2) @ words)
        return [tuple(self.tokens[number] for number in row) for row in values.argmax(axis=-1)]

    def save(self, folder):
        raise NotImplementedError


def wired(finished, task, by):
    trial = load(finished(JOVANOVICH.replace(episodes=0, hrr_length=16), task).folder)
    trial.predictor = Wired(trial.schema, by)
    return trial


@pytest.mark.parametrize("by", ["position", "symbol"])
@pytest.mark.parametrize("task", [NF, FC.replace(form="query")], ids=["plain", "query"])
@pytest.mark.parametrize("split", ["train", "test"])
def test_each_mechanism_gets_its_own_outcome(by, task, split, finished):
    table = interchange(wired(finished, task, by), split, pairs=30).table.set_index("site")
    assert list(table["pairs"]) == [30] * 3
    shares = table.drop(columns="pairs")
    assert list(shares.max(axis=1)) == [1] * 3
    assert dict(shares.idxmax(axis=1)) == {
        "decoder.idle": "unchanged",
        "decoder.query": by,
        "decoder.value": "answer",
    }


def test_it_has_a_picture(finished):
    assert "30 pairs" in interchange(wired(finished, NF, "symbol"), pairs=30).picture.caption


def test_what_cannot_be_tested_is_refused(classifier, lstm):
    with pytest.raises(InputError, match="no answer made of its input's words"):
        interchange(classifier)
    with pytest.raises(InputError, match="no sentences that it gets right"):
        interchange(lstm)
