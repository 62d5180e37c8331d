"""Tasks: settings that, given a seed, yield examples, and that score predictions."""

from nested_models.tasks.base import Answer, Data, Example, Input, Schema, Task, TrainingData
from nested_models.tasks.role_filler import (
    FullCombinatorial,
    NovelFiller,
    SpuriousAnticorrelation,
    StandardGeneralization,
)
from nested_models.tasks.vocabulary_split import (
    CopyDetection,
    CopyReverse,
    CopyReverseDetection,
    Draw,
    RepetitionDetection,
    VocabularySplit,
)

SG = StandardGeneralization()
SA = SpuriousAnticorrelation()
FC = FullCombinatorial()
NF = NovelFiller()
ROLE_FILLER_TASKS = (SG, SA, FC, NF)

COPY_DETECTION = CopyDetection()
REPETITION_DETECTION = RepetitionDetection()
COPY_REVERSE_DETECTION = CopyReverseDetection()
COPY_REVERSE = CopyReverse()
VOCABULARY_TASKS = (COPY_DETECTION, REPETITION_DETECTION, COPY_REVERSE_DETECTION, COPY_REVERSE)

TASKS: dict[str, Task] = {task.name: task for task in (*ROLE_FILLER_TASKS, *VOCABULARY_TASKS)}
"""Every built-in task, by its name on the command line."""

__all__ = [
    "COPY_DETECTION",
    "COPY_REVERSE",
    "COPY_REVERSE_DETECTION",
    "FC",
    "NF",
    "REPETITION_DETECTION",
    "ROLE_FILLER_TASKS",
    "SA",
    "SG",
    "TASKS",
    "VOCABULARY_TASKS",
    "Answer",
    "Data",
    "Draw",
    "Example",
    "Input",
    "Schema",
    "Task",
    "TrainingData",
    "VocabularySplit",
]
