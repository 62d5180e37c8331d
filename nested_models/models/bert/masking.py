"""The examples of masked language modelling."""

import numpy as np

from nested_models.training.batches import MASK, PAD, RESERVED, Batch, Examples


def masked(inputs: Batch, trained_ids: np.ndarray, rng: np.random.Generator) -> Examples:
    """15% of the ordinary tokens are to be predicted.

    Of those, 80% are hidden, 10% stay, and 10% are replaced by one of `trained_ids`, so that
    no withheld token is ever shown.
    """
    ids = inputs["source"]
    chosen = (ids >= RESERVED) & (rng.random(ids.shape) < 0.15)
    fate = rng.random(ids.shape)
    others = trained_ids[rng.integers(len(trained_ids), size=ids.shape)]
    source = np.select([chosen & (fate < 0.8), chosen & (fate < 0.9)], [MASK, others], ids)
    return Examples(
        inputs | {"source": source.astype(np.int32), "target": np.where(chosen, ids, PAD)}
    )
