"""A network that reads classes in place of words, and writes a variable by pointing at it."""

from typing import Any

from keras import ops

from nested_models.layers import base
from nested_models.layers.attention import Pointer
from nested_models.layers.base import Model, Tensor
from nested_models.layers.linear import Dense, Embedding
from nested_models.layers.lstm import LoopedLSTM, State
from nested_models.layers.transformer import BlockShape, LearnedPositions
from nested_models.models.lexical import Lexical
from nested_models.models.token_model import STDDEV
from nested_models.networks.coupled import Batch, EncoderDecoder
from nested_models.networks.heads import pooled
from nested_models.networks.tied import TiedEncoder, TiedHead
from nested_models.networks.transformer import Memory, blocks
from nested_models.vocabulary import Sizes


def build(model: Lexical, sizes: Sizes) -> EncoderDecoder:
    shape = BlockShape.of(model)
    encoder = TiedEncoder(
        embedding=Embedding(sizes.vocabulary, model.width, STDDEV),
        positions=LearnedPositions(sizes.length, model.width, STDDEV),
        blocks=blocks(model.layers, shape, False),
    )
    return LexicalNetwork(encoder, LexicalDecoder(shape, model.layers, sizes.first_symbol))


class LexicalNetwork(EncoderDecoder):
    """A batch's `source` has each word's class, and its `variables` each word's variable."""

    def encode(self, batch: Batch, training: bool = False) -> Memory:
        """In the memory's table, a variable has the vector of its class."""
        memory = super().encode(batch, training)
        size = memory.table.shape[1]
        holds = ops.swapaxes(ops.one_hot(batch["variables"], size), 1, 2)
        counts = ops.sum(holds, axis=-1, keepdims=True)
        classes = ops.matmul(ops.one_hot(batch["source"], size), memory.table)
        means = ops.matmul(holds, classes) / ops.maximum(counts, 1)
        table = ops.where(counts > 0, means, memory.table)
        return memory._replace(source=batch["variables"], table=table)


class LexicalDecoder(Model, base.Decoder):
    """An LSTM, and then blocks that attend to the encoder. It has no vectors for positions."""

    def __init__(self, shape: BlockShape, layers: int, constants: int) -> None:
        super().__init__()
        width = BlockShape(*shape).width
        self.bridge, self.lstm = Dense(width, 2 * width), LoopedLSTM(width, width)
        self.blocks, self.head = blocks(layers, shape, False), VariableHead(width, constants)

    def call(self, prefix: Tensor, memory: Memory, training: bool = False) -> Tensor:
        fixed, state = self.begin(memory, prefix)
        hidden, _ = self.lstm(self.head.read(prefix, memory), state=state)
        return self._write(hidden, fixed, training)

    def begin(self, memory: Memory, blank: Tensor) -> tuple[Any, State]:
        sources = [block.mixer.keys_and_values(memory.vectors) for block in self.blocks]
        h, c = ops.split(self.bridge(pooled(memory)), 2, axis=-1)
        return (memory, sources), (ops.tanh(h), c)

    def step(self, previous: Tensor, position: Tensor, fixed: Any, state: Any) -> tuple[Any, Any]:
        state = self.lstm.step(self.head.read(previous[:, None], fixed[0])[:, 0], state)
        return self._write(state[0][:, None], fixed, False)[:, 0], state

    def _write(self, hidden: Tensor, fixed: Any, training: bool) -> Tensor:
        memory, sources = fixed
        for block, source in zip(self.blocks, sources, strict=True):
            hidden = block(hidden, cached=(source, memory.padding_mask[:, None]), training=training)
        return self.head(hidden, memory=memory)


class VariableHead(TiedHead):
    """The tied logits choose a constant or a class, and a pointer chooses among the variables."""

    def __init__(self, width: int, constants: int) -> None:
        """`constants` counts the ids before the first class's."""
        super().__init__()
        self.pointer, self.constants = Pointer(width), constants

    def write(self, hidden: Tensor, memory: Memory, training: bool) -> Tensor:
        logits = super().write(hidden, memory, training)
        pointed = self.pointer(hidden, memory.vectors, memory.source >= self.constants)
        shares = ops.matmul(pointed, ops.one_hot(memory.source, logits.shape[-1]))
        is_constant = ops.arange(logits.shape[-1]) < self.constants
        return logits + ops.where(is_constant, 0.0, ops.log(shares + 1e-20))
