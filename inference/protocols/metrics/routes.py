"""GET /metrics."""

import asyncio
from collections import defaultdict
from collections.abc import Collection
from functools import partial

from inference.dataplane.metrics.replica import ReplicaMetrics
from inference.dataplane.plane import DataPlane
from inference.engine.errors import BadRequest, Forbidden
from inference.protocols.http import Request, Response
from inference.protocols.metrics.families import FAMILIES, SHARED
from inference.protocols.metrics.samples import samples
from inference.protocols.routing import GET, Route, Routes, Services
from registry.contract import scopes
from registry.ovms.metrics import NAMES

_TEXT = ((b"content-type", b"text/plain; version=0.0.4; charset=utf-8"),)


def routes(services: Services) -> Routes:
    return [Route(GET, "/metrics", partial(_scrape, services.plane))]


async def _scrape(plane: DataPlane, request: Request) -> Response:
    if (grant := plane.authorizer.check(request, scopes.CAN_BROWSE)) and grant.models:
        raise Forbidden("Metrics cover every model, and this API key is limited to some.")
    return Response(await asyncio.to_thread(_render, plane), headers=_TEXT)


def _render(plane: DataPlane) -> bytes:
    replicas = plane.read_metrics()
    monitoring = replicas[0].monitoring
    if not monitoring.enable:
        raise BadRequest(
            "Metrics are switched off. Set monitoring.metrics.enable to true in the config "
            "file, or pass --metrics_enable."
        )
    return render(replicas, monitoring.metrics_list)


def render(replicas: list[ReplicaMetrics], chosen: Collection[str] | None = None) -> bytes:
    """`chosen` picks among OVMS's families. Vinoteca's own families are always shown.

    prometheus_client is not used, since it would add `_total` to the names of OVMS's counters.
    """
    values: dict[str, dict[str, list[float]]] = {family: defaultdict(list) for family in FAMILIES}
    for replica in replicas:
        for family, series, value in samples(replica):
            values[family][series].append(value)
    lines = []
    for family, (kind, text) in FAMILIES.items():
        if chosen is None or family in chosen or family not in NAMES:
            lines += [f"# HELP {family} {text}", f"# TYPE {family} {kind}"]
            merge = SHARED.get(family, sum)
            lines += [f"{family}{series} {merge(each)}" for series, each in values[family].items()]
    return "\n".join([*lines, ""]).encode()
