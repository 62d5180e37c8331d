"""Decoder-only networks: one causal stack reads the input, and goes on to write the answer.

Its reading of the input is offered as an encoder, whose output is the mixers' states. Its writing
is a decoder that starts from those, with the same weights.
"""

from collections.abc import Sequence
from functools import partial
from typing import Any

import keras
import numpy as np
from keras import ops

from nested_models.hooks import tap
from nested_models.layers import base
from nested_models.layers.base import Layer, Model, Tensor
from nested_models.layers.linear import Dense, Embedding, Vectors, dense, layer_norm
from nested_models.models.decoder_only import DecoderOnly, InnerDecoderOnly, Stack
from nested_models.models.decoder_only.mixers import (
    CausalMixer,
    DeltaNet,
    Mamba,
    RotaryAttention,
    Tap,
)
from nested_models.models.nested.inner import InnerSizes
from nested_models.models.tokens import TokenPredictor
from nested_models.networks.coupled import Classifier, EncoderDecoder, Network
from nested_models.networks.heads import ClassHead, Head, VectorHead
from nested_models.networks.transformer import FLAGS, Memory
from nested_models.tasks.base import Example
from nested_models.training.batches import Examples
from nested_models.training.context import Context
from nested_models.training.loop import train
from nested_models.training.recipe import Recipe
from nested_models.vocabulary import PAD, STOP, Sizes


def build(model: DecoderOnly, sizes: Sizes) -> Network:
    # Tokens that are never answers are all pushed one way by the tied output. Small embeddings
    # would soon be alike, so they start large, and the last norm scales the logits down.
    stack = _stack(model, Embedding(sizes.vocabulary, model.width, 1.0))
    if sizes.classes:
        return Classifier(CausalEncoder(stack), ClassHead(model.width, sizes.classes))
    stack.norm.gamma.assign(stack.norm.gamma * model.width**-0.5)
    if sizes.blank:
        encoder = CausalEncoder(stack, sizes.blank, sizes.steps)
        return EncoderDecoder(encoder, BlankDecoder(stack.embedding, EmbeddingHead()))
    return EncoderDecoder(StateEncoder(stack), StateDecoder(stack, EmbeddingHead()))


def inner(model: InnerDecoderOnly, sizes: InnerSizes) -> tuple[Any, Any]:
    stack = _stack(model, Dense(sizes.vector + FLAGS, model.width))
    head = VectorHead(model.width, sizes.rows, sizes.columns)
    return StateEncoder(stack), StateDecoder(stack, head)


def train_shortest_first(
    predictor: TokenPredictor,
    examples: Sequence[Example],
    recipe: Recipe,
    seed: int,
    context: Context,
) -> None:
    arrays = predictor.layout.examples(examples).arrays
    lengths = np.array([len(example.input.all_tokens) for example in examples])

    def of_epoch(epoch: int) -> Examples:
        admitted = lengths <= lengths.min() + np.ptp(lengths) * epoch / recipe.epochs
        return Examples({name: array[admitted] for name, array in arrays.items()})

    train(predictor.network, of_epoch, recipe, seed, context, "curriculum")


def _stack(model: Stack, embedding: Layer) -> "CausalStack":
    def mixer() -> CausalMixer:
        if model.architecture == "mamba":
            return Mamba(model.width, model.heads, model.state_size)
        kind = DeltaNet if model.architecture == "deltanet" else RotaryAttention
        return kind(model.width, model.heads)

    blocks = [CausalBlock(mixer(), model.width, model.feed_forward) for _ in range(model.layers)]
    return CausalStack(embedding, blocks, model.width)


class CausalBlock(Layer):
    """Pre-norm: `x += mixer(norm(x))`, and then `x += MLP(norm(x))`. The MLP starts at zero."""

    def __init__(self, mixer: CausalMixer, width: int, feed_forward: int) -> None:
        super().__init__()
        self.mixer_norm, self.mixer = layer_norm(width, 1e-5), mixer
        self.output_norm = layer_norm(width, 1e-5)
        self.expand, self.contract = Dense(width, feed_forward), Dense(feed_forward, width, 0.0)

    def feed_forward(self, vectors: Tensor) -> Tensor:
        return self.contract(ops.gelu(self.expand(self.output_norm(vectors))))


class CausalStack(Layer):
    """An embedding, blocks and a last norm."""

    def __init__(self, embedding: keras.Layer, blocks: Sequence[CausalBlock], width: int) -> None:
        super().__init__()
        self.embedding, self.blocks, self.norm = embedding, list(blocks), layer_norm(width, 1e-5)

    def read(self, vectors: Tensor, mask: Tensor, states: Any, site: Tap) -> tuple[Tensor, Any]:
        """Hidden states of embedded tokens, and each mixer's state after them."""
        states = states or [block.mixer.first_state(vectors) for block in self.blocks]
        vectors, after = site("input", vectors), []
        for number, (block, state) in enumerate(zip(self.blocks, states, strict=True)):
            own = partial(_within, site, f"blocks.{number}.mixer.")
            update, state = block.mixer.mix(block.mixer_norm(vectors), mask, state, own)
            vectors += own("output", update)
            vectors += site(f"blocks.{number}.feed_forward.output", block.feed_forward(vectors))
            vectors = site(f"blocks.{number}.output", vectors)
            after.append(state)
        return self.norm(vectors), after


