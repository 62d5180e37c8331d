"""Draws the sentences of a role-filler task."""

from collections.abc import Callable, Mapping, Sequence
from itertools import combinations
from random import Random

from nested_models.errors import InputError
from nested_models.tasks.sentences import Sentence

_MAX_TRIES = 200_000
"""After this many rejections in a row, the sentences have run out."""


class Sampler:
    """Draws sentences that obey a rule. It never repeats a sentence, nor one of `taken`."""

    def __init__(
        self,
        rng: Random,
        fillers: int,
        roles: int,
        rule: Callable[[Sentence], bool],
        taken: Sequence[Sentence] = (),
    ) -> None:
        self.rng, self.fillers, self.roles, self.rule = rng, range(fillers), roles, rule
        self.taken = set(taken)
        self.sentences: list[Sentence] = []

    def add(self, fixed: Mapping[int, int], max_tries: int = _MAX_TRIES) -> bool:
        """Try to add a sentence with the given fillers in the given roles."""
        for _ in range(min(max_tries, 50 * len(self.fillers) ** self.roles)):
            fillers = self.rng.choices(self.fillers, k=self.roles)
            for role, filler in fixed.items():
                fillers[role] = filler
            sentence = tuple(fillers)
            if sentence not in self.taken and self.rule(sentence):
                self.taken.add(sentence)
                self.sentences.append(sentence)
                return True
        return False

    def cover_roles(self, permitted: Sequence[Sequence[int]], times: int) -> None:
        """Put each filler in each role that permits it, so many times, in few sentences."""
        remaining = [list(fillers) * times for fillers in permitted]
        while any(remaining):
            for _ in range(50):
                fixed = {
                    role: self._last_at_random(due) for role, due in enumerate(remaining) if due
                }
                if self.add(fixed, max_tries=1):
                    break
            else:
                fixed = dict([self.rng.choice(list(fixed.items()))])
                if not self.add(fixed) and not self._held(fixed, times):
                    raise InputError(
                        f"too few sentences can hold each filler {times} times in each role; "
                        "lower task.coverage, or raise task.fillers"
                    )
            for role in fixed:
                remaining[role].pop()

    def cover_pairs(self) -> None:
        """Make every two fillers meet."""
        met = {pair for sentence in self.sentences for pair in combinations(sorted(sentence), 2)}
        for pair in combinations(self.fillers, 2):
            if pair not in met:
                self.add(dict(zip(self.rng.sample(range(self.roles), 2), pair, strict=True)))
                met.update(combinations(sorted(self.sentences[-1]), 2))

    def fill(self, size: int, setting: str) -> list[Sentence]:
        """Top up at random to `size`, and shuffle."""
        if len(self.sentences) > size:
            raise InputError(
                f"{setting}={size} is too small: the task's rules take {len(self.sentences)} "
                "sentences here; raise it, or lower task.coverage or task.fillers"
            )
        while len(self.sentences) < size:
            if not self.add({}):
                raise InputError(
                    f"{setting}={size} is too large: only {len(self.sentences)} sentences that "
                    "obey the task's rules were found; lower it, or raise task.fillers"
                )
        return self.rng.sample(self.sentences, size)

    def _last_at_random(self, items: list[int]) -> int:
        index = self.rng.randrange(len(items))
        items[index], items[-1] = items[-1], items[index]
        return items[-1]

    def _held(self, fixed: Mapping[int, int], times: int) -> bool:
        [(role, filler)] = fixed.items()
        return sum(sentence[role] == filler for sentence in self.sentences) >= times
