"""An outer model around an inner one."""

from pathlib import Path

from nested_models.errors import InputError
from nested_models.models.base import Model, Predictor
from nested_models.models.nested.inner import Inner
from nested_models.models.nested.outer import CUSTOM_REVISION, Outer
from nested_models.models.nested.words import corpora_for
from nested_models.tasks.base import Schema, Task, TrainingData
from nested_models.training.context import Context


class Nested(Model):
    """letters → outer encoder → inner model → outer decoder → letters

    Any outer combines with any inner. The inner part's settings go without a prefix, as
    `model.epochs`; the outer's are `model.outer.epochs` and so on.
    """

    main_part = "inner"

    outer: Outer
    inner: Inner

    @property
    def summary(self) -> str:
        return f"A frozen {type(self.outer).__name__} around {type(self.inner).__name__}."

    def revision_on(self, task: Task) -> int:
        return CUSTOM_REVISION if self.outer.is_custom or self.inner.is_custom else 0

    def check(self, schema: Schema) -> None:
        if schema.kind != "sequence" or schema.max_pair_length:
            raise InputError(
                "a nested model answers one sentence with another, so it cannot "
                + ("name a class" if schema.classes else "read a pair")
            )
        self.inner.check(schema)
        corpora_for(self.outer, schema)

    def caveats(self, data: TrainingData) -> list[str]:
        caveats = self.inner.caveats(data)
        pretrain, pretest = corpora_for(self.outer, data.schema)
        if known := len(set(pretrain) & set(pretest)):
            caveats.append(
                f"{known:,} of the task's {len(pretest):,} words are not new to the outer model, "
                "which was pretrained on them"
            )
        if any(token in data.schema.markers for e in data.train for token in e.target):
            caveats.append("targets hold markers, which a nested model cannot spell")
        return caveats

    def fit(self, data: TrainingData, seed: int, context: Context) -> Predictor:
        from nested_models.models.nested.predictor import NestedPredictor

        return NestedPredictor.fit(self.outer, self.inner, data, seed, context)

    def load(self, folder: Path, schema: Schema) -> Predictor:
        from nested_models.models.nested.predictor import NestedPredictor

        return NestedPredictor.load(self.outer, self.inner, folder, schema)
