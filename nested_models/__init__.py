"""Does a neural network bind variables, or has it memorised its symbols?

The public API is what `__all__` lists here and in `models`, `tasks`, `analysis`, `inspection` and
`layers`. Later versions keep it working. Every other module is internal, and may change.
"""

from nested_models.analysis import compare, results
from nested_models.auditing import audit
from nested_models.auditing.threshold import threshold
from nested_models.cli import main
from nested_models.errors import InputError, StoreError
from nested_models.explaining import explain
from nested_models.runs.experiment import Experiment
from nested_models.runs.trained import load
from nested_models.sweep import report, run
from nested_models.tuning import tune

__all__ = [
    "Experiment",
    "InputError",
    "StoreError",
    "audit",
    "compare",
    "explain",
    "load",
    "main",
    "report",
    "results",
    "run",
    "threshold",
    "tune",
]
