"""The pieces from which each family estimates its memory; the estimates err low."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from nested_models.tasks.base import Data, Task
from nested_models.tasks.role_filler import RoleFiller, is_papers_run

_COPIES = 5
"""Of each weight: the network's, the trainer's, its gradient and Adam's two moments."""
_SCORING_BATCH = 128


class Load(NamedTuple):
    """What a task asks of a model."""

    tokens: int
    """In its vocabulary."""
    length: int
    steps: int
    """Of a decoder; 0 for classification."""
    examples: int
    letters: int = 1
    is_papers: bool = False
    """Whether it is a run on a role-filler task, where nested models have the paper's sizes."""

    @classmethod
    def least(cls, task: Task) -> "Load":
        """As far as the settings tell, before any example is drawn."""
        known = {key: value for key, value in task.flat().items() if isinstance(value, int)}
        if not type(task).__module__.startswith("nested_models.") or getattr(task, "train", None):
            known = {}
        tokens = known.get("symbols") or known.get("fillers", 1)
        length = known.get("max_length") or known.get("roles", 1)
        return cls(
            tokens, length, 0, known.get("train_size", 1), is_papers=isinstance(task, RoleFiller)
        )

    @classmethod
    def of(cls, data: Data) -> "Load":
        schema = data.schema
        length = schema.max_input_length + schema.max_pair_length
        letters = max(map(len, schema.words), default=1)
        tokens = len(schema.tokens) + schema.unlisted
        is_papers = is_papers_run(data)
        return cls(tokens, length, schema.max_target_length, len(data.train), letters, is_papers)

    def batch(self, settings: Any) -> int:
        """The examples in a training batch of a model with these settings."""
        return min(settings.batch_size, settings.epoch_size or self.examples)


@dataclass(frozen=True)
class Footprint:
    """Counts of 32-bit numbers."""

    weights: int = 0
    activations: int = 0

    def __add__(self, other: "Footprint") -> "Footprint":
        return Footprint(self.weights + other.weights, self.activations + other.activations)

    @property
    def bytes(self) -> int:
        return 4 * (_COPIES * self.weights + self.activations)


class Blocks(NamedTuple):
    """A stack of Transformer blocks."""

    layers: int
    width: int
    heads: int
    feed_forward: int
    attention_width: int
    """Of all the heads together."""

    @classmethod
    def of(cls, settings: Any) -> "Blocks":
        """The standard blocks that these settings describe."""
        width = settings.width
        return cls(settings.layers, width, settings.heads, settings.feed_forward, width)

    def encoder(self, batch: int, length: int) -> Footprint:
        return self._stack(batch, length, [length])

    def decoder(self, batch: int, length: int, steps: int) -> Footprint:
        return self._stack(batch, steps, [steps, length]) if steps else Footprint()

    def both_sides(self, batch: int, length: int, steps: int) -> Footprint:
        return self.encoder(batch, length) + self.decoder(batch, length, steps)

    def of_vectors(self, batch: int, load: Load, vector: int) -> Footprint:
        """Both sides, where they read and write vectors of this width."""
        outputs = table_footprint(vector, self.width, batch * load.steps)
        return self.both_sides(batch, load.length, load.steps) + outputs

    def _stack(self, batch: int, queries: int, keys: list[int]) -> Footprint:
        """`keys` has an entry for each attention layer of a block."""
        projected = 4 * self.attention_width * len(keys)
        attended = self.heads * sum(keys)
        training = batch * self.layers * (projected + self.feed_forward + attended)
        return Footprint(
            self.layers * self.width * (projected + 2 * self.feed_forward),
            queries * max(training, _SCORING_BATCH * attended),
        )


def lstm_footprint(inputs: int, units: int, positions: int) -> Footprint:
    return Footprint(4 * units * (inputs + units), 6 * units * positions)


def lstm_pair_footprint(units: int, batch: int, load: Load, vector: int) -> Footprint:
    """An LSTM encoder and decoder that read and write vectors of this width."""
    encoder, decoder = (lstm_footprint(vector, units, batch * n) for n in (load.length, load.steps))
    return encoder + decoder + table_footprint(vector, units, batch * load.steps)


def table_footprint(tokens: int, width: int, positions: int) -> Footprint:
    """A table with a vector for each token, and a score for each token at so many positions."""
    return Footprint(tokens * width, 2 * tokens * positions)
