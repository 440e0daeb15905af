"""TensorFlow Serving's routes under /v1, with those that OVMS adds for its config file."""

import re
from functools import partial

from inference.dataplane.records import REST
from inference.dataplane.tensors import InferRequest
from inference.engine.datatypes import Tensor
from inference.engine.errors import Forbidden, NotReady, ServingError
from inference.engine.lifecycle.catalogue import VersionSelector
from inference.protocols import routing
from inference.protocols.http import Request, Response, RouteNotFound, json_response
from inference.protocols.http_exchange import HttpExchange
from inference.protocols.openai import errors
from inference.protocols.openai import routes as openai
from inference.protocols.routing import GET, NO_DOTS, POST, Prefix, Route, Routes, Services
from inference.protocols.tfs import reload
from inference.protocols.tfs.requests import decode_request
from inference.protocols.tfs.responses import encode_reply, model_metadata
from inference.protocols.tfs.status import config_status, model_status
from registry.contract import names, scopes
from registry.contract.specs import Signature, Spec

_API = "TensorFlowServing"
_NAME = rf"{NO_DOTS}/v1/models/({names.PATTERN}|[^/:@]+)"
_MODEL = rf"{_NAME}(?:(?:@|/versions/|/labels/)([^/:]+))?"


class PredictExchange(HttpExchange):
    __slots__ = ("_by_row",)

    API, METHOD = _API, "Predict"

    def decode(self, signature: Signature) -> InferRequest:
        decoded = decode_request(self.body, signature)
        self._by_row = decoded.by_row
        return decoded

    def encode(self, spec: Spec, outputs: dict[str, Tensor]) -> Response:
        return self.compressed(Response(encode_reply(outputs, by_row=self._by_row)))


def routes(services: Services) -> Routes:
    plane, model_route = services.plane, partial(Route, arguments=routing.name_and_selector)

    def version_status(request: Request, name: str, selector: VersionSelector) -> dict[str, object]:
        plane.authorizer.check(request, scopes.CAN_DESCRIBE, name)
        with plane.metrics.counting(_API, "GetModelStatus", REST, name):
            return model_status(plane.pool.catalogue, name, selector)

    async def metadata(request: Request, name: str, selector: VersionSelector) -> Response:
        plane.authorizer.check(request, scopes.CAN_DESCRIBE, name)
        with plane.metrics.counting(_API, "GetModelMetadata", REST, name) as record:
            spec = plane.pool.catalogue.describe(name, selector)
            record.version = spec.version
        return json_response(model_metadata(spec))

    async def status(request: Request, name: str, selector: VersionSelector) -> Response:
        return json_response(version_status(request, name, selector))

    async def model(request: Request, name: str, selector: VersionSelector) -> Response:
        statuses = version_status(request, name, selector)
        try:
            created = plane.pool.catalogue.describe(name, selector).created
        except ServingError:
            created = 0  # No version answers, and the statuses say why.
        return json_response(openai.model_object(name, created) | statuses)

    async def config(request: Request) -> Response:
        grant = plane.authorizer.check(request, scopes.CAN_DESCRIBE)
        if plane.pool.catalogue.snapshot.revision < 0:
            raise NotReady("The server is starting.")
        return json_response(config_status(plane.pool.catalogue, grant))

    async def reload_config(request: Request) -> Response:
        if (grant := plane.authorizer.check(request, scopes.CAN_PUBLISH)) and grant.models:
            raise Forbidden("A reload covers every model, and this API key is limited to some.")
        code = 201 if await services.reload(reload.TIMEOUT_SECONDS) else 200
        return json_response(config_status(plane.pool.catalogue, grant), code)

    return [
        model_route(POST, f"{_MODEL}:predict", PredictExchange.handler(plane)),
        model_route(GET, f"{_MODEL}/metadata", metadata),
        model_route(GET, f"{_NAME}/(?:versions|labels)/([^/:]+)", status),
        # OpenAI's API has this path too, and only its clients read the fields of an error.
        model_route(GET, f"{_NAME}(?:@([^/:]+))?", model, render=errors.error_response),
        Route(GET, "/v1/config", config),
        Route(POST, "/v1/config/reload", reload_config),
        Prefix("/v1/models/", _unknown),
    ]


def _unknown(path: str) -> ServingError:
    if match := re.fullmatch(f"{_MODEL}:(classify|regress)/?", path):
        return RouteNotFound(f"There is no :{match[3]} route. Send tensors to :predict.")
    return routing.no_route(
        path,
        "A model's name may be followed by /versions/NUMBER or /labels/ALIAS, and then by "
        "/metadata or :predict.",
    )
