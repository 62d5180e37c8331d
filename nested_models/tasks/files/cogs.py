"""COGS's generalisation set, scored by case (Kim and Linzen, 2020)."""

from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean

from nested_models.tasks.examples import Answer, Example
from nested_models.tasks.files.documents import read_document
from nested_models.tasks.files.rows import read_rows, top_rows
from nested_models.tasks.files.task import FileTask

_STRUCTURAL = ("obj_pp_to_subj_pp", "cp_recursion", "pp_recursion")


class Cogs(FileTask):
    """`test` is COGS's `gen.tsv`, whose third column names each example's case.

    It adds the accuracy on each case, on the three structural ones, and on the lexical rest.
    """

    name: str = "cogs"

    def score(self, examples: Sequence[Example], predictions: Sequence[Answer]) -> dict[str, float]:
        scores = super().score(examples, predictions)
        doc = read_document(self.test.unchanged())
        delimiter = next((mark for mark, row in top_rows(doc) if len(row.cells) >= 3), "\t")
        rows = [row.cells[:3] for row in read_rows(doc, delimiter) if len(row.cells) >= 3]
        sentences = [tuple(row[0].split()) for row in rows]
        if sentences != [example.input.tokens for example in examples]:
            return scores  # These are the examples of another split.
        kinds, cases = defaultdict(list), defaultdict(list)
        for (*_, case), example, answer in zip(rows, examples, predictions, strict=True):
            is_right = tuple(answer) == example.target
            kinds["structural" if case in _STRUCTURAL else "lexical"].append(is_right)
            cases[case].append(is_right)
        return scores | {f"{name}_accuracy": fmean(own) for name, own in (kinds | cases).items()}
