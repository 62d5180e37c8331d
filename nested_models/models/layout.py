"""A task's examples as ids, for the models that read one token at a time.

one sequence   START a b c STOP
a pair         START a b c STOP a b c STOP      with `separators` stops in the middle
"""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from nested_models import hooks
from nested_models.errors import unknown
from nested_models.models.spares import restored, spares, stand_ins, with_spares
from nested_models.tasks.base import Answer, Example, Input, Schema
from nested_models.tasks.examples import rename
from nested_models.training.batches import Batch, Examples, padded, teacher_forced
from nested_models.vocabulary import PAD, START, STOP, Sizes, Vocabulary


class TokenLayout:
    """Turns a task's inputs and targets into ids."""

    def __init__(self, schema: Schema, separators: int = 1) -> None:
        self.schema, self.separators = schema, separators
        self.vocabulary = Vocabulary((*schema.tokens, *spares(schema)))
        self.length = self._length(schema.max_input_length, schema.max_pair_length)
        self.steps = schema.max_target_length + 1
        counts = len(schema.classes), len(schema.markers)
        [blank] = self.vocabulary.ids([schema.blank]) if schema.blank else [0]
        shape = len(self.vocabulary), self.length, self.steps
        self.sizes = Sizes(*shape, *counts, blank, schema.contexts, schema.images)._replace(
            spare=schema.unlisted,
            targets_in_input=schema.targets_in_input,
            fixed_positions=schema.fixed_positions,
        )
        self.training_length = self.length
        """Inputs that are no longer than this are padded only so far."""
        if short := schema.training_length:
            self.training_length = self._length(short, min(short, schema.max_pair_length))

    def _length(self, first: int, second: int) -> int:
        return first + (second + self.separators if second else 0) + 2

    def inputs(self, inputs: Sequence[Input]) -> Batch:
        """`source` has the ids, and `segments` is 1 on the second sequence of a pair."""
        rows, segments = [], []
        for given in (with_spares(self.schema, given) for given in inputs):
            first, second = [START, *self.vocabulary.ids(given.tokens), STOP], []
            if given.pair is not None:
                second = [*[STOP] * (self.separators - 1), *self.vocabulary.ids(given.pair), STOP]
            rows.append(first + second)
            segments.append([0] * len(first) + [1] * len(second))
        is_short = all(len(row) <= self.training_length for row in rows)
        length = self.training_length if is_short and not hooks.active() else self.length
        length = max(map(len, rows)) if hooks.current().is_brief else length
        return {"source": padded(rows, length), "segments": padded(segments, length)}

    def answers(
        self, inputs: Sequence[Input], answer: Callable[[Sequence[Input]], Sequence[Answer]]
    ) -> list[Answer]:
        """Each input is asked once, beside others of its length, whose decoding ends as early."""
        self.schema.check_shape(inputs)
        if inputs and hooks.active():
            return list(map(partial(restored, self.schema), inputs, answer(inputs)))
        distinct = sorted(dict.fromkeys(inputs), key=lambda given: len(given.tokens))
        answers = dict(zip(distinct, answer(distinct), strict=True)) if inputs else {}
        return [restored(self.schema, given, answers[given]) for given in inputs]

    def tokens(self, given: Input) -> list[str]:
        """What stands at each position, before the padding."""
        ids = self.inputs([given])["source"][0]
        names = tuple(self.vocabulary.names[number] for number in ids[ids != PAD])
        return list(restored(self.schema, given, names))

    def output_ids(self, given: Input, words: Sequence[str]) -> list[int]:
        """The index of each class's or token's logit, as an answer to this input."""
        names = list(self.schema.classes) or self.vocabulary.names
        answers = rename(tuple(word.strip() for word in words), stand_ins(self.schema, given))
        for answer in answers:
            if answer not in names:
                raise unknown("answer", answer, names)
        return list(map(names.index, answers))

    def unsayable(self, source: np.ndarray) -> np.ndarray:
        """[rows, vocabulary]: true at the spare ids, in the rows of `source` that hold none.

        Their outputs are untrained, and must not get in the way of a familiar answer.
        """
        first_spare = self.sizes.vocabulary - self.sizes.spare
        is_familiar = (source < first_spare).all(axis=1, keepdims=True)
        return is_familiar & (np.arange(self.sizes.vocabulary) >= first_spare)

    def examples(self, examples: Sequence[Example]) -> Examples:
        """Inputs with their targets, as a `Classifier` or an `EncoderDecoder` takes them."""
        arrays = self.inputs([example.input for example in examples])
        if self.schema.classes:
            number = {name: n for n, name in enumerate(self.schema.classes, start=1)}
            labels = np.array([number[str(example.target)] for example in examples], np.int32)
            return Examples(arrays | {"target": labels})
        targets = [self.vocabulary.ids(example.target) for example in examples]
        longest = min(self.schema.training_length or self.steps, self.steps - 1)
        return Examples(arrays | teacher_forced(targets, longest))
