import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("repeatable", derandomize=True, deadline=None, database=None)
settings.load_profile("repeatable")


@pytest.fixture(scope="session")
def shared_data():
    """The folder of outside data sets: role-filler-2021, scan, cogs and words."""
    folder = os.environ.get("NESTED_MODELS_DATA")
    if not folder:
        pytest.skip("NESTED_MODELS_DATA does not name a folder of outside data")
    return Path(folder)
