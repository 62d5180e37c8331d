"""An unrolled LSTM with the weights, gate order and initialisers of `keras.layers.LSTM`."""

import keras
from keras import ops

from nested_models.layers.dense import Dense, Factored, Tensor, Vectors

State = tuple[Tensor, Tensor]
"""(h, c), each [batch, units]."""


class LSTM(keras.Layer):
    """`c' = σ(f) c + σ(i) tanh(g)` and `h' = σ(o) tanh(c')`, where `[i f g o] = x W + h U + b`."""

    def __init__(self, inputs: int, units: int) -> None:
        super().__init__()
        self.projection = Dense(inputs, 4 * units)
        self.projection.bias.assign(ops.repeat(ops.array([0.0, 1.0, 0.0, 0.0]), units))
        self.recurrent = self.add_weight((units, 4 * units), "orthogonal", name="recurrent")

    def call(
        self, vectors: Vectors, state: State | None = None, present: Tensor | None = None
    ) -> tuple[Tensor, State]:
        """Every h, and the last state. Where `present` is False the state is carried unchanged."""
        projected = self.projection.factored(vectors)
        if isinstance(projected, Factored):
            steps = ops.unstack(projected.coefficients, axis=1)
            drives = [ops.matmul(step, projected.basis) for step in steps]
        else:
            drives = ops.unstack(projected, axis=1)
        outputs = []
        for place, drive in enumerate(drives):
            h, c = self._advance(drive, state)
            if present is not None:
                before, keep = state or (0.0, 0.0), present[:, place, None]
                h, c = ops.where(keep, h, before[0]), ops.where(keep, c, before[1])
            state = h, c
            outputs.append(h)
        return ops.stack(outputs, axis=1), (h, c)

    def step(self, vector: Tensor, state: State) -> State:
        """The state after one more input, [batch, inputs]."""
        return self._advance(self.projection(vector), state)

    def _advance(self, drive: Tensor, state: State | None) -> State:
        # A state of zeros adds nothing, so the first step needs no recurrent product.
        if state is not None:
            drive += ops.matmul(state[0], self.recurrent)
        i, f, g, o = ops.split(drive, 4, axis=-1)
        c = ops.sigmoid(i) * ops.tanh(g)
        if state is not None:
            c += ops.sigmoid(f) * state[1]
        return ops.sigmoid(o) * ops.tanh(c), c
