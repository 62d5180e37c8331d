"""The vocabulary-split tasks of Gröndahl and Asokan (2022)."""

from nested_models.tasks.vocabulary_split.algorithm import Draw, VocabularySplit
from nested_models.tasks.vocabulary_split.rules import (
    CopyDetection,
    CopyReverse,
    CopyReverseDetection,
    RepetitionDetection,
)

__all__ = [
    "CopyDetection",
    "CopyReverse",
    "CopyReverseDetection",
    "Draw",
    "RepetitionDetection",
    "VocabularySplit",
]
