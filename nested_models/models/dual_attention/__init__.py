"""The Dual Attention Transformer (Altabaa and Lafferty, 2024, arXiv:2405.16727)."""

from typing import Any, ClassVar, Self

from pydantic import PositiveFloat, model_validator

from nested_models.models.base import BuiltIn, Heads, LazyModules
from nested_models.models.token_model import TransformerModel
from nested_models.vocabulary import Sizes

_lazy = LazyModules(__name__)


class DualAttentionTransformer(TransformerModel):
    """Half of the encoder's heads pass on features, as usual, and half pass on relations.

        relation of i to j:     rᵢⱼ = (⟨Q₁ xᵢ, K₁ xⱼ⟩, …, ⟨Q_d xᵢ, K_d xⱼ⟩)
        relational head h:      Σⱼ αᵢⱼ (Wₕ rᵢⱼ + Sₕ s₍ⱼ₋ᵢ₎)

    A symbol `s` is a learned vector that names the sender by its offset. The decoder is a plain
    one, with its output tied to the embedding. Unlike the paper, the blocks normalise after each
    sum and use GELU, positions are learned, and offsets beyond 16 share a symbol.
    """

    built_in: ClassVar = BuiltIn("learned", how="its architecture favours relations")

    relations: Heads = 4
    """The number d of inner products in a relation."""
    symmetric: bool = True
    """Whether K = Q, so that a relation is a measure of similarity."""

    learning_rate: PositiveFloat = 0.006

    def network(self, sizes: Sizes) -> Any:
        return _lazy.network.build(self, sizes)

    @model_validator(mode="after")
    def _equal_parts(self) -> Self:
        if self.heads % 2 or self.width % self.relations:
            raise ValueError("heads must be even, and width a multiple of relations")
        return self


DUAL_ATTENTION = DualAttentionTransformer(name="dual_attention", label="Dual attention")
