"""The ASGI application behind /v1. What is not TF-Serving's, it hands on."""

import re
from functools import lru_cache
from typing import NamedTuple

from inference.dataplane import metadata_calls, tensors
from inference.dataplane.plane import DataPlane
from inference.dataplane.selectors import parse_selector
from inference.engine.errors import BadRequest, NotReady, ServingError
from inference.engine.lifecycle.catalogue import VersionSelector
from inference.protocols import http
from inference.protocols.http import Request, Response, json_response
from inference.protocols.openai import routes as openai
from inference.protocols.tfs.exchange import PredictExchange
from inference.protocols.tfs.responses import model_metadata
from inference.protocols.tfs.status import config_status, model_status
from registry.contract import names, scopes

_API = PredictExchange.API
_MODELS, _CONFIG = "/v1/models/", ("/v1/config", "/v1/config/")
_MODEL_PATH = re.compile(
    rf"{_MODELS}({names.PATTERN}|[^/:@]+)(?:@([^/:]+)|/(?:versions|labels)/([^/:]+))?"
    r"(?:/(metadata)|:(predict|classify|regress))?/?"
)


class _Target(NamedTuple):
    action: str
    name: str = ""
    selector: VersionSelector = None


class TfsRoutes:
    def __init__(self, plane: DataPlane, others: http.Application) -> None:
        self._plane = plane
        self._others = others
        self._hang_ups = http.HangUpWatch()

    async def __call__(self, scope: http.Scope, receive: http.Receive, send: http.Send) -> None:
        path = scope["path"]
        if not ((path.startswith(_MODELS) and path != _MODELS) or path in _CONFIG):
            await self._others(scope, receive, send)
            return
        request = Request(scope, receive)
        render: http.Render = http.error_response
        try:
            action, name, selector = _resolve(path)
            if action == "predict" and request.method == "POST":
                exchange = PredictExchange(request, self._hang_ups)
                response = await tensors.infer(self._plane, exchange, name, selector)
            else:
                if action == "model":  # Only OpenAI's clients look inside an error.
                    render = openai.error_response
                allowed = "POST" if action == "predict" else "GET, HEAD"
                refusal = http.check_method(request, allowed, render)
                response = refusal or self._describe(request, action, name, selector)
        except http.HungUp:
            return
        except Exception as error:
            response = http.failure_response(error, request, render)
        await response.send(send)

    def _describe(
        self, request: Request, action: str, name: str, selector: VersionSelector
    ) -> Response:
        plane, catalogue = self._plane, self._plane.pool.catalogue
        grant = plane.authorizer.check(request, scopes.CAN_DESCRIBE, name)
        if action == "config":
            if catalogue.snapshot.revision < 0:
                raise NotReady("The server is starting.")
            return json_response(config_status(catalogue, grant))
        if action == "metadata":
            spec = metadata_calls.describe(plane, _API, "GetModelMetadata", name, selector)
            return json_response(model_metadata(spec))
        with metadata_calls.counted(plane, _API, "GetModelStatus", name):
            status = model_status(catalogue, name, selector)
        if action == "status":
            return json_response(status)
        try:
            created = catalogue.describe(name, selector).created
        except ServingError:
            created = 0  # No version answers, and the statuses say why.
        return json_response(openai.model_object(name, created) | status)


@lru_cache(maxsize=1024)
def _resolve(path: str) -> _Target:
    """The action `model` is the path that OpenAI's API has too."""
    if path in _CONFIG:
        return _Target("config")
    if ".." in path.split("/"):
        raise BadRequest("A path cannot hold '..'.")
    match = _MODEL_PATH.fullmatch(path)
    if not match:
        raise http.RouteNotFound(
            f"There is no route {path[:300]}. A model's name may be followed by /versions/NUMBER "
            "or /labels/ALIAS, and then by /metadata or :predict."
        )
    name, marked, version, metadata, verb = match.groups()
    if verb in ("classify", "regress"):
        raise http.RouteNotFound(f"There is no :{verb} route. Send tensors to :predict.")
    action = verb or metadata or ("status" if version else "model")
    return _Target(action, name, parse_selector(marked or version))
