"""The ASGI application behind /metrics."""

import asyncio
from collections.abc import Callable

from inference.dataplane.authorizer import Authorizer
from inference.dataplane.metrics.reading import Reading
from inference.engine.errors import BadRequest, Forbidden
from inference.protocols import http
from inference.protocols.metrics.exposition import render
from registry.contract import scopes

_TEXT = ((b"content-type", b"text/plain; version=0.0.4; charset=utf-8"),)


class MetricsRoute:
    def __init__(self, authorizer: Authorizer, read: Callable[[], list[Reading]]) -> None:
        """`read` gives this replica's own reading first."""
        self._authorizer = authorizer
        self._read = read

    async def __call__(self, scope: http.Scope, receive: http.Receive, send: http.Send) -> None:
        request = http.Request(scope, receive)
        try:
            response = http.check_method(request, "GET, HEAD") or await self._scrape(request)
        except Exception as error:
            response = http.failure_response(error, request)
        await response.send(send)

    async def _scrape(self, request: http.Request) -> http.Response:
        if (grant := self._authorizer.check(request, scopes.CAN_BROWSE)) and grant.models:
            raise Forbidden("Metrics cover every model, and this API key is limited to some.")
        return http.Response(await asyncio.to_thread(self._render), headers=_TEXT)

    def _render(self) -> bytes:
        readings = self._read()
        monitoring = readings[0].monitoring
        if not monitoring.enable:
            raise BadRequest(
                "Metrics are switched off. Set monitoring.metrics.enable to true in the config "
                "file, or pass --metrics_enable."
            )
        return render(readings, monitoring.metrics_list)
