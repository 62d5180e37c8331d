"""Models without Keras, each with one habit that a user's could have."""

import random
from pathlib import Path

import numpy as np

from nested_models.models import Model, Predictor

REMEMBERED = {}


class Answering(Predictor):
    def __init__(self, answer, write=lambda folder: None):
        self.answer, self.write = answer, write

    def predict(self, inputs):
        return self.answer(inputs)

    def save(self, folder):
        self.write(folder)


def rotated(by):
    return lambda inputs: [(*given.tokens[by % 3 :], *given.tokens[: by % 3]) for given in inputs]


class Echo(Model):
    """Says its input back, rotated by `turns`. A subclass changes `answer` or `write`."""

    uses_keras = False

    turns: int = 0
    flag: bool = False

    def answer(self, inputs):
        return rotated(self.turns)(inputs)

    def write(self, folder):
        (folder / "weights").write_text("0123456789")

    def fit(self, data, seed, context):
        return Answering(self.answer, self.write)

    def load(self, folder, schema):
        return Answering(self.answer)


class Forgetful(Echo):
    def load(self, folder, schema):
        return Answering(rotated(1))


class InGlobal(Echo):
    def answer(self, inputs):
        return rotated(REMEMBERED.get("turns", 1))(inputs)

    def fit(self, data, seed, context):
        REMEMBERED["turns"] = 0
        return super().fit(data, seed, context)


class ByHash(Echo):
    def answer(self, inputs):
        return [(given.tokens[hash(given.tokens) % 3],) for given in inputs]


class AbsolutePath(Echo):
    def write(self, folder):
        super().write(folder)
        (folder / "where").write_text(str(folder / "weights"))

    def load(self, folder, schema):
        Path((folder / "where").read_text()).read_text()
        return super().load(folder, schema)


class Sampling(Echo):
    def answer(self, inputs):
        return [tuple(random.sample(given.tokens, 3)) for given in inputs]


class SamplingFromOneSeed(Echo):
    def answer(self, inputs):
        rng = random.Random(0)
        return [tuple(rng.sample(given.tokens, 3)) for given in inputs]


class NearTie(Echo):
    def answer(self, inputs):
        return [*rotated(len(inputs) <= 32)(inputs[:1]), *rotated(0)(inputs[1:])]


class Drawing(Echo):
    def fit(self, data, seed, context):
        context.facts |= {"python": random.random(), "numpy": np.random.random()}
        return super().fit(data, seed, context)

    def load(self, folder, schema):
        random.seed(0)
        np.random.seed(0)
        return super().load(folder, schema)


class InArrays(Echo):
    def answer(self, inputs):
        return np.array(rotated(0)(inputs))


class Shouting(Echo):
    def answer(self, inputs):
        return ["TRUE"] * len(inputs)


class Numbering(Echo):
    def answer(self, inputs):
        return [(4, 5, 6)] * len(inputs)


class OnTpu(Echo):
    def fit(self, data, seed, context):
        context.facts["device"] = "TPU"
        return super().fit(data, seed, context)


class Forbidden(Echo):
    def write(self, folder):
        raise PermissionError(13, "Permission denied", "/elsewhere/cache")


class Large(Echo):
    """Saves over 100 kB."""

    writer: str

    def write(self, folder):
        if self.writer == "numpy":  # Its error names no cause.
            np.ones(50_000).tofile(folder / "weights")
            return
        import h5py

        with h5py.File(folder / "weights.h5", "w") as file:
            for number in range(400):
                file.create_group(str(number))["weights"] = np.ones(10)
