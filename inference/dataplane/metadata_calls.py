"""Counts the requests that only ask about a model."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from inference.dataplane.metrics.reading import REST
from inference.dataplane.plane import DataPlane
from inference.engine.lifecycle.catalogue import VersionSelector
from registry.contract.specs import Spec


@contextmanager
def counted(
    plane: DataPlane, api: str, method: str, name: str, interface: str = REST
) -> Iterator[None]:
    """For a question that carries no version in the metrics."""
    started, call = time.monotonic(), (api, method, name, 0, interface)
    try:
        yield
    except Exception:
        plane.metrics.failed(call)
        raise
    plane.metrics.succeeded(call, started)


def describe(
    plane: DataPlane,
    api: str,
    method: str,
    name: str,
    selector: VersionSelector,
    interface: str = REST,
) -> Spec:
    """For metadata, which is counted under the version that it describes."""
    started = time.monotonic()
    try:
        spec = plane.pool.catalogue.describe(name, selector)
    except Exception:
        plane.metrics.failed((api, method, name, 0, interface))
        raise
    plane.metrics.succeeded((api, method, name, spec.version, interface), started)
    return spec
