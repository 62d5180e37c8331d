"""The words on which an outer model is pretrained and pretested."""

from collections import Counter
from collections.abc import Sequence
from itertools import cycle, islice
from string import ascii_lowercase
from typing import NamedTuple

import numpy as np

from nested_models.errors import InputError
from nested_models.models.nested.outer import Outer
from nested_models.tasks.base import MAX_LETTERS, Schema
from nested_models.tasks.corpora import CORPUS_SEED, CORPUS_SIZE, corpus, random_words
from nested_models.tasks.files import read_words


class Corpora(NamedTuple):
    pretrain: Sequence[str]
    pretest: Sequence[str]


def corpora_for(outer: Outer, schema: Schema) -> Corpora:
    """The pretest words are all that the task could use. Pretraining avoids them where it can."""
    pretest = schema.words
    if len(longest := max(pretest, key=len)) > MAX_LETTERS:
        raise InputError(f"an outer model spells at most {MAX_LETTERS} letters: {longest[:80]!r}")
    if outer.pretrain_words:
        pretrain = read_words(outer.pretrain_words.unchanged())
        if missing := set(schema.alphabet) - set("".join(pretrain)):
            word = next(word for word in pretest if min(missing) in word)
            raise InputError(
                f"{outer.pretrain_words.path}: no word holds the letter {min(missing)!r}, which "
                f"the task's word {word!r} needs; add such words, or give other --filler-words"
            )
        return Corpora(pretrain, pretest)
    if set(schema.alphabet) <= set(ascii_lowercase) and set(map(len, pretest)) == {5}:
        avoided = set(pretest)
        if len(others := [w for w in corpus("pretrain") if w not in avoided]) > CORPUS_SIZE / 2:
            return Corpora(others, pretest)
    return Corpora(_made_up(schema.alphabet, pretest), pretest)


def _made_up(alphabet: str, pretest: Sequence[str]) -> list[str]:
    """Random words, as many of each of the task's lengths. Short ones have to repeat."""
    rng, counts = np.random.default_rng(CORPUS_SEED), Counter(map(len, pretest))
    each, words = CORPUS_SIZE // len(counts), []
    for length in sorted(counts):
        has_room = len(alphabet) ** length > 4 * counts[length]
        distinct = random_words(rng, alphabet, [length], each, set(pretest) if has_room else ())
        words += list(islice(cycle(distinct), each))
    return words
