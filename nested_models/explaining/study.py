"""The four tests of one trial: what they are given, how long they take, and what they find."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import chain
from math import ceil
from time import monotonic

import numpy as np
import pandas as pd

from nested_models import inspection
from nested_models.errors import InputError
from nested_models.explaining.material import Material, Pair
from nested_models.inspection import Finding
from nested_models.inspection.sites import NO_CLAIM, Progress, Sites
from nested_models.inspection.stories import Stories, inability
from nested_models.runs.trained import Trained

_PAIRS = 16
_ASKED = 200
"""The questions that show whether the model can do the task."""
_STORIES = {"mechanisms": 60, "binding_ids": 40}
_FACTS = {"mechanisms": 5, "binding_ids": 2}
"""With five facts, one attribute is left as a control. Binding IDs need only two."""


class Study:
    def __init__(self, trial: Trained) -> None:
        self.trial, self.task, self.material = trial, trial.task, Material(trial)
        self.sites = Sites(trial, self.material.pairs[0].prompt)
        self._output = self.sites.output
        usable, shapes = [], defaultdict(list)
        for pair in chain(self._in_single_tokens(), self.material.pairs):
            if pair not in usable and (shape := self._shape(pair)):
                usable.append(pair)
                shapes[shape].append(pair)
                if len(shapes[shape]) == _PAIRS:
                    break
        if not usable:
            raise InputError(f"{trial.name} reads no minimal pair as two texts of one length")
        self.pairs = {"heads": usable[:_PAIRS], "positions": max(shapes.values(), key=len)}
        """Positions can be compared only across pairs of one shape."""
        self.templates = {test: self.material.template(facts) for test, facts in _FACTS.items()}
        # If attributes were exchanged, a patch of one would only take the foil out of the text.
        if template := self.templates["binding_ids"]:
            with suppress(InputError):
                exchanged = Stories(trial, template, 0).exchanged(_PAIRS)
                self.pairs["positions"] = [self.material.at_the_source(Pair(*p)) for p in exchanged]
        self.findings: dict[str, Finding] = {}
        self.accuracy, self.inability = "", ""

    def _in_single_tokens(self) -> Iterator[Pair]:
        """A word in several tokens is scored by its first, which says less."""
        for pair in self.material.pairs:
            if {*map(str.strip, self.trial.encoder_tokens(pair.prompt))} >= {*pair[2:]}:
                yield pair

    def _shape(self, pair: Pair) -> tuple[int, ...]:
        """Its length, its answer's place and the tokens that differ, if it can be patched."""
        one, other = map(self.trial.encoder_tokens, pair[:2])
        ids = self.trial.output_ids(pair.prompt, pair[2:]) or (0, 1)
        if len(one) != len(other) or one == other or ids[0] == ids[1]:
            return ()
        differing = np.flatnonzero(np.not_equal(one, other)).tolist()
        before = pair.prompt.partition(pair.answer)[0]
        return len(one), len(before.split()), *differing

    def seconds(self) -> float:
        """The most that the tests should take, from the time of one batch."""
        texts = [pair.prompt for pair in self.pairs["positions"]]
        length, started = len(self.trial.encoder_tokens(texts[0])), monotonic()
        self.trial.activations(texts * 2, [self._output], brief=True)
        a_token = (monotonic() - started) / (2 * len(texts) * length)

        def tokens(texts: Sequence[str]) -> int:
            return sum(len(self.trial.encoder_tokens(text)) for text in texts)

        heads = sum(self.sites.shapes[name][1] for name in self.sites.heads)
        layers = len(self.sites.layers)
        patched = heads * tokens([pair.prompt for pair in self.pairs["heads"]])
        patched += layers * length * tokens(texts) // 2
        a_word = length / len(texts[0].split())
        for test, passes in (("mechanisms", 2), ("binding_ids", 6)):
            if template := self.templates[test]:
                patched += passes * layers * _STORIES[test] * a_word * len(template.text.split())
        # A pretrained model skips the layers below a patch, which are about half.
        return a_token * (patched * (0.6 if self.trial.model.reads_text else 1) + 800 * length)

    def run(self, say: Callable[[str], None], progress: Callable[[str, float], None]) -> None:
        examples = self.material.examples[:_ASKED]
        answers = self.trial.predict([str(example.input) for example in examples])
        right = np.array([e.target == own for e, own in zip(examples, answers, strict=True)])
        self.accuracy = f"The model is right on {right.mean():.0%} of {len(right)} questions."
        self.inability = inability(right, self.material.chance, "questions")
        say(f"{self.task.name}: {self.inability or self.accuracy}")
        for test in (*self.pairs, *self.templates):
            stage = f"{self.task.name}, {test.replace('_ids', ' IDs')}"
            try:
                finding = self._test(test, partial(progress, stage))
            except InputError as reason:
                finding = Finding(pd.DataFrame(), None, f"This test was not run: {reason}.")
            progress(stage, 1)
            say(f"{stage}: {finding.summary}")
            self.findings[test] = finding

    def _test(self, test: str, progress: Progress) -> Finding:
        if test in self.pairs:
            lists = zip(*self.pairs[test], strict=True)
            finding = getattr(inspection, f"patch_{test}")(self.trial, *lists, progress=progress)
            if self.inability and not finding.summary.endswith(NO_CLAIM):
                finding.summary = (
                    "No mechanism is claimed, since the model is not shown to do the task. The map "
                    "shows only where its preference between two answers is carried."
                )
            return finding
        if (template := self.templates[test]) is None:
            raise InputError("the task does not bind attributes to entities and ask for one")
        return getattr(inspection, test)(self.trial, template, _STORIES[test], progress=progress)


def estimate(studies: Sequence[Study]) -> str:
    seconds = sum(study.seconds() for study in studies)
    time = f"{ceil(seconds / 10) * 10} seconds" if seconds < 90 else f"{ceil(seconds / 60)} minutes"
    return f"The tests should take about {time}, and less if the model cannot do the task."
