"""The baseline for nested models: stock layers, `fit`, and one `predict` for each letter.

It has our outer model's weights, and starts from our inner model's starting weights.
"""

from typing import Any

import keras
import numpy as np
from keras import layers, ops

from benchmarks.clock import Clock
from benchmarks.stock_layers import Block, Made, Positions, adam, copy_weights
from nested_models.layers.transformer import BlockShape
from nested_models.models import InnerLSTM, OuterLSTM
from nested_models.tasks import Answer, Data
from nested_models.vocabulary import RESERVED, START, STOP

WORDS, LETTERS = 3, 5


def _shape(part: Any) -> BlockShape:
    return BlockShape(part.width, part.heads, part.width, part.feed_forward, part.dropout)


def _outer(settings: Any, ours: Any) -> tuple[keras.Model, keras.Model]:
    made, size = Made(), len(ours.letters)
    word, prefix = (keras.Input((n,), dtype="int32") for n in (LETTERS, LETTERS + 1))
    memory = keras.Input((int(np.prod(settings.vector_shape(LETTERS))),))
    if isinstance(settings, OuterLSTM):
        _, *state = made(layers.LSTM(settings.units, return_state=True))(ops.one_hot(word, size))
        vector = layers.Concatenate()(state)
        lstm = made(layers.LSTM(settings.units, return_sequences=True))
        hidden = lstm(ops.one_hot(prefix, size), initial_state=list(ops.split(memory, 2, -1)))
    else:

        def embed(ids: Any) -> Any:
            vectors = made(layers.Embedding(size, settings.width))(ids)
            return made(Positions(ids.shape[1], settings.width))(vectors)

        vectors = embed(word)
        vector = layers.Flatten()(made(Block(_shape(settings)))(vectors))
        vectors, rows = embed(prefix), layers.Reshape((LETTERS, -1))(memory)
        hidden = made(Block(_shape(settings), decoder=True))(vectors, rows)
    logits = made(layers.Dense(size))(hidden)
    copy_weights(ours.network.model, made)
    return keras.Model(word, vector), keras.Model([prefix, memory], logits)


def _inner(settings: Any, ours: Any) -> tuple[keras.Model, keras.Model]:
    made, (rows, columns, *_), size = Made(), ours.sizes, ours.sizes.vector
    words, prefix = keras.Input((WORDS, size)), keras.Input((WORDS + 1, size + 2))
    if isinstance(settings, InnerLSTM):
        _, *state = made(layers.LSTM(settings.units, return_state=True))(words)
        encoded, memory = layers.Concatenate()(state), keras.Input((2 * settings.units,))
        lstm = made(layers.LSTM(settings.units, return_sequences=True))
        hidden = lstm(prefix, initial_state=list(ops.split(memory, 2, -1)))
        outputs = made(layers.Dense(size + 2))(hidden)
    else:
        width = settings.width

        def side(vectors: Any, decoder: bool) -> tuple[Any, Block]:
            vectors = made(layers.Dense(width))(vectors) if size != width else vectors
            placed = made(Positions(vectors.shape[1], width))(vectors)
            return placed, made(Block(_shape(settings), decoder))

        vectors, block = side(words, decoder=False)
        encoded, memory = block(vectors), keras.Input((WORDS, width))
        vectors, block = side(prefix[..., :-2], decoder=True)
        hidden = block(vectors + made(layers.Dense(width))(prefix[..., -2:]), memory)
        flags = made(layers.Dense(2))(hidden)
        if rows > 1:
            hidden = layers.Reshape((-1, rows, width))(made(layers.Dense(rows * width))(hidden))
        vectors = layers.Reshape((WORDS + 1, size))(made(layers.Dense(columns))(hidden))
        outputs = layers.Concatenate()([vectors, flags])
    copy_weights(ours.network.model, made)
    return keras.Model(words, encoded), keras.Model([prefix, memory], outputs)


def _loss(wanted: Any, outputs: Any) -> Any:
    error = keras.losses.mean_squared_error(wanted[..., :-2], outputs[..., :-2])
    flags = keras.losses.binary_crossentropy(wanted[..., -2:], outputs[..., -2:], from_logits=True)
    return error + flags


class StockNested:
    def __init__(self, model: Any, untrained: Any) -> None:
        self.settings, self.letters = model.inner.resolved(True), untrained.outer.letters
        self.encode_word, self.decode_word = _outer(model.outer, untrained.outer)
        self.encoder, self.decoder = _inner(self.settings, untrained.inner)

    def fit(self, data: Data, epochs: int, clock: Clock) -> float:
        """Returns the last epoch's loss."""
        words = self._embed([example.input.tokens for example in data.train])
        prefix = np.pad(words, [(0, 0), (1, 0), (0, 2)])
        target = np.pad(words, [(0, 0), (0, 1), (0, 2)])
        prefix[:, 0, -2] = target[:, -1, -1] = 1
        inputs = [keras.Input(array.shape[1:]) for array in (words, prefix)]
        coupled = keras.Model(inputs, self.decoder([inputs[1], self.encoder(inputs[0])]))
        steps = epochs * -(-len(words) // self.settings.batch_size)
        coupled.compile(adam(self.settings, steps), _loss)
        tick = keras.callbacks.LambdaCallback(on_epoch_end=lambda *_, **__: clock.tick("inner"))
        history = coupled.fit(
            [words, prefix], target, self.settings.batch_size, epochs, verbose=0, callbacks=[tick]
        )
        return float(history.history["loss"][-1])

    def answer(self, sentences: list[Any]) -> list[Answer]:
        words = self._embed(sentences)
        memory = self.encoder.predict(words, verbose=0)
        prefix = np.zeros((len(words), WORDS + 2, words.shape[-1] + 2), "float32")
        prefix[:, 0, -2] = 1
        spelled, stops = [], []
        for step in range(WORDS + 1):
            outputs = self.decoder.predict([prefix[:, :-1], memory], verbose=0)[:, step]
            prefix[:, step + 1, :-2] = outputs[:, :-2]
            stops.append(outputs[:, -1] > 0)
            # A word in place of the stop is wrong however it is spelled.
            spelled.append(self._spell(outputs[:, :-2]) if step < WORDS else ["?"] * len(words))
        lengths = np.argmax([*stops, np.ones(len(words))], axis=0)
        return [row[:n] for row, n in zip(zip(*spelled, strict=True), lengths, strict=True)]

    def _embed(self, sentences: list[Any]) -> np.ndarray:
        ids = np.array([self.letters.ids(word) for sentence in sentences for word in sentence])
        return self.encode_word.predict(ids, verbose=0).reshape(len(sentences), WORDS, -1)

    def _spell(self, vectors: np.ndarray) -> list[str]:
        ids = np.full((len(vectors), LETTERS + 2), START)
        for step in range(LETTERS + 1):
            logits = self.decode_word.predict([ids[:, :-1], vectors], verbose=0)[:, step]
            logits[:, [i for i in range(RESERVED) if i != STOP]] = -np.inf
            ids[:, step + 1] = logits.argmax(axis=-1)
        return ["".join(word) for word in self.letters.read(ids[:, 1:])]
