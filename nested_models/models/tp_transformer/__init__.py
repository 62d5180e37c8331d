"""The Tensor-Product Transformer (Schlag et al., 2019, arXiv:1910.06611)."""

from typing import Any, ClassVar

from nested_models.models.base import BuiltIn, LazyModules
from nested_models.models.token_model import TransformerModel
from nested_models.vocabulary import Sizes

_lazy = LazyModules(__name__)


class TPTransformer(TransformerModel):
    """Each head binds what it retrieves, a filler, to a role of the position that asked.

        head h at position i:   (Σⱼ αᵢⱼ Vₕ xⱼ) ⊙ Rₕ xᵢ
        input:                  eᵢ ⊙ R eᵢ, where eᵢ is the sum of the token and position vectors

    Every attention layer does this, and the output is tied to the embedding. Unlike the paper, the
    blocks normalise after each sum and use GELU, positions are learned, and the input's roles
    start near 1.
    """

    built_in: ClassVar = BuiltIn("learned", how="its architecture favours roles")

    def network(self, sizes: Sizes) -> Any:
        return _lazy.network.build(self, sizes)


TP_TRANSFORMER = TPTransformer(name="tp_transformer", label="TP-Transformer")
