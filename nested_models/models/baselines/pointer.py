"""The read-out that answers a sequence task for a user's encoder, by pointing at the input.

It has no weight for a symbol, a position or a step. So whatever depends on the symbols, or on the
input's length, comes from the encoder's vectors `x`. It keeps a belief `b` about the position from
which its last token came, and scores each position j for the next:

    u, v = MLP(max of x, last x, Σᵢ bᵢ xᵢ)
    logitⱼ = w · relu(u + K xⱼ + location of j) + v · xⱼ / √width

A location says whether `b`, the start or a stop is nearby, how much of `b` lies before j, and how
often j was visited: location-aware attention (Chorowski et al., 2015), with coverage. A token's
probability is the sum over the positions that hold it, and the input's stop ends the answer.

Where the input's length alone says where the answer stands, locations would give it with any
encoder, even one that ignores its input. They are then left out.
"""

from typing import Any

from keras import ops
from keras.src.backend import rnn

from nested_models.hooks import tap
from nested_models.layers import base
from nested_models.layers.base import Model, Tensor
from nested_models.layers.linear import Dense
from nested_models.models.baselines import POINTER_REACH, POINTER_TIE_BREAK
from nested_models.vocabulary import START, STOP

_WINDOW = 2 * POINTER_REACH + 1


class PointerDecoder(Model, base.Decoder):
    """It reads a `Memory` that has its source."""

    def __init__(self, width: int, vocabulary: int, locations: bool = True) -> None:
        super().__init__()
        self.width, self.vocabulary, self.locations = width, vocabulary, float(locations)
        self.keys, self.ends = Dense(width, width), Dense(2 * _WINDOW, width, 1.0)
        self.summary, self.current = Dense(2 * width, width), Dense(width, width)
        self.query, self.moves = Dense(width, 2 * width), Dense(_WINDOW + 2, width, 1.0)
        self.score = Dense(width, 1)

    def call(self, prefix: Tensor, memory: Any, training: bool = False) -> Tensor:
        fixed, first = self.begin(memory, prefix)

        def step(previous: Tensor, state: Any) -> tuple[Tensor, Any]:
            state = self._move(previous[:, 0], fixed, state)
            return state[0], state

        pointed = rnn.rnn(step, prefix[..., None], first, input_length=prefix.shape[1])[1]
        pointed = tap(self, "pointer.pattern", ops.reshape(pointed, (*prefix.shape, -1)))
        return self._log_probabilities(pointed, memory.source)

    def begin(self, memory: Any, blank: Tensor) -> tuple[Any, Any]:
        """The state is the last distribution over positions, and the visits to each."""
        is_token, source = memory.padding_mask, memory.source
        centred = memory.vectors - ops.mean(memory.vectors, axis=-1, keepdims=True)
        vectors = centred * ops.rsqrt(ops.mean(centred**2, axis=-1, keepdims=True) + 1e-5)
        is_last = ops.one_hot(ops.sum(ops.cast(is_token, "int32"), axis=1) - 1, source.shape[1])
        largest = ops.max(ops.where(is_token[..., None], vectors, -self.width), axis=1)
        summary = self.summary(ops.concatenate([largest, _read(is_last, vectors)], axis=-1))
        ends = [_around(ops.cast(source == end, "float32")) for end in (START, STOP)]
        keys = self.keys(vectors) + self.locations * self.ends(ops.concatenate(ends, axis=-1))
        earlier = -POINTER_TIE_BREAK * ops.arange(source.shape[1], dtype="float32")
        bias = ops.where(is_token & (source != START), earlier, -1e9)
        return (source, vectors, summary, keys, bias), [ops.zeros_like(bias)] * 2

    def step(self, previous: Tensor, position: Tensor, fixed: Any, state: Any) -> tuple[Any, Any]:
        state = self._move(previous, fixed, state)
        return self._log_probabilities(state[0][:, None], fixed[0])[:, 0], state

    def _move(self, previous: Tensor, fixed: Any, state: Any) -> list[Tensor]:
        (source, vectors, summary, keys, bias), (pointed, visits) = fixed, state
        belief = ops.where(source == previous[:, None], pointed + 1e-12, 0.0)
        belief /= ops.maximum(ops.sum(belief, axis=1, keepdims=True), 1e-12)
        visits = visits + belief
        query = self.query(ops.relu(summary + self.current(_read(belief, vectors))))
        added, matched = ops.split(query[:, None], 2, axis=-1)
        passed = ops.stack([ops.cumsum(belief, axis=1), visits], axis=-1)
        moves = self.locations * self.moves(ops.concatenate([_around(belief), passed], axis=-1))
        logits = self.score(ops.relu(keys + added + moves))[..., 0]
        logits += ops.sum(vectors * matched, axis=-1) * self.width**-0.5
        return [ops.softmax(logits + bias), visits]

    def _log_probabilities(self, pointed: Tensor, source: Tensor) -> Tensor:
        return ops.log(ops.matmul(pointed, ops.one_hot(source, self.vocabulary)) + 1e-20)


def _read(weights: Tensor, vectors: Tensor) -> Tensor:
    return ops.sum(weights[..., None] * vectors, axis=1)


def _around(values: Tensor) -> Tensor:
    """[batch, length] to [batch, length, window]: the values near each position."""
    padded, length = ops.pad(values, [(0, 0), (POINTER_REACH, POINTER_REACH)]), values.shape[1]
    return ops.stack([padded[:, start : start + length] for start in range(_WINDOW)], axis=-1)
