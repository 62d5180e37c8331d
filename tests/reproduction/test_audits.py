"""The repository's own figures/audits/."""

import json

import pytest

from reproduction import audits
from reproduction.checkout import AUDITS, Checkout


@pytest.mark.parametrize("model", audits.AUDITED)
def test_each_published_audit_is_of_todays_model_and_battery(model):
    kept = json.loads((Checkout.here().figures / AUDITS / f"{model}.json").read_text())
    assert kept["trials"] == audits.trial_ids(model), f"run `python -m reproduction audit {model}`"
    assert (list(kept["seeds"]), kept["examples"], kept["settings"]) == (
        ["0", "1", "2"],
        10_000,
        {},
    )
