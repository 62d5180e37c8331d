from functools import cache

import pytest

from nested_models.auditing.battery import BATTERY


@pytest.fixture(scope="session")
def battery():
    """The data of a task by its name, at the default size, drawn once."""
    return cache(lambda name: BATTERY[name].data(0))
