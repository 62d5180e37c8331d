"""The audit's examples and questions, and its judgement of a solver that slips."""

from hashlib import sha256

from nested_models.auditing.battery import BATTERY
from tests.auditing import solvers
from tests.pins.data import UNRELATED_MODELS
from tests.pins.record import FOLDER, Pin, ids

FILE = FOLDER / "audits.jsonl"
CASES = {name: task.replace(examples=2_000, train_size=200) for name, task in BATTERY.items()}


def pin(case):
    data = (task := CASES[case]).data(0)
    found = task.evaluate_predictor(solvers.solver(data, solvers.slips(0.05)), data, 0).findings
    parts = {split: [str(e.input) for e in own] for split, own in data.splits.items()}
    parts["checks"] = [(name, own["holds"], own["pattern"]) for name, own in found.items()]
    hashes = {key: sha256(repr(value).encode()).hexdigest()[:16] for key, value in parts.items()}
    defaults = {key: str(value) for key, value in BATTERY[case].flat().items()}
    return Pin(case, ids(UNRELATED_MODELS, [task, BATTERY[case]]), hashes | defaults)
