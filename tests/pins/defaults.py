"""The settings of each preset. Ids leave defaults out, so a changed one needs a revision."""

from nested_models import models, tasks
from tests.pins.data import UNRELATED_MODELS
from tests.pins.record import FOLDER, Pin, ids

FILE = FOLDER / "defaults.jsonl"
SIZES = ("tiny", "medium", "large", "base")
CASES = (
    models.MODELS
    | {f"bert size={size}": models.BERT.replace(size=size) for size in SIZES}
    | tasks.TASKS
)


def pin(case):
    part = CASES[case]
    if isinstance(part, tasks.Task):
        return Pin(case, ids(UNRELATED_MODELS, [part]), part.flat())
    values = part.flat()
    if isinstance(part, models.Bert):
        values["resolved"] = part.resolved
    return Pin(case, ids([part], [tasks.SG, tasks.COPY_DETECTION]), values)
