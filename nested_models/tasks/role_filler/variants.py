"""SG, SA, FC and NF. In the examples the fillers are a to j, and `cde` is a sentence."""

from collections.abc import Hashable, Sequence
from itertools import combinations
from math import comb, factorial, prod
from typing import Any, Self

import numpy as np
from pydantic import Field, model_validator

from nested_models.errors import InputError
from nested_models.tasks.base import Data
from nested_models.tasks.role_filler.sampling import Sampler, Sentence
from nested_models.tasks.role_filler.task import RoleFiller

MAX_TOKENS = 2_000_000
"""In the inputs of both splits."""
MAX_DRAWS = 2_000_000
"""Of sentences, the rejected ones included."""


class _Bounded(RoleFiller):
    """Refuses to draw more than is practical. Such settings stay valid, so stored trials open."""

    @property
    def shares(self) -> tuple[float, float]:
        """About what share of random sentences training, and the test set, may hold."""
        return 1, 1

    def generate(self, rng: np.random.Generator) -> Data:
        if self.train is None:
            self._check_work()
        return super().generate(rng)

    def _check_work(self) -> None:
        sentences, roles = self.train_size + self.test_size, self.roles
        each = {"plain": roles, "query": roles * (2 * roles + 1), "reorder": factorial(roles + 1)}
        if (tokens := sentences * each[self.form]) > MAX_TOKENS:
            raise InputError(
                f"{self.name}: {sentences:,} sentences of {roles} roles make {tokens:,} tokens in "
                f"task.form={self.form}, and the limit is {MAX_TOKENS:,}; lower task.train_size, "
                "task.test_size or task.roles"
            )
        draws = self.train_size / self.shares[0] + self.test_size / self.shares[1]
        if draws > MAX_DRAWS:
            raise InputError(
                f"{self.name}: with task.fillers={self.fillers}, so few sentences obey the rules "
                f"that finding {sentences:,} takes about {draws:,.0f} draws, and the limit is "
                f"{MAX_DRAWS:,}; lower task.train_size or task.test_size"
            )


class StandardGeneralization(_Bounded):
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


class SpuriousAnticorrelation(_Bounded):
    """The pairs ab, cd, ef, … never meet in training, and one does in every test sentence.

    Train on `ace` and `bde`; test on `abe`.
    """

    name: str = "sa"
    label: str = "SA"
    novelty = "a forbidden pair"

    @property
    def shares(self) -> tuple[float, float]:
        return 1, min(1, comb(self.roles, 2) / self.fillers)

    def features(self, sentence: Sequence[Any]) -> Sequence[Hashable]:
        return list(combinations(sorted(set(sentence)), 2))

    def in_training(self, sentence: Sentence) -> bool:
        return not any(filler % 2 == 0 and filler + 1 in sentence for filler in sentence)


class _Withholding(_Bounded):
    withheld: int = Field(2, ge=1)
    """How many fillers are withheld, from the first: a and b."""

    withholds_words = True

    @model_validator(mode="after")
    def _leave_some(self) -> Self:
        if self.withheld >= self.fillers:
            raise ValueError(f"withheld={self.withheld} leaves none of {self.fillers} fillers")
        return self

    @property
    def shares(self) -> tuple[float, float]:
        trained = prod(len(self.permitted(role)) / self.fillers for role in range(self.roles))
        return trained, 1 - trained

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
