"""The four role-filler tasks of Miller, Naderi, Mullinax and Phillips (2022): SG, SA, FC and NF.

In the examples the fillers are a to j, and `cde` is a sentence.
"""

from abc import abstractmethod
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import combinations
from math import comb, factorial, prod
from pathlib import Path
from random import Random
from string import ascii_lowercase
from typing import Any, ClassVar, Self

import numpy as np
from pydantic import Field, model_validator

from nested_models.errors import InputError
from nested_models.settings import InputFile
from nested_models.tasks import forms
from nested_models.tasks.base import MAX_LENGTH, Data, Example, Tokens, TrainingData
from nested_models.tasks.corpora import corpus
from nested_models.tasks.files.lists import Items, read_sentences, read_words
from nested_models.tasks.questions import Auditable, Deck
from nested_models.tasks.sampler import Sampler
from nested_models.tasks.sentences import NEW_WORDS, Sentence, SentenceQuestions
from nested_models.tasks.validation import renamed

MAX_SENTENCES = 200_000
MAX_TOKENS = 2_000_000
"""The most tokens in the inputs of both splits together."""
MAX_DRAWS = 2_000_000
"""The most sentences that are drawn, the rejected ones included."""


class RoleFiller(Auditable):
    """Read a sentence and say it back. The tasks differ in what training withholds."""

    fillers: int = Field(10, ge=2, le=10_000)
    roles: int = Field(3, ge=2, le=12)
    train_size: int = Field(200, ge=1, le=MAX_SENTENCES)
    test_size: int = Field(100, ge=1, le=MAX_SENTENCES)
    coverage: int = Field(6, ge=1)
    """The fewest training sentences for each filler in each role that it may take."""
    form: forms.Form = "plain"
    filler_words: InputFile | None = None
    """The words from which fillers are drawn, instead of the pretest corpus."""
    train: InputFile | None = None
    """Sentences to use instead of drawing them: words, or one letter a filler."""
    test: InputFile | None = None

    unused_in_audit = frozenset({"test_size", "train", "test"})

    novelty: ClassVar[str]
    """What every test sentence holds, for messages."""
    withholds_words: ClassVar[bool] = False
    """Whether `features` has one entry for each role, so that single words count as withheld."""

    @abstractmethod
    def features(self, sentence: Sequence[Any]) -> Sequence[Hashable]:
        """What can be new about a sentence. Training lacks a feature of each test sentence."""

    @property
    def shares(self) -> tuple[float, float]:
        """About what share of random sentences training, and the test set, may hold."""
        trained = prod(len(self.permitted(role)) / self.fillers for role in range(self.roles))
        return trained, 1 - trained or 1

    def in_training(self, sentence: Sentence) -> bool:
        """Whether training may hold this sentence."""
        return all(filler in self.permitted(role) for role, filler in enumerate(sentence))

    def in_test(self, sentence: Sentence) -> bool:
        """Whether the test set may hold this sentence."""
        return not self.in_training(sentence)

    def permitted(self, role: int) -> Sequence[int]:
        """The fillers that training puts in a role."""
        return range(self.fillers)

    def cover(self, sampler: Sampler) -> None:
        """Add the sentences that training must hold."""
        sampler.cover_roles([self.permitted(role) for role in range(self.roles)], self.coverage)

    @model_validator(mode="after")
    def _check_sizes(self) -> Self:
        if (self.train is None) != (self.test is None):
            raise ValueError("sentence files come in twos: give both --train and --test")
        if not self.permitted(0):
            raise ValueError(f"task.withheld leaves none of {self.fillers} fillers for training")
        if self.train is None:
            if self.train_size + self.test_size > (possible := self.fillers**self.roles):
                raise ValueError(
                    f"{self.fillers} fillers in {self.roles} roles make {possible} sentences, too "
                    f"few for train_size={self.train_size} and test_size={self.test_size}"
                )
            if self.train_size < (least := len(self.permitted(1)) * self.coverage):
                raise ValueError(
                    f"train_size={self.train_size} is too small: to hold each filler "
                    f"{self.coverage} times in each role (task.coverage) takes {least} sentences"
                )
        return self

    def generate(self, rng: np.random.Generator) -> Data:
        random, words = Random(int(rng.integers(2**63))), self._words(self.fillers)
        fillers = random.sample(words, self.fillers)
        if self.train and self.test:
            files = [(own.path, read_sentences(own.unchanged())) for own in (self.train, self.test)]
            lettered = [path for path, lines in files if _in_letters(lines)]
            if not lettered:
                return self._from_words(files[0][1], files[1][1], words, random)
            if len(lettered) == 1:
                raise InputError(
                    f"{lettered[0]}: one letter a filler, but the other file has words"
                )
            numbered = self._numbered(*files[0]), self._numbered(*files[1])
        else:
            numbered = self._draw(random)
        violations = list(self._violations(*numbered))
        if violations and not self.train:
            raise AssertionError(f"the {self.name} generator broke its rules: {violations}")
        train, test = ([tuple(fillers[f] for f in s) for s in split] for split in numbered)
        data = self._examples(train, test, words, violations, random)
        return replace(data, schema=replace(data.schema, interchangeable=not self.filler_words))

    def questions(self, seed: str) -> SentenceQuestions:
        if self.form == "plain" or self.train:
            raise InputError(
                f"{self.name}: an audit draws its own sentences, and needs task.form=query or "
                "reorder, since copying the input solves the plain form"
            )
        words, deck = self._words(self.fillers + NEW_WORDS), Deck(seed)
        fillers = deck.sample(words, self.fillers + NEW_WORDS)
        return SentenceQuestions(self, words, fillers, self._training(deck), seed)

    def shifted_validation(self, data: Data, rng: np.random.Generator) -> Data:
        """Other sentences under the same rules, with other words as fillers."""
        if self.train is not None:
            raise InputError("its sentences come from files, so no others can be drawn")
        other = self.generate(rng)
        fillers = other.schema.symbols
        spare = sorted({*data.schema.corpus} - {*data.schema.symbols})
        if len(spare) < len(fillers):
            raise InputError(f"{self.filler_words} has too few words for a second set of fillers")
        words = rng.choice(spare, len(fillers), replace=False).tolist()
        return renamed(other, dict(zip(fillers, words, strict=True)))

    def _check_work(self) -> None:
        """Refuse to draw more than is practical. The settings stay valid, so stored trials open."""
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

    def _words(self, needed: int) -> Tokens:
        file = self.filler_words
        words = read_words(file.unchanged()) if file else corpus("pretest")
        if len(words) < needed:
            more = f" and {needed - self.fillers} new words" if needed > self.fillers else ""
            raise InputError(
                f"{file or 'the corpus'}: {len(words)} words for {self.fillers} fillers{more}"
            )
        return words

    def _training(self, rng: Random) -> list[Sentence]:
        sampler = Sampler(rng, self.fillers, self.roles, self.in_training)
        self.cover(sampler)
        return sampler.fill(self.train_size, "task.train_size")

    def _draw(self, rng: Random) -> tuple[list[Sentence], list[Sentence]]:
        self._check_work()
        train = self._training(rng)
        sampler = Sampler(rng, self.fillers, self.roles, self.in_test, taken=train)
        return train, sampler.fill(self.test_size, "task.test_size")

    def _numbered(self, path: Path, lines: Items) -> list[Sentence]:
        """The sentences of a file in the authors' format, where `ahi` is fillers 0, 7 and 8."""
        alphabet = ascii_lowercase[: self.fillers]
        for line, fields in lines:
            letters, where = "".join(fields), f"{path}, line {line}"
            if outside := set(letters) - set(alphabet):
                raise InputError(
                    f"{where}: {min(outside)!r} is outside the alphabet of fillers, "
                    f"a to {alphabet[-1]} (task.fillers={self.fillers})"
                )
            if len(letters) != self.roles:
                raise InputError(f"{where}: {len(letters)} fillers, but task.roles={self.roles}")
        return [tuple(map(alphabet.index, "".join(fields))) for _, fields in lines]

    def _from_words(self, training: Items, testing: Items, words: Tokens, rng: Random) -> Data:
        train, test = ([fields for _, fields in lines] for lines in (training, testing))
        known = self._known(train)
        stale = sum(known.issuperset(self.features(sentence)) for sentence in test)
        violations = [f"{stale} of {len(test)} test sentences lack {self.novelty}"] if stale else []
        return self._examples(train, test, words, [*violations, *_shared(train, test)], rng)

    def _violations(self, train: list[Sentence], test: list[Sentence]) -> Iterator[str]:
        if count := sum(not self.in_training(sentence) for sentence in train):
            yield f"{count} of {len(train)} training sentences hold {self.novelty}"
        if count := sum(not self.in_test(sentence) for sentence in test):
            yield f"{count} of {len(test)} test sentences lack {self.novelty}"
        yield from _shared(train, test)
        held = Counter(binding for sentence in train for binding in enumerate(sentence))
        wanted = [(role, filler) for role in range(self.roles) for filler in self.permitted(role)]
        if count := sum(held[binding] < self.coverage for binding in wanted):
            yield f"{count} role-filler pairs are in under {self.coverage} training sentences"

    def _known(self, train: Iterable[Tokens]) -> set[Hashable]:
        return {feature for sentence in train for feature in self.features(sentence)}

    def _examples(
        self, train: list[Tokens], test: list[Tokens], words: Tokens, broken: list[str], rng: Random
    ) -> Data:
        """`broken` says which of the task's rules the sentences break."""
        roles = max(map(len, train + test))
        markers, known = forms.markers(self.form, roles), self._known(train)
        if roles > MAX_LENGTH or (self.form == "reorder" and min(map(len, train + test)) < roles):
            raise InputError(f"task.form={self.form} cannot take sentences of these lengths")

        def examples(sentence: Tokens) -> Iterator[Example]:
            features = self.features(sentence) if self.withholds_words else ()
            withheld = [role for role, feature in enumerate(features) if feature not in known]
            return forms.examples(self.form, sentence, withheld, rng)

        warning = f"{self.train} and {self.test} break the rules of {self.title}: "
        return Data.of(
            train=[example for sentence in train for example in examples(sentence)],
            test=[example for sentence in test for example in examples(sentence)],
            warnings=[warning + "; ".join(broken)] if broken else [],
            markers=markers,
            roles=roles,
            corpus=words,
        )


