"""Models that bind, and the working memories, are inspected or else refused in plain words."""

import numpy as np
import pytest

from nested_models import InputError, inspection
from nested_models.models import BINDER, ESBN, JOVANOVICH, OL_IP, STATE_MARKERS, TWO_LEVEL

TINY = {"epochs": 0, "width": 8, "layers": 1}
INSPECTIONS = {
    "vectors": inspection.word_vectors,
    "attention": lambda trial: inspection.attention_maps(trial).table,
    "gates": lambda trial: inspection.gate_steps(trial).table,
    "roles": lambda trial: inspection.probe(trial, "role").table,
    "closest": lambda trial: inspection.closest_filler_test(trial, by="letters").table,
}


@pytest.mark.parametrize(
    ("model", "possible"),
    [
        (BINDER.replace(TINY), "attention roles closest"),
        (ESBN.replace(TINY), "attention roles closest"),
        (OL_IP.replace(TINY), "vectors attention roles closest"),
        (TWO_LEVEL.replace(epochs=0), "closest"),
        (JOVANOVICH.replace(episodes=0, hrr_length=16), "gates closest"),
    ],
    ids=lambda value: getattr(value, "name", ""),
)
def test_what_can_be_inspected(model, possible, finished, indirection):
    if "outer" in dict(model):
        model = model.replace(outer=indirection.model.outer)
    trial = finished(model, indirection.task)
    for name, inspect in INSPECTIONS.items():
        if name in possible.split():
            assert not inspect(trial).empty, name
        else:
            with pytest.raises(InputError, match=f"{model.name}/nf/1000 has no "):
                inspect(trial)


def test_attention_under_state_markers_is_that_of_the_pass_which_has_them(finished, task):
    trial = finished(STATE_MARKERS.replace(TINY), task)
    before = inspection.attention_maps(trial, kind="encoder").table["weight"]
    names = trial.keras_models()["model"].encoder.state_markers.names.table
    names.assign(-names.numpy())
    after = inspection.attention_maps(trial, kind="encoder").table["weight"]
    assert not np.allclose(before, after, atol=1e-3)
