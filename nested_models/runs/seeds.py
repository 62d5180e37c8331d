"""The global random generators, which a user's model may draw from or seed."""

import random
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np


def seed_globals(seed: int) -> None:
    """Seed Python's and NumPy's generators, and those of Keras and PyTorch if they are imported."""
    if keras := sys.modules.get("keras"):
        keras.utils.set_random_seed(seed)
    if torch := sys.modules.get("torch"):
        torch.manual_seed(seed)
    random.seed(seed)
    np.random.seed(seed)


@contextmanager
def globals_kept() -> Iterator[None]:
    """Leave Python's and NumPy's generators as they were found."""
    python_state, numpy_state = random.getstate(), np.random.get_state()
    try:
        yield
    finally:
        random.setstate(python_state)
        np.random.set_state(numpy_state)
