"""The Abstractor (Altabaa, Webb, Cohen and Lafferty, 2024, arXiv:2304.00195)."""

from typing import Any, ClassVar

from nested_models.models.base import BuiltIn, LazyModules
from nested_models.models.token_model import TransformerModel
from nested_models.vocabulary import Sizes

_lazy = LazyModules(__name__)


class Abstractor(TransformerModel):
    """Attention whose queries and keys are the input, and whose values are learned symbols.

        A₀ = S, a learned vector for each position
        Aₗ = block(Aₗ₋₁), with softmax(Q X (K X)ᵀ / √d) V Aₗ₋₁ in place of self-attention

    So the abstract states A depend on the objects X through their inner products alone. A class is
    read off them, with X the tokens' vectors. A sequence must name its tokens, so there X comes
    from a Transformer encoder, and the decoder reads both X and A: the paper's sensory-connected
    form. Unlike the paper, one attention layer reads the two, the output is tied to the embedding,
    and the classifier takes the mean of the states where the paper flattens them.
    """

    built_in: ClassVar = BuiltIn("learned", how="its architecture favours relations")

    symmetric: bool = True
    """Whether K = Q, so that a relation is a measure of similarity."""

    def network(self, sizes: Sizes) -> Any:
        return _lazy.network.build(self, sizes)


ABSTRACTOR = Abstractor(name="abstractor", label="Abstractor")
