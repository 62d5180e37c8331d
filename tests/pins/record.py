"""Pins: what a trial id stands for. A file of pins only ever grows.

Each line has a case's name, the ids of trials that it decides, and values by key. It binds for as
long as any one of those ids is in use.
"""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from nested_models import Experiment

FOLDER = Path(__file__).parent
TOLERANCE = 2e-5
"""Relative, on the values of a learning curve. All else must be equal."""


class Pin(NamedTuple):
    case: str
    ids: Sequence[str]
    values: dict[str, Any]


def ids(models, tasks, seed=0):
    """On the backend that `KERAS_BACKEND` names."""
    return [trial.id for trial in Experiment("pins", models, tasks, [seed]).trials()]


def check(file, pin):
    """Fail unless the values are pinned under each of the ids."""
    assert not _is_new(file, pin), (
        f"{pin.case} has an id or a setting with no pin. If that is meant, run "
        f"python -m tests.pins {file.stem}"
    )


def add(file, pin):
    """Append a pin if it is new. Fail if one of its ids stands for other values."""
    if _is_new(file, pin):
        with file.open("a", encoding="utf-8") as lines:
            print(json.dumps(pin._asdict()), file=lines)


def _is_new(file, pin):
    lines = file.read_text(encoding="utf-8").splitlines() if file.exists() else []
    earlier = [Pin(**json.loads(line)) for line in lines]
    values = json.loads(json.dumps(pin.values))
    unpinned = {(trial_id, key) for trial_id in pin.ids for key in values}
    for old in (old for old in earlier if set(old.ids) & set(pin.ids)):
        for key in (key for key in old.values if key in values):
            assert _agree(old.values[key], values[key], key == "curve"), (
                f"{pin.case}: {key} changed under the same trial id. Undo the change, or raise the "
                f"revision of the class that decides it\nwas {old.values[key]}\nnow {values[key]}"
            )
            unpinned -= {(trial_id, key) for trial_id in old.ids}
    return bool(unpinned)


def _agree(old, new, is_curve):
    if not is_curve:
        return old == new
    return len(old) == len(new) and all(
        a[:-1] == b[:-1] and abs(a[-1] - b[-1]) <= TOLERANCE * abs(a[-1])
        for a, b in zip(old, new, strict=True)
    )
