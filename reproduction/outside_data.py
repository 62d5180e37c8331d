"""Some published scores are on data that are not here. Only running a trial needs them.

They are SCAN, COGS, and the 100 images of Webb, Sinha and Cohen (taylorwwebb/emergent_symbols).
"""

import os
from dataclasses import replace
from pathlib import Path

from nested_models import Experiment
from nested_models.runs.trial import Trial
from nested_models.settings.base import InputFile, contents
from nested_models.tasks.images import ImageFolder

GLYPHS = ImageFolder(
    path=Path(os.environ.get("NESTED_MODELS_DATA", "data"), "glyphs"),
    sha256="c450aff2a0bcef5ea5a214d5451d0027984572d3f15d0978a511f0a5375e9cc0",
)


def on_authors_glyphs(experiment: Experiment) -> Experiment:
    """With those in place of the package's own glyphs, if it has images."""
    if not all(getattr(task, "images", None) for task in experiment.tasks):
        return experiment
    tasks = [task.replace(images=GLYPHS) for task in experiment.tasks]
    note = f"The pictures are those of Webb, Sinha and Cohen (2021). {experiment.note}"
    return replace(experiment, tasks=tasks, note=note.strip())


def missing(trial: Trial) -> list[Path]:
    """The files and folders of its task that this machine lacks."""
    return [file.path for file in contents(trial.task, InputFile) if not file.path.exists()]
