"""TensorFlow Serving's routes under /v1, with those that OVMS adds for its config file."""

import re
from collections.abc import Awaitable
from functools import partial

from inference.dataplane import tensors
from inference.dataplane.plane import DataPlane
from inference.dataplane.records import REST
from inference.dataplane.selectors import parse_selector
from inference.engine.errors import NotReady, ServingError
from inference.engine.lifecycle.catalogue import VersionSelector
from inference.protocols.http import HangUpWatch, Request, Response, RouteNotFound, json_response
from inference.protocols.openai import routes as openai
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
from inference.protocols.tfs import reload
from inference.protocols.tfs.exchange import PredictExchange
from inference.protocols.tfs.responses import model_metadata
from inference.protocols.tfs.status import config_status, model_status
from registry.contract import names, scopes

_API = PredictExchange.API
_NAME = rf"{NO_DOTS}/v1/models/({names.PATTERN}|[^/:@]+)"
_MODEL = rf"{_NAME}(?:(?:@|/versions/|/labels/)([^/:]+))?"


def routes(services: Services) -> Routes:
    handlers = _Handlers(services.plane)
    return [
        Route(POST, f"{_MODEL}:predict", handlers.predict, _model),
        Route(GET, f"{_MODEL}/metadata", handlers.metadata, _model),
        Route(GET, f"{_NAME}/(?:versions|labels)/([^/:]+)", handlers.status, _model),
        # OpenAI's API has this path too, and only its clients read the fields of an error.
        Route(GET, f"{_NAME}(?:@([^/:]+))?", handlers.model, _model, openai.error_response),
        Route(GET, "/v1/config", handlers.config),
        Route(POST, "/v1/config/reload", partial(reload.answer, services)),
        Prefix("/v1/models/", _unknown),
    ]


def _model(name: str, version: str | None) -> tuple[str, VersionSelector]:
    return name, parse_selector(version)


def _unknown(path: str) -> ServingError:
    if match := re.fullmatch(f"{_MODEL}:(classify|regress)/?", path):
        return RouteNotFound(f"There is no :{match[3]} route. Send tensors to :predict.")
    return no_route(
        path,
        "A model's name may be followed by /versions/NUMBER or /labels/ALIAS, and then by "
        "/metadata or :predict.",
    )


class _Handlers:
    def __init__(self, plane: DataPlane) -> None:
        self._plane, self._hang_ups = plane, HangUpWatch()

    def predict(
        self, request: Request, name: str, selector: VersionSelector
    ) -> Awaitable[Response]:
        return tensors.infer(self._plane, PredictExchange(request, self._hang_ups), name, selector)

    async def metadata(self, request: Request, name: str, selector: VersionSelector) -> Response:
        self._plane.authorizer.check(request, scopes.CAN_DESCRIBE, name)
        with self._plane.metrics.counting(_API, "GetModelMetadata", REST, name) as record:
            spec = self._plane.pool.catalogue.describe(name, selector)
            record.version = spec.version
        return json_response(model_metadata(spec))

    async def status(self, request: Request, name: str, selector: VersionSelector) -> Response:
        return json_response(self._status(request, name, selector))

    async def model(self, request: Request, name: str, selector: VersionSelector) -> Response:
        status = self._status(request, name, selector)
        try:
            created = self._plane.pool.catalogue.describe(name, selector).created
        except ServingError:
            created = 0  # No version answers, and the statuses say why.
        return json_response(openai.model_object(name, created) | status)

    async def config(self, request: Request) -> Response:
        grant = self._plane.authorizer.check(request, scopes.CAN_DESCRIBE)
        catalogue = self._plane.pool.catalogue
        if catalogue.snapshot.revision < 0:
            raise NotReady("The server is starting.")
        return json_response(config_status(catalogue, grant))

    def _status(self, request: Request, name: str, selector: VersionSelector) -> dict[str, object]:
        self._plane.authorizer.check(request, scopes.CAN_DESCRIBE, name)
        with self._plane.metrics.counting(_API, "GetModelStatus", REST, name):
            return model_status(self._plane.pool.catalogue, name, selector)
