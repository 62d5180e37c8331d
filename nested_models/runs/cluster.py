"""A Dask cluster as a plain `Executor`."""

from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import contextmanager
from pathlib import Path

from nested_models.errors import InputError


@contextmanager
def dask_executor(scheduler: str) -> Iterator[Executor]:
    """Connect to a scheduler, by its address or the file that it wrote."""
    try:
        from distributed import Client
    except ImportError:
        raise InputError("--scheduler needs Dask: pip install distributed") from None
    where = {"scheduler_file": scheduler} if Path(scheduler).is_file() else {"address": scheduler}
    try:
        client = Client(**where, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"--scheduler {scheduler}: no Dask scheduler answers ({error})") from None
    with client:
        # Dask would merge equal calls, and so never run a retried one again.
        yield client.get_executor(pure=False)
