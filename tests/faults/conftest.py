import pytest

from tests import models
from tests.server import Server


@pytest.fixture(scope="package")
def victim(tmp_path_factory):
    """A server apart from the shared ones, since its tests lock, damage and measure it."""
    with Server(tmp_path_factory.mktemp("victim")) as server:
        yield server


@pytest.fixture
def adder(tmp_path):
    return lambda amount: models.save(models.adder(amount), tmp_path)
