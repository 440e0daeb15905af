import pytest

from registry.importers import Incoming
from registry.services.versions import add_version
from tests import models
from tests.registry.conftest import pass_job


@pytest.fixture
def upload(transactional_db, tmp_path_factory):
    """With real commits, since files are deleted after those."""

    def add(name, amount=1, passes=True):
        paths = models.save(models.adder(amount), tmp_path_factory.mktemp("model"))
        result = add_version(name=name, files=[Incoming(p.name, p) for p in paths], by="test")
        if passes:
            pass_job(result.job)
        return result

    return add
