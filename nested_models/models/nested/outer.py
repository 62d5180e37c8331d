"""The settings of outer models, which turn a word into a vector and back, letter by letter."""

from abc import abstractmethod
from typing import Any, Literal

from pydantic import Field

from nested_models.models.base import WithMixer, is_users
from nested_models.settings import InputFile
from nested_models.training.recipe import Recipe

CUSTOM_REVISION = 1
"""Of how a user's inner or outer part is trained. Built-in parts do not count it."""


class Outer(Recipe):
    """Pretrained in rounds of `epochs`, until it spells the pretest words; then frozen."""

    seed: int = Field(0, ge=0)
    """Its own seed: by default all trials share one outer model."""
    pretrain_words: InputFile | None = None
    """The words to pretrain on, instead of random ones."""
    min_accuracy: float = Field(1.0, ge=0, le=1)
    """The share of the pretest words that it must spell by free-running decoding."""
    rounds: int = Field(5, ge=1, le=1_000)
    """The budget. Each round restarts the optimiser and its schedule."""
    label_smoothing: float = Field(0.0, ge=0, lt=1)
    epoch_size: int | None = Field(10_000, ge=1, le=10_000_000)

    @abstractmethod
    def vector_shape(self, longest: int) -> tuple[int, int]:
        """A word vector as rows and columns, when words have up to `longest` letters."""

    @abstractmethod
    def build(self, letters: int, longest: int) -> tuple[Any, Any]:
        """An encoder from letter ids to flat word vectors, and a `Decoder` of them."""

    def network(self, sizes: tuple[int, int]) -> Any:
        from nested_models.networks import EncoderDecoder
        from nested_models.training.precision import precision_of

        with precision_of(self.build):
            parts = self.build(*sizes)
        return EncoderDecoder(*parts, self.label_smoothing)

    @property
    def is_custom(self) -> bool:
        """Whether a user's code makes it."""
        return is_users(self.build) or bool(getattr(self, "mixer", None))


class OuterLSTM(Outer):
    """The word vector is the encoder's last (h, c), which starts the decoder."""

    units: int = Field(100, ge=1, le=4_096)
    embedding: int | None = Field(None, ge=1, le=4_096)
    """The width of a learned letter embedding. Without one, letters are one-hot."""

    batch_size: int = Field(100, ge=1, le=65_536)
    learning_rate: float = Field(0.01, gt=0)
    decay: Literal["none", "linear", "cosine"] = "cosine"
    label_smoothing: float = Field(0.1, ge=0, lt=1)

    def vector_shape(self, longest: int) -> tuple[int, int]:
        return 1, 2 * self.units

    def build(self, letters: int, longest: int) -> tuple[Any, Any]:
        from nested_models import networks as nn

        def side() -> dict[str, Any]:
            width = self.embedding
            embedding = nn.Embedding(letters, width, factored=True) if width else nn.OneHot(letters)
            return {"embedding": embedding, "lstm": nn.LSTM(width or letters, self.units)}

        encoder = nn.RecurrentEncoder(**side(), gives="vector")
        return encoder, nn.RecurrentDecoder(**side(), head=nn.LinearHead(self.units, letters))


class OuterTransformer(Outer, WithMixer):
    """One block a side. The word vector is the whole encoder output, a row for each letter."""

    width: int = Field(300, ge=1, le=4_096)
    heads: int = Field(4, ge=1, le=64)
    """Each is as wide as the model, as in the authors' code."""
    feed_forward: int = Field(32, ge=1, le=16_384)
    dropout: float = Field(0.1, ge=0, lt=1)

    epochs: int = Field(1, ge=0, le=1_000_000)
    batch_size: int = Field(50, ge=1, le=65_536)
    warmup: float = Field(0.1, ge=0, lt=1)
    decay: Literal["none", "linear", "cosine"] = "linear"
    clip_norm: float | None = Field(1.0, gt=0)

    def vector_shape(self, longest: int) -> tuple[int, int]:
        return longest, self.width

    def build(self, letters: int, longest: int) -> tuple[Any, Any]:
        from nested_models import networks as nn

        shape = nn.BlockShape(self.width, self.heads, self.width, self.feed_forward, self.dropout)

        def stack(decoder: bool) -> dict[str, Any]:
            return {
                "embedding": nn.Embedding(letters, self.width, factored=True),
                "positions": nn.LearnedPositions(longest + decoder, self.width),
                "blocks": nn.blocks(1, shape, decoder, self.mixer),
            }

        encoder = nn.Encoder(**stack(False), flat_length=longest)
        return encoder, nn.Decoder(**stack(True), head=nn.LinearHead(self.width, letters))
