import pytest

from nested_models.training.context import Context


@pytest.fixture(scope="session")
def context():
    """One for all tests, so that each outer model is pretrained once."""
    return Context()