class StateEncoder(Model):
    """Ids, or word vectors with their padding mask, to the state of each mixer."""

    def __init__(self, stack: CausalStack) -> None:
        super().__init__()
        self.stack = stack

    @property
    def embedding(self) -> keras.Layer:
        return self.stack.embedding

    def call(self, inputs: Vectors, padding_mask: Tensor = None, training: bool = False) -> Any:
        if padding_mask is None:
            padding_mask = inputs != PAD
        else:
            inputs = ops.pad(dense(inputs), [(0, 0), (0, 0), (0, FLAGS)])
        # The padding moves to the front, so that the answer follows the input directly.
        length = padding_mask.shape[1]
        padding = ops.sum(ops.cast(~padding_mask, "int32"), axis=1, keepdims=True)
        source = ops.arange(length, dtype="int32") - padding
        vectors = ops.matmul(ops.one_hot(source, length), self.embedding(inputs))
        return self.stack.read(vectors, source >= 0, None, partial(tap, self))[1]


class StateDecoder(Model, base.Decoder):
    """Goes on from the mixers' states. A step of a recurrent mixer costs the same at any length."""

    def __init__(self, stack: CausalStack, head: keras.Layer) -> None:
        super().__init__()
        self.stack, self.head = stack, head

    def call(self, prefix: Vectors, memory: Any, training: bool = False) -> Tensor:
        return self._write(dense(prefix), memory)[0]

    def begin(self, memory: Any, blank: Tensor) -> tuple[Any, Any]:
        pairs = zip(self.stack.blocks, memory, strict=True)
        return (), [block.mixer.with_room(state, blank.shape[1]) for block, state in pairs]

    def step(self, previous: Tensor, position: Tensor, fixed: Any, state: Any) -> tuple[Any, Any]:
        outputs, after = self._write(previous[:, None], state)
        pairs = zip(keras.tree.flatten(after), keras.tree.flatten(state), strict=True)
        kept = [new[:, -old.shape[1] :] for new, old in pairs]
        return outputs[:, 0], keras.tree.pack_sequence_as(state, kept)

    def _write(self, prefix: Tensor, states: Any) -> tuple[Tensor, Any]:
        vectors = self.stack.embedding(prefix)
        mask = ops.ones_like(vectors[..., 0], "bool")
        hidden, states = self.stack.read(vectors, mask, states, partial(tap, self))
        table = getattr(self.stack.embedding, "table", None)
        return self.head(hidden, memory=None, table=table), states


class CausalEncoder(StateEncoder):
    """Ids to a `Memory` of the hidden states that answer, if the answer needs no decoding.

    Those stand just before each `blank`. With no blank, it is that of the last token.
    """

    def __init__(self, stack: CausalStack, blank: int = 0, answers: int = 1) -> None:
        super().__init__(stack)
        self.blank, self.answers = blank, answers

    def call(self, inputs: Tensor, padding_mask: Tensor = None, training: bool = False) -> Memory:
        hidden, _ = self.stack.read(self.embedding(inputs), inputs != PAD, None, partial(tap, self))
        following = ops.pad(inputs[:, 1:], [(0, 0), (0, 1)])
        is_asked = ops.cast((following == self.blank) & (inputs != PAD), "int32")
        number = ops.cumsum(is_asked, axis=1) * is_asked - 1
        chosen = ops.swapaxes(ops.one_hot(number, self.answers), 1, 2)
        return Memory(ops.matmul(chosen, hidden), ops.sum(chosen, axis=-1) > 0)


class BlankDecoder(Model, base.Decoder):
    """Names the token for each blank, and then stops. Of a prefix it reads only the length."""

    def __init__(self, embedding: keras.Layer, head: keras.Layer) -> None:
        super().__init__()
        self.embedding, self.head = embedding, head

    def call(self, prefix: Tensor, memory: Memory, training: bool = False) -> Tensor:
        hidden, is_blank = (part[:, : prefix.shape[1]] for part in memory[:2])
        logits = self.head(hidden, memory=None, table=self.embedding.table)
        stop = np.where(np.arange(logits.shape[-1]) == STOP, 0, -100).astype("float32")
        return ops.where(is_blank[..., None], logits, stop)


def _within(site: Tap, path: str, name: str, value: Tensor) -> Tensor:
    return site(path + name, value)


class EmbeddingHead(Head):
    """The output weights are the token embeddings."""

    def write(self, hidden: Tensor, table: Tensor, training: bool) -> Tensor:
        return ops.tensordot(hidden, table, axes=[[2], [1]])
