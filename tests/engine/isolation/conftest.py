import itertools
from contextlib import closing

import psutil
import pytest
from msgspec.structs import replace

from inference.engine.lifecycle.manager import Options
from inference.engine.lifecycle.pool import Pool
from registry.contract.specs import Route, Snapshot
from tests import models
from tests.server import alive, wait_for

_ids = itertools.count(1)


class Replica:
    """A pool that isolates, as a server's does."""

    def __init__(self, pool, folder):
        self.pool, self._folder, self._routes = pool, folder, {}

    def load(self, *specs):
        self._routes = self._routes | {spec.name: Route({1: spec}) for spec in specs}
        self.pool.apply(Snapshot(revision := next(_ids), self._routes))
        wait_for(lambda: self.pool.settled_revision == revision)
        return [self.pool.catalogue.find(spec.name) for spec in specs]

    def spec(self, name, model, **settings):
        return replace(models.spec(model, self._folder, name, **settings), version_id=next(_ids))

    def serve(self, name, model, **settings):
        return self.load(self.spec(name, model, **settings))[0]

    def drop(self, name):
        self._routes = {key: route for key, route in self._routes.items() if key != name}
        self.load()

    def faults(self):
        return {name: faults.counts for (name, _), faults in self.pool.faults.items()}


def model_processes(parent=None):
    found = []
    for child in psutil.Process(parent).children():
        try:
            if alive(child) and "inference.engine.isolation.child" in child.cmdline():
                found.append(child)
        except psutil.NoSuchProcess:
            continue
    return found


@pytest.fixture
def replica(tmp_path):
    with closing(Pool(Options(isolates=True, memory_budget=600 << 20))) as pool:
        yield Replica(pool, tmp_path)
    assert model_processes() == []
