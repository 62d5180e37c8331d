"""The choice of backend, threads and device. All of it happens before Keras is imported."""

import os

from nested_models.errors import unknown

BACKENDS = ("tensorflow", "jax")


def backend_name() -> str:
    """The backend that `KERAS_BACKEND` asks for."""
    name = os.environ.get("KERAS_BACKEND") or BACKENDS[0]
    if name not in BACKENDS:
        raise unknown("KERAS_BACKEND", name, BACKENDS)
    return name
