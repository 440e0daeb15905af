"""KServe's routes under /v2, with Triton's extensions."""

from collections.abc import Awaitable
from functools import partial

from inference.dataplane import tensors
from inference.dataplane.records import REST, STREAM, UNARY
from inference.dataplane.selectors import parse_selector
from inference.engine.errors import ServingError
from inference.engine.lifecycle.catalogue import VersionSelector
from inference.protocols.http import HangUpWatch, Request, Response, json_response
from inference.protocols.kserve import not_offered, repository_routes
from inference.protocols.kserve.exchange import InferExchange
from inference.protocols.kserve.generate import generate
from inference.protocols.kserve.metadata import MetadataService
from inference.protocols.routing import (
    GET,
    NO_DOTS,
    POST,
    Prefix,
    Route,
    Routes,
    Services,
    no_route,
)
from registry.contract import names

_MODEL = rf"{NO_DOTS}/v2/models/({names.PATTERN}|[^/]+)(?:/versions/([^/]+))?"


def routes(services: Services) -> Routes:
    plane, handlers = services.plane, _Handlers(services)
    return [
        Route(POST, f"{_MODEL}/infer", handlers.infer, _model),
        Route(POST, f"{_MODEL}/generate", partial(generate, plane, UNARY), _model),
        Route(POST, f"{_MODEL}/generate_stream", partial(generate, plane, STREAM), _model),
        Route(GET, f"{_MODEL}/ready", handlers.model_ready, _model),
        Route(GET, f"{_MODEL}/config", handlers.config, _model),
        Route(GET, f"{_MODEL}/stats", handlers.statistics, _model),
        Route(GET, _MODEL, handlers.metadata, _model),
        Route(GET, "/v2", handlers.server),
        Route(GET, "/v2/health/live", handlers.live),
        Route(GET, "/v2/health/ready", handlers.ready),
        *repository_routes.routes(plane),
        Prefix("/v2/", _unknown),
    ]


def _model(name: str, version: str | None) -> tuple[str, VersionSelector]:
    return name, parse_selector(version)


def _unknown(path: str) -> ServingError:
    error = no_route(path)
    return (error.status == 404 and not_offered.refusal_of_path(path)) or error


class _Handlers:
    def __init__(self, services: Services) -> None:
        self._plane, self._hang_ups = services.plane, HangUpWatch()
        self._metadata = MetadataService(
            self._plane, REST, strict_readiness=services.strict_readiness
        )

    def infer(self, request: Request, name: str, selector: VersionSelector) -> Awaitable[Response]:
        return tensors.infer(self._plane, InferExchange(request, self._hang_ups), name, selector)

    async def model_ready(self, request: Request, name: str, selector: VersionSelector) -> Response:
        self._metadata.require_model_ready(request, name, selector)
        return json_response({"name": name, "ready": True})

    async def config(self, request: Request, name: str, selector: VersionSelector) -> Response:
        return json_response(self._metadata.config(request, name, selector))

    async def statistics(self, request: Request, name: str, selector: VersionSelector) -> Response:
        return json_response(await self._metadata.statistics(request, name, selector))

    async def metadata(self, request: Request, name: str, selector: VersionSelector) -> Response:
        # This path asks for every model's statistics, unless a model is named "stats".
        if request.path == "/v2/models/stats" and name not in self._plane.pool.snapshot.routes:
            return await self.statistics(request, "", None)
        return json_response(self._metadata.metadata(request, name, selector))

    async def server(self, request: Request) -> Response:
        return json_response(self._metadata.server(request))

    async def live(self, request: Request) -> Response:
        return json_response({"live": True})

    async def ready(self, request: Request) -> Response:
        self._metadata.require_ready(request)
        return json_response({"ready": True})
