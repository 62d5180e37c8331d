"""The looped model as the inner part of a nested one."""

from pathlib import Path
from typing import ClassVar

from nested_models.models.footprint import Footprint, Load
from nested_models.models.looped import Looped
from nested_models.models.nested import Nested
from nested_models.models.nested.anonymous import Anonymiser, AnonymousInner
from nested_models.models.nested.inner import Inner, TrainedInner, WordVectors
from nested_models.models.nested.outer import OuterLSTM
from nested_models.tasks.base import Schema, TrainingData
from nested_models.training.context import Context


class InnerLooped(Inner):
    """`Looped`, which sees only which word vectors are equal and which are markers.

    It hands back the vectors that it points to. Its settings go without a prefix.
    """

    built_in: ClassVar = Looped.built_in
    main_part = "looped"

    looped: Looped = Looped()

    def check(self, schema: Schema) -> None:
        self.looped.check(schema)

    def unused_settings(self, schema: Schema) -> dict[str, str]:
        return self.looped.unused_settings(schema)

    def footprint(self, load: Load, vector: int) -> Footprint:
        return self.looped.footprint(load)

    def caveats(self, data: TrainingData) -> list[str]:
        return self.looped.caveats(data)

    def fit(
        self, data: TrainingData, vectors: WordVectors, seed: int, context: Context
    ) -> TrainedInner:
        anonymiser = Anonymiser(data.schema, vectors)
        return AnonymousInner(anonymiser, self.looped.fit(anonymiser.data(data), seed, context))

    def load(self, folder: Path, schema: Schema, vectors: WordVectors) -> TrainedInner:
        anonymiser = Anonymiser(schema, vectors)
        return AnonymousInner(anonymiser, self.looped.load(folder, anonymiser.schema))


OL_LOOPED = Nested(name="ol_looped", label="OL/Looped", outer=OuterLSTM(), inner=InnerLooped())
