"""GET /metrics."""

import asyncio
from functools import partial

from inference.dataplane.plane import DataPlane
from inference.engine.errors import BadRequest, Forbidden
from inference.protocols.http import Request, Response
from inference.protocols.metrics.exposition import render
from inference.protocols.routing import GET, Route, Routes, Services
from registry.contract import scopes

_TEXT = ((b"content-type", b"text/plain; version=0.0.4; charset=utf-8"),)


def routes(services: Services) -> Routes:
    return [Route(GET, "/metrics", partial(_scrape, services.plane))]


async def _scrape(plane: DataPlane, request: Request) -> Response:
    if (grant := plane.authorizer.check(request, scopes.CAN_BROWSE)) and grant.models:
        raise Forbidden("Metrics cover every model, and this API key is limited to some.")
    return Response(await asyncio.to_thread(_render, plane), headers=_TEXT)


def _render(plane: DataPlane) -> bytes:
    readings = plane.readings()
    monitoring = readings[0].monitoring
    if not monitoring.enable:
        raise BadRequest(
            "Metrics are switched off. Set monitoring.metrics.enable to true in the config "
            "file, or pass --metrics_enable."
        )
    return render(readings, monitoring.metrics_list)
