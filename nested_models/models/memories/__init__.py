"""Working memories that store role and filler pairs, and are then asked for a role."""

from pathlib import Path
from typing import Any, ClassVar, Literal

from pydantic import Field, PositiveFloat

from nested_models.models.base import (
    ROLES,
    BuiltIn,
    LazyModules,
    Model,
    Predictor,
    require_roles,
    unseen_outputs,
    unused,
)
from nested_models.models.footprint import Footprint, Load
from nested_models.models.memories.jovanovich import Jovanovich
from nested_models.tasks.base import Schema, TrainingData
from nested_models.training.batches import subseed
from nested_models.training.context import Context
from nested_models.training.recipe import Decay, Epochs, EpochSize, Recipe

_lazy = LazyModules(__name__)

_SUMMARIES = {
    "srn": "An Elman network that reads role and filler pairs, and then the query.",
    "wm": "Stripes with input gates, and a read-out that sees them all and the query.",
    "wmo": "Stripes with input and output gates, each with a read-out of its own.",
    "indirection": "A filler lands in any stripe, and its role's stripe keeps the address.",
}
_UNUSED = {"srn": ("stripes", "gates"), "wm": (), "wmo": ("units",), "indirection": ("units",)}
_LEAK = (
    "learned gates leak, so each stripe's read-out also trains on the words of other roles; "
    "model.gates=fixed rules that out"
)


class Kriete(Model, Recipe):
    """The four systems that Kriete, Noelle, Cohen and O'Reilly (2013) compare.

    They are abstractions, and not the biological simulation. They share their episodes and their
    training, so only the architecture differs.

    Gates that learn from reward leave out Leabra's point neurons and settling, Hebbian learning,
    the thalamus, the indirect pathway and the timing of dopamine within a step. The critic is
    linear, one stripe fires at a time, and the read-out still learns by gradient.
    """

    former_defaults: ClassVar = {"gates": "learned"}

    system: Literal["srn", "wm", "wmo", "indirection"]
    stripes: int = Field(3, ge=2, le=64)
    """Indirection has as many again, for addresses. SRN has none."""
    gates: Literal["learned", "fixed", "reward"] = "fixed"
    """Fixed gates give each role a stripe. Learned ones are sigmoids, which never shut fully.
    With "reward", all-or-none gates learn from a PVLV critic's dopamine, and get no gradient."""
    units: int = Field(100, ge=1, le=8_192)
    """The hidden units of SRN, and of WM's read-out."""

    epochs: Epochs = 20
    epoch_size: EpochSize | None = 6_000
    learning_rate: PositiveFloat = 0.01
    clip_norm: PositiveFloat | None = 1.0
    decay: Decay = "linear"

    @property
    def built_in(self) -> BuiltIn:
        if self.system == "indirection":
            return BuiltIn("partly built in", (ROLES,), "each stripe learns to name each word")
        return BuiltIn("learned", (ROLES,))

    @property
    def summary(self) -> str:
        return _SUMMARIES[self.system]

    def check(self, schema: Schema) -> None:
        require_roles(schema, None if self.system == "srn" else self.stripes)

    def unused_settings(self, schema: Schema) -> dict[str, str]:
        return unused(f"the system {self.system} has none", *_UNUSED[self.system])

    def caveats(self, data: TrainingData) -> list[str]:
        leaks = self.system == "wmo" and self.gates == "learned"
        return unseen_outputs(data) + ([_LEAK] if leaks else [])

    def network(self, sizes: tuple[int, int]) -> Any:
        """For so many roles and words."""
        return _lazy.network.build(self, *sizes)

    def footprint(self, load: Load) -> Footprint:
        held = load.tokens * (1 if self.system == "srn" else self.stripes)
        read_out = self.units if self.system in ("srn", "wm") else load.tokens
        return Footprint(held * read_out, load.batch(self) * held * load.length)

    def fit(self, data: TrainingData, seed: int, context: Context) -> Predictor:
        predictor = _lazy.predictor.EpisodePredictor(self, data.schema, subseed(seed, "weights"))
        return predictor.train(data, self, seed, context)

    def load(self, folder: Path, schema: Schema) -> Predictor:
        return _lazy.predictor.EpisodePredictor(self, schema, folder)


# It has no gates. The value is the one under which its stored trials are found.
SRN = Kriete(name="srn", label="SRN", system="srn", gates="learned")
WM = Kriete(name="wm", label="WM", system="wm")
WMO = Kriete(name="wmo", label="WMO", system="wmo")
TWO_LEVEL = Kriete(name="two_level", label="Two-level indirection", system="indirection")
JOVANOVICH = Jovanovich(label="Jovanovich")
JOVANOVICH_PRETRAINED = Jovanovich(
    name="jovanovich_pretrained", label="Jovanovich (pretrained)", pretraining=100
)
