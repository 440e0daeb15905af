import os

import pytest

from tests import models
from tests.ovms import files
from tests.tracing.receiver import receiving


@pytest.fixture
def otel(monkeypatch):
    """Sets variables, given without their OTEL_ prefix, in place of any that the tests inherit."""
    for name in [name for name in os.environ if name.startswith("OTEL_")]:
        monkeypatch.delenv(name)

    def set_variables(**variables):
        for name, value in variables.items():
            monkeypatch.setenv(f"OTEL_{name}", value)

    return set_variables


@pytest.fixture
def adder(tmp_path):
    """The arguments of a `vinoteca.Server` with one model."""
    files.put(tmp_path / "add/1", models.adder(1))
    return {"model_name": "add", "model_path": tmp_path / "add"}


@pytest.fixture
def collector():
    with receiving() as receiver:
        yield receiver
