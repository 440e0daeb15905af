"""The inference routes over a real pool, in this process and without a database."""

import asyncio
from contextlib import contextmanager

import httpx
from msgspec.structs import replace

from inference.dataplane.access import Access
from inference.dataplane.authorizer import Authorizer
from inference.dataplane.metrics.counters import Metrics
from inference.dataplane.plane import DataPlane
from inference.engine.lifecycle.pool import Pool
from inference.protocols.router import Router
from inference.protocols.routing import Services
from registry.contract.specs import Route, Snapshot
from tests import models
from tests.server import wait_for


def services(pool=None):
    plane = DataPlane(pool, Authorizer(Access.ANYONE, pool), Metrics(pool), 4_000_000)
    return Services(plane, reload=None, strict_readiness=False)


class Replica:
    def __init__(self, pool, runner):
        self.run = runner.run
        self.services = services(pool)
        self.plane = self.services.plane
        self._client = httpx.AsyncClient(
            transport=httpx.ASGITransport(Router(self.services)), base_url="http://localhost"
        )

    def get(self, path, **options):
        return self.run(self._client.get(path, **options))

    def post(self, path, **options):
        return self.run(self._client.post(path, **options))

    def predict(self, model, **body):
        return self.post(f"/v1/models/{model}:predict", json=body)

    def infer(self, model, *inputs, **fields):
        return self.post(f"/v2/models/{model}/infer", json={"inputs": inputs, **fields})

    def counts(self, *call, interface="REST"):
        counts = self.plane.metrics.calls[*call, interface]
        return sum(counts.successes), counts.failures


def route(name, folder, *versions, aliases=None, **settings):
    paths = [models.save(model, folder)[0] for model in versions]
    specs = [models.unchecked(path, name, n, **settings) for n, path in enumerate(paths, 1)]
    specs = [replace(spec, version_id=hash((name, spec.version))) for spec in specs]
    return Route({spec.version: spec for spec in specs}, aliases=aliases or {})


@contextmanager
def serving(routes, **snapshot):
    pool = Pool()
    try:
        pool.apply(Snapshot(0, routes, **snapshot))
        wait_for(lambda: pool.ready)
        with asyncio.Runner() as runner:
            yield Replica(pool, runner)
    finally:
        pool.close()
