"""The Emergent Symbol Binding Network (Webb, Sinha and Cohen, 2021)."""

from typing import Any, ClassVar, Literal

from pydantic import Field, PositiveFloat, model_validator

from nested_models.models.base import (
    MARKERS,
    BuiltIn,
    FeedForward,
    Heads,
    Layers,
    LazyModules,
    Width,
    partial_pass,
    require_markers,
    require_targets_in_input,
    unused_decoder,
    whole_heads,
)
from nested_models.models.footprint import Blocks, Footprint, Load, lstm_footprint
from nested_models.models.token_model import TokenModel
from nested_models.tasks.base import Schema, TrainingData
from nested_models.training.recipe import Buckets, Epochs, Recipe, Share
from nested_models.vocabulary import Sizes

_lazy = LazyModules(__name__)


class EmergentSymbols(TokenModel):
    """ESBN: an LSTM that sees no symbol, only the keys that symbols retrieve from its memory.

    `layers`, `heads`, `feed_forward` and `dropout` shape the pointer that answers a sequence task.

    It writes a key beside each symbol. A symbol retrieves the keys of earlier ones by its
    similarity to them, with a confidence and a gate, and the LSTM sees only that and the markers. A
    class is read off its last state. Images pass through three convolutions and temporal context
    normalisation, as published.
    """

    built_in: ClassVar = BuiltIn("built in", (MARKERS,), "symbols have frozen orthonormal codes")
    reads_images = True

    width: int = Field(64, ge=2, le=4_096)
    layers: Layers = 2
    heads: Heads = 4
    feed_forward: FeedForward = 128
    dropout: Share = 0.0
    codes: Literal["orthonormal", "learned"] = "orthonormal"
    """The vectors by whose similarity a symbol retrieves keys."""
    key_width: Width = 32
    image_width: int = Field(512, ge=2, le=4_096)
    """On images, this and the next two replace their namesakes. They are the published values."""
    image_key_width: Width = 256
    image_learning_rate: PositiveFloat = 0.0005

    epochs: Epochs = 3
    buckets: Buckets = 1
    learning_rate: PositiveFloat = 0.005

    _whole_heads = model_validator(mode="after")(whole_heads)

    def recipe(self, sizes: Sizes) -> Recipe:
        own = super().recipe(sizes)
        return own.replace(learning_rate=self.image_learning_rate) if sizes.images else own

    def network(self, sizes: Sizes) -> Any:
        return _lazy.network.build(self, sizes)

    def footprint(self, load: Load) -> Footprint:
        batch, length = load.batch(self), load.length
        controller = lstm_footprint(self.key_width, self.width, batch * length)
        memory = Footprint(self.width * self.key_width, batch * length**2 * self.key_width)
        decoder = Blocks.of(self).decoder(batch, length, load.steps)
        return super().footprint(load) + controller + memory + decoder

    def check(self, schema: Schema) -> None:
        require_targets_in_input(schema)
        require_markers(schema)

    def unused_settings(self, schema: Schema) -> dict[str, str]:
        shared = ("width", "key_width", "learning_rate")
        if schema.images:
            found = {key: f"on images, model.image_{key} takes its place" for key in shared}
            found["codes"] = "on images, a symbol's code comes from its picture"
        else:
            found = {f"image_{key}": "the task has no images" for key in shared}
        return found | unused_decoder(schema)

    def caveats(self, data: TrainingData) -> list[str]:
        return partial_pass(self, data)


ESBN = EmergentSymbols(name="esbn", label="ESBN")
