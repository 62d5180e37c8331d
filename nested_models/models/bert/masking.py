"""The examples of masked language modelling."""

import numpy as np

from nested_models.training.batches import MASK, PAD, RESERVED, Batch, Examples


def masked(inputs: Batch, vocabulary_size: int, rng: np.random.Generator) -> Examples:
    """15% of the ordinary tokens are to be predicted.

    Of those, 80% are hidden, 10% are replaced at random and 10% stay.
    """
    ids = inputs["source"]
    chosen = (ids >= RESERVED) & (rng.random(ids.shape) < 0.15)
    fate, strangers = rng.random(ids.shape), rng.integers(RESERVED, vocabulary_size, ids.shape)
    source = np.select([chosen & (fate < 0.8), chosen & (fate < 0.9)], [MASK, strangers], ids)
    return Examples(
        inputs | {"source": source.astype(np.int32), "target": np.where(chosen, ids, PAD)}
    )
