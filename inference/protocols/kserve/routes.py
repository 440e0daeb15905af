"""The ASGI application behind /v2."""

import re
from collections.abc import Awaitable, Callable
from functools import lru_cache
from typing import NamedTuple

from inference.dataplane import tensors
from inference.dataplane.metrics.reading import REST
from inference.dataplane.plane import DataPlane
from inference.dataplane.selectors import parse_selector
from inference.engine.errors import BadRequest
from inference.engine.lifecycle.catalogue import VersionSelector
from inference.protocols import http
from inference.protocols.http import Request, Response, json_response
from inference.protocols.kserve import not_offered
from inference.protocols.kserve.exchange import InferExchange
from inference.protocols.kserve.inquiries import Inquiries
from inference.protocols.kserve.repository_routes import PREFIX, RepositoryRoutes
from registry.contract import names, scopes
from registry.contract.specs import Grant

_MODEL_PATH = re.compile(
    rf"/v2/models/({names.PATTERN}|[^/]+)(?:/versions/([^/]+))?"
    r"(?:/(infer|ready|config|stats|generate|generate_stream))?/?"
)
_GENERATING = ("generate", "generate_stream")
_SERVER_PATHS = {"/v2": "server", "/v2/health/live": "live", "/v2/health/ready": "started"}

# It is handed in, because it needs Channels and so Django, and tensor routes do not.
Generate = Callable[[Request, http.Send, Grant | None, str, VersionSelector, bool], Awaitable[None]]


class _Target(NamedTuple):
    action: str
    name: str = ""
    version: VersionSelector = None


class KServeRoutes:
    def __init__(
        self, plane: DataPlane, generate: Generate, *, strict_readiness: bool = False
    ) -> None:
        self._plane, self._authorizer, self._generate = plane, plane.authorizer, generate
        self._inquiries = Inquiries(plane, REST, strict_readiness=strict_readiness)
        self._repository = RepositoryRoutes(plane)
        self._hang_ups = http.HangUpWatch()

    async def __call__(self, scope: http.Scope, receive: http.Receive, send: http.Send) -> None:
        request = Request(scope, receive)
        try:
            action, name, version = _resolve(request.path)
            if action == "infer" and request.method == "POST":
                exchange = InferExchange(request, self._hang_ups)
                response = await tensors.infer(self._plane, exchange, name, version)
            elif action in _GENERATING and request.method == "POST":
                self._plane.admit(grant := self._authorizer.check(request, scopes.CAN_INFER, name))
                stream = action == "generate_stream"
                await self._generate(request, send, grant, name, version, stream)
                return
            elif action == "repository":
                response = await self._repository.answer(request)
            else:
                response = await self._describe(request, action, name, version)
        except http.HungUp:
            return
        except Exception as error:
            response = http.failure_response(error, request)
        await response.send(send)

    async def _describe(
        self, request: Request, action: str, name: str, version: VersionSelector
    ) -> Response:
        allowed = "POST" if action in ("infer", *_GENERATING) else "GET, HEAD"
        if refusal := http.check_method(request, allowed):
            return refusal
        if action == "live":
            return json_response({"live": True})
        if action == "started":
            self._inquiries.require_ready(request)
            return json_response({"ready": True})
        if action == "ready":
            self._inquiries.require_model_ready(request, name, version)
            return json_response({"name": name, "ready": True})
        if action == "server":
            return json_response(self._inquiries.server(request))
        if action == "config":
            return json_response(self._inquiries.config(request, name, version))
        if action == "stats":
            return json_response(await self._inquiries.statistics(request, name, version))
        # A model of that very name keeps its metadata route.
        if request.path == "/v2/models/stats" and name not in self._plane.pool.snapshot.routes:
            return json_response(await self._inquiries.statistics(request, "", None))
        return json_response(self._inquiries.metadata(request, name, version))


@lru_cache(maxsize=1024)
def _resolve(path: str) -> _Target:
    if action := _SERVER_PATHS.get(path.removesuffix("/")):
        return _Target(action)
    if ".." in path.split("/"):
        raise BadRequest("A path cannot hold '..'.")
    if path.startswith(PREFIX):
        return _Target("repository")
    match = _MODEL_PATH.fullmatch(path)
    if not match:
        not_offered.check_path(path)
        raise http.RouteNotFound(f"There is no route {path[:300]}.")
    name, version, action = match.groups()
    return _Target(action or "metadata", name, parse_selector(version))