def _in_letters(lines: Items) -> bool:
    """Whether most lines are `ahi` or `a h i`, and not words."""
    lettered = sum(len(fields) == 1 or max(map(len, fields)) == 1 for _, fields in lines)
    return 2 * lettered > len(lines)


def _shared(train: Sequence[Hashable], test: Sequence[Hashable]) -> Iterator[str]:
    if count := len(set(train) & set(test)):
        yield f"{count} sentences are in both sets"


class StandardGeneralization(RoleFiller):
    """Every filler takes every role and meets every other; test sentences are merely new.

    Train on `abc`, `cab` and `bca`; test on `cba`.
    """

    name: str = "sg"
    label: str = "SG"
    novelty = "a new order of words"

    def features(self, sentence: Sequence[Any]) -> Sequence[Hashable]:
        return [tuple(sentence)]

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

    @property
    def shares(self) -> tuple[float, float]:
        return 1, min(1, comb(self.roles, 2) / self.fillers)

    def features(self, sentence: Sequence[Any]) -> Sequence[Hashable]:
        return list(combinations(sorted(set(sentence)), 2))

    def in_training(self, sentence: Sentence) -> bool:
        return not any(filler % 2 == 0 and filler + 1 in sentence for filler in sentence)


class FullCombinatorial(RoleFiller):
    """a and b never take the first role in training, and one does in every test sentence.

    Train on `cab` and `dba`; test on `acd`.
    """

    name: str = "fc"
    label: str = "FC"
    withheld: int = Field(2, ge=1)
    """How many fillers are withheld, from the first: a and b."""

    novelty = "a filler in its withheld role"
    withholds_words = True

    def features(self, sentence: Sequence[Any]) -> Sequence[Hashable]:
        return list(enumerate(sentence))

    def permitted(self, role: int) -> Sequence[int]:
        return range(self.withheld if role == 0 else 0, self.fillers)


class NovelFiller(RoleFiller):
    """a and b never appear in training, and one does in every test sentence.

    Train on `cde` and `ecd`; test on `cae`.
    """

    name: str = "nf"
    label: str = "NF"
    withheld: int = Field(2, ge=1)
    """How many fillers are withheld, from the first: a and b."""

    novelty = "a withheld filler"
    withholds_words = True

    def features(self, sentence: Sequence[Any]) -> Sequence[Hashable]:
        return sentence

    def permitted(self, role: int) -> Sequence[int]:
        return range(self.withheld, self.fillers)


def is_papers_run(data: Data | TrainingData) -> bool:
    """Whether the data are those of the first paper's experiment: of roles, and not an audit's."""
    return bool(data.schema.roles) and not data.until_fitted
