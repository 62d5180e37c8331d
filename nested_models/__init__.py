"""Does a neural network bind variables, or has it memorised its symbols?

Models are in `nested_models.models`, tasks in `nested_models.tasks` and figures in
`nested_models.analysis`.
"""

from nested_models.auditing import audit
from nested_models.cli import main
from nested_models.errors import InputError
from nested_models.runs.experiment import Experiment
from nested_models.runs.trained import load
from nested_models.sweep import report, run

__all__ = ["Experiment", "InputError", "audit", "load", "main", "report", "run"]
