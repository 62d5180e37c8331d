"""SG, SA, FC and NF. In the examples the fillers are a to j, and `cde` is a sentence."""

from collections.abc import Hashable, Sequence
from itertools import combinations
from math import comb
from typing import Any, Self

from pydantic import Field, model_validator

from nested_models.errors import InputError
from nested_models.tasks.role_filler.sampling import Sampler, Sentence
from nested_models.tasks.role_filler.task import RoleFiller


class StandardGeneralization(RoleFiller):
    """Every filler takes every role and meets every other; test sentences are merely new.

    Train on `abc`, `cab` and `bca`; test on `cba`.
    """

    name: str = "sg"
    label: str = "SG"
    novelty = "a new order of words"

    def features(self, sentence: Sequence[Any]) -> Sequence[Hashable]:
        return [tuple(sentence)]

    def in_training(self, sentence: Sentence) -> bool:
        return True

    def in_test(self, sentence: Sentence) -> bool:
        return True

    def cover(self, sampler: Sampler) -> None:
        if comb(self.fillers, 2) > self.train_size * comb(self.roles, 2):
            raise InputError(
                f"task.train_size={self.train_size} is too small for every two of "
                f"{self.fillers} fillers to meet"
            )
        super().cover(sampler)
        sampler.cover_pairs()


class SpuriousAnticorrelation(RoleFiller):
    """The pairs ab, cd, ef, … never meet in training, and one does in every test sentence.

    Train on `ace` and `bde`; test on `abe`.
    """

    name: str = "sa"
    label: str = "SA"
    novelty = "a forbidden pair"

    def features(self, sentence: Sequence[Any]) -> Sequence[Hashable]:
        return list(combinations(sorted(set(sentence)), 2))

    def in_training(self, sentence: Sentence) -> bool:
        return not any(filler % 2 == 0 and filler + 1 in sentence for filler in sentence)


class _Withholding(RoleFiller):
    withheld: int = Field(2, ge=1)
    """How many fillers are withheld, from the first: a and b."""

    withholds_words = True

    @model_validator(mode="after")
    def _leave_some(self) -> Self:
        if self.withheld >= self.fillers:
            raise ValueError(f"withheld={self.withheld} leaves none of {self.fillers} fillers")
        return self

    def in_training(self, sentence: Sentence) -> bool:
        return all(filler in self.permitted(role) for role, filler in enumerate(sentence))


class FullCombinatorial(_Withholding):
    """a and b never take the first role in training, and one does in every test sentence.

    Train on `cab` and `dba`; test on `acd`.
    """

    name: str = "fc"
    label: str = "FC"
    novelty = "a filler in its withheld role"

    def features(self, sentence: Sequence[Any]) -> Sequence[Hashable]:
        return list(enumerate(sentence))

    def permitted(self, role: int) -> Sequence[int]:
        return range(self.withheld if role == 0 else 0, self.fillers)


class NovelFiller(_Withholding):
    """a and b never appear in training, and one does in every test sentence.

    Train on `cde` and `ecd`; test on `cae`.
    """

    name: str = "nf"
    label: str = "NF"
    novelty = "a withheld filler"

    def features(self, sentence: Sequence[Any]) -> Sequence[Hashable]:
        return sentence

    def permitted(self, role: int) -> Sequence[int]:
        return range(self.withheld, self.fillers)
