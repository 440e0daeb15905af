"""Counts the requests that only ask about a model."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from inference.dataplane.metrics.reading import REST
from inference.dataplane.plane import Desk
from inference.engine.lifecycle.catalogue import Choice
from registry.contract.specs import Spec


@contextmanager
def counted(desk: Desk, api: str, method: str, name: str, interface: str = REST) -> Iterator[None]:
    """For a question that carries no version in the metrics."""
    started, call = time.monotonic(), (api, method, name, 0, interface)
    try:
        yield
    except Exception:
        desk.tally.failed(call)
        raise
    desk.tally.succeeded(call, started)


def describe(
    desk: Desk, api: str, method: str, name: str, choice: Choice, interface: str = REST
) -> Spec:
    """For metadata, which is counted under the version that it describes."""
    started = time.monotonic()
    try:
        spec = desk.pool.catalogue.describe(name, choice)
    except Exception:
        desk.tally.failed((api, method, name, 0, interface))
        raise
    desk.tally.succeeded((api, method, name, spec.version, interface), started)
    return spec
