"""The settings of `binder`."""

from __future__ import annotations

from typing import TYPE_CHECKING

from pydantic import Field

from nested_models.errors import InputError
from nested_models.models.baselines.model import Sizes, WithTransformerDecoder
from nested_models.tasks.base import Schema, TrainingData

if TYPE_CHECKING:
    import keras

    from nested_models.training.decoding import Decoder


class Binder(WithTransformerDecoder):
    """A Transformer that sees only which tokens are equal, and answers by pointing.

    Its invariance to renaming the symbols is built in, not learned. It is told which tokens are
    markers, and learns every task's rule by gradient descent.
    """

    label: str = "Binder"
    anonymous: bool = True
    """All symbols share one embedding. Markers and separators keep their own."""
    equality: bool = True
    """Each head adds a learned amount to its logits where two places hold the same symbol."""
    pointer: bool = True
    """The decoder emits what stands at the places that it attends to."""

    epochs: int = Field(3, ge=0, le=1_000_000)
    buckets: int = Field(1, ge=1, le=8)

    def check(self, schema: Schema) -> None:
        if self.pointer and schema.kind == "sequence" and not schema.targets_in_input:
            raise InputError(
                "it can only point to its input, and this task's targets hold tokens that their "
                "inputs do not"
            )

    def caveats(self, data: TrainingData) -> list[str]:
        return self.budget_caveats(data) if self.pointer else super().caveats(data)

    def encoder(self, sizes: Sizes) -> keras.Model:
        from nested_models.models.binder.networks import EqualityEncoder

        return EqualityEncoder(self, sizes)

    def decoder(self, sizes: Sizes) -> Decoder:
        from nested_models.models.binder.networks import PointerDecoder

        return PointerDecoder(self, sizes) if self.pointer else super().decoder(sizes)
