"""Turns words into variables of their classes, and back."""

from collections.abc import Sequence
from functools import cached_property
from typing import Self

from pydantic import BaseModel

from nested_models.models.lexical.lexicon import Classes, Pair, induce
from nested_models.tasks.examples import Input, Tokens, rename

UNKNOWN = "<unknown word>"


def class_name(number: int) -> str:
    return f"<class {number + 1}>"


def variable_name(number: int) -> str:
    return f"<variable {number + 1}>"


class Variables(BaseModel):
    """What the network knows in place of words. Names with a space cannot clash with a token."""

    classes: Classes
    constants: Tokens = ()
    """The other tokens of training, in the order in which it holds them."""

    @classmethod
    def induced(cls, pairs: Sequence[Pair]) -> Self:
        bare = cls(classes=induce(pairs))
        constants: dict[str, None] = {}
        for source, target in pairs:
            bound = bare._bound(source)
            constants |= dict.fromkeys(word for word in source if word not in bare._words)
            constants |= dict.fromkeys(token for token in target if token not in bound)
        return cls(classes=bare.classes, constants=tuple(constants))

    def source(self, words: Tokens) -> Input:
        """Each word's class, and as the pair its variable. A constant stands in both."""
        words = tuple(word if word in self._known else UNKNOWN for word in words)
        bound = self._bound(words)
        entries = {word: self._words[word] for word in words if word in self._words}
        classes = {word: class_name(number) for word, (number, _) in entries.items()}
        variables = {word: bound[translation] for word, (_, translation) in entries.items()}
        return Input(rename(words, classes), rename(words, variables))

    def target(self, answer: Tokens, source: Tokens) -> Tokens:
        return rename(answer, self._bound(source))

    def translated(self, answer: Tokens, source: Tokens) -> Tokens:
        return rename(answer, {name: token for token, name in self._bound(source).items()})

    @cached_property
    def _words(self) -> dict[str, tuple[int, str]]:
        """Each word's class and translation."""
        return {word: (n, own[word]) for n, own in enumerate(self.classes) for word in own}

    @cached_property
    def _known(self) -> frozenset[str]:
        return frozenset([*self.constants, *self._words])

    def _bound(self, source: Tokens) -> dict[str, str]:
        """The translations of an input's words take the variables in turn."""
        found = dict.fromkeys(self._words[word][1] for word in source if word in self._words)
        return {token: variable_name(number) for number, token in enumerate(found)}
