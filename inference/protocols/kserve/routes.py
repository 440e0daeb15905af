"""KServe's routes under /v2, with Triton's extensions."""

from functools import partial

from inference.dataplane.records import REST
from inference.engine.errors import ServingError
from inference.engine.lifecycle.catalogue import VersionSelector
from inference.protocols import routing
from inference.protocols.http import Request, Response, json_response
from inference.protocols.kserve import not_offered, repository_routes
from inference.protocols.kserve.exchange import InferExchange
from inference.protocols.kserve.metadata import MetadataService
from inference.protocols.routing import GET, NO_DOTS, POST, Prefix, Route, Routes, Services
from registry.contract import names

MODEL_PATH = rf"{NO_DOTS}/v2/models/({names.PATTERN}|[^/]+)(?:/versions/([^/]+))?"


def routes(services: Services) -> Routes:
    plane, model_route = services.plane, partial(Route, arguments=routing.name_and_selector)
    service = MetadataService(plane, REST, strict_readiness=services.strict_readiness)

    async def model_ready(request: Request, name: str, selector: VersionSelector) -> Response:
        service.require_model_ready(request, name, selector)
        return json_response({"name": name, "ready": True})

    async def config(request: Request, name: str, selector: VersionSelector) -> Response:
        return json_response(service.config(request, name, selector))

    async def statistics(request: Request, name: str, selector: VersionSelector) -> Response:
        return json_response(await service.statistics(request, name, selector))

    async def metadata(request: Request, name: str, selector: VersionSelector) -> Response:
        # This path asks for every model's statistics, unless a model is named "stats".
        if request.path == "/v2/models/stats" and name not in plane.pool.snapshot.routes:
            return await statistics(request, "", None)
        return json_response(service.model(request, name, selector))

    async def server(request: Request) -> Response:
        return json_response(service.server(request))

    async def live(request: Request) -> Response:
        return json_response({"live": True})

    async def ready(request: Request) -> Response:
        service.require_ready(request)
        return json_response({"ready": True})

    return [
        model_route(POST, f"{MODEL_PATH}/infer", InferExchange.handler(plane)),
        model_route(GET, f"{MODEL_PATH}/ready", model_ready),
        model_route(GET, f"{MODEL_PATH}/config", config),
        model_route(GET, f"{MODEL_PATH}/stats", statistics),
        model_route(GET, MODEL_PATH, metadata),
        Route(GET, "/v2", server),
        Route(GET, "/v2/health/live", live),
        Route(GET, "/v2/health/ready", ready),
        *repository_routes.routes(plane),
        Prefix("/v2/", _unknown),
    ]


def _unknown(path: str) -> ServingError:
    error = routing.no_route(path)
    return (error.status == 404 and not_offered.error_for_path(path)) or error
