"""Nested encoder-decoders: a frozen outer model spells words; an inner one recalls sentences."""

from pathlib import Path

from nested_models.errors import InputError
from nested_models.models.base import BuiltIn, LazyModules, Model, Predictor
from nested_models.models.footprint import Footprint, Load
from nested_models.models.nested.indirection import Indirection
from nested_models.models.nested.inner import (
    Inner,
    InnerLSTM,
    InnerPointer,
    InnerTransformer,
)
from nested_models.models.nested.outer import Outer, OuterLSTM, OuterTransformer, corpora_for
from nested_models.tasks.base import Schema, TrainingData
from nested_models.training.context import Context

_lazy = LazyModules(__name__)


class Nested(Model):
    """letters → outer encoder → inner model → outer decoder → letters

    Any outer combines with any inner. The inner part's settings go without a prefix, as
    `model.epochs`; the outer's are `model.outer.epochs` and so on.
    """

    main_part = "inner"

    outer: Outer
    inner: Inner

    @property
    def built_in(self) -> BuiltIn:
        return self.inner.built_in._replace(told=("each word's letters", *self.inner.built_in.told))

    @property
    def summary(self) -> str:
        return f"A frozen {type(self.outer).__name__} around {type(self.inner).__name__}."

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
        return caveats

    def unused_settings(self, schema: Schema) -> dict[str, str]:
        return self.inner.unused_settings(schema)

    def footprint(self, load: Load) -> Footprint:
        """The parts train in turn, so the larger decides."""
        rows, columns = self.outer.vector_shape(load.letters)
        outer = self.outer.footprint(Load(load.tokens, load.letters, load.letters, 10_000))
        resolved = self.inner.resolved(load.is_papers)
        inner = resolved.footprint(load._replace(steps=max(load.steps, 1)), rows * columns)
        return max(outer, inner, key=lambda part: part.bytes)

    def fit(self, data: TrainingData, seed: int, context: Context) -> Predictor:
        if markers := {t for e in data.train for t in e.target} & set(data.schema.markers):
            raise InputError(
                f"a target holds the marker {min(markers)!r}, and a nested model spells only "
                "words; leave it out of task.markers"
            )
        return _lazy.predictor.NestedPredictor.fit(self.outer, self.inner, data, seed, context)

    def load(self, folder: Path, schema: Schema) -> Predictor:
        return _lazy.predictor.NestedPredictor.load(self.outer, self.inner, folder, schema)


OL_IL = Nested(name="ol_il", label="OL/IL", outer=OuterLSTM(), inner=InnerLSTM())
OL_IL_EMBED = Nested(
    name="ol_il_embed", label="OL/IL (embedded)", outer=OuterLSTM(embedding=64), inner=InnerLSTM()
)
OL_IT = Nested(name="ol_it", label="OL/IT", outer=OuterLSTM(), inner=InnerTransformer())
OT_IL = Nested(
    name="ot_il",
    label="OT/IL",
    outer=OuterTransformer(),
    inner=InnerLSTM(table_1="ot", optimizer="nadam"),
)
OT_IT = Nested(
    name="ot_it",
    label="OT/IT",
    outer=OuterTransformer(),
    inner=InnerTransformer(table_1="ot", width=128),
)
OL_IND = Nested(name="ol_ind", label="OL/IND", outer=OuterLSTM(), inner=Indirection())
OT_IND = Nested(name="ot_ind", label="OT/IND", outer=OuterTransformer(), inner=Indirection())
OL_IP = Nested(name="ol_ip", label="OL/IP", outer=OuterLSTM(), inner=InnerPointer())
