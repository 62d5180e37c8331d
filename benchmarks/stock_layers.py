"""Our architectures, written the usual way with stock Keras layers."""

from typing import Any

import keras
from keras import layers, ops

from nested_models.layers.transformer import BlockShape
from nested_models.training.recipe import Recipe


class Block(keras.Layer):
    def __init__(self, shape: BlockShape, decoder: bool = False) -> None:
        super().__init__()
        self.attention = layers.MultiHeadAttention(shape.heads, shape.head_width)
        self.attention_norm = layers.LayerNormalization(epsilon=shape.epsilon)
        if decoder:
            self.cross = layers.MultiHeadAttention(shape.heads, shape.head_width)
            self.cross_norm = layers.LayerNormalization(epsilon=shape.epsilon)
        self.expand = layers.Dense(shape.feed_forward, activation="gelu")
        self.contract = layers.Dense(shape.width)
        self.output_norm = layers.LayerNormalization(epsilon=shape.epsilon)
        self.dropout = layers.Dropout(shape.dropout)

    def call(self, x: Any, memory: Any = None, visible: Any = None) -> Any:
        update = self.attention(x, x, attention_mask=visible, use_causal_mask=memory is not None)
        x = self.attention_norm(x + self.dropout(update))
        if memory is not None:
            x = self.cross_norm(x + self.dropout(self.cross(x, memory)))
        return self.output_norm(x + self.dropout(self.contract(self.expand(x))))


class Positions(keras.Layer):
    def __init__(self, length: int, width: int) -> None:
        super().__init__()
        self.embedding = layers.Embedding(length, width)

    def call(self, x: Any) -> Any:
        return x + self.embedding(ops.arange(x.shape[1]))


class WarmupThenLinear(keras.optimizers.schedules.LearningRateSchedule):
    def __init__(self, recipe: Recipe, steps: int) -> None:
        self.peak, self.warmup, self.steps = recipe.learning_rate, recipe.warmup, steps

    def __call__(self, step: Any) -> Any:
        done = (ops.cast(step, "float32") + 0.5) / self.steps
        return self.peak * ops.minimum(done / self.warmup, (1 - done) / (1 - self.warmup))


def adam(recipe: Recipe, steps: int) -> keras.Optimizer:
    rate = WarmupThenLinear(recipe, steps) if recipe.warmup else recipe.learning_rate
    return keras.optimizers.Adam(
        rate, epsilon=recipe.adam_epsilon, global_clipnorm=recipe.clip_norm
    )


def copy_weights(ours: keras.Layer, stock: list[keras.Layer]) -> None:
    """Each stock weight takes the first of ours that is left and has its size."""
    left = ours.get_weights()
    for weight in (weight for layer in stock for weight in layer.trainable_weights):
        index = next(i for i, array in enumerate(left) if array.size == weight.numpy().size)
        weight.assign(left.pop(index).reshape(weight.shape))
    assert not left, "the architectures differ"


class Made(list[keras.Layer]):
    """Remembers layers in the order in which they are made, for `copy_weights`."""

    def __call__(self, layer: keras.Layer) -> keras.Layer:
        self.append(layer)
        return layer
