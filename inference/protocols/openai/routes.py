"""OpenAI's routes, which are served under /v1, /v3 and /v3/v1 alike."""

from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

from inference.dataplane import capabilities
from inference.dataplane.context import RequestContext
from inference.dataplane.plane import DataPlane
from inference.dataplane.records import REST, STREAM, UNARY, RequestRecord
from inference.dataplane.selectors import parse_selector
from inference.engine.errors import ServingError
from inference.engine.interfaces import (
    Classifies,
    Embeds,
    Generates,
    GeneratesImages,
    Loaded,
    Reranks,
    Speaks,
    Tokenizes,
    Transcribes,
)
from inference.engine.lifecycle.catalogue import VersionSelector
from inference.protocols import bodies, forms, http
from inference.protocols.consumer import TextResponse
from inference.protocols.http import Request, Response, json_response
from inference.protocols.openai import (
    chat,
    classify,
    completions,
    embeddings,
    images,
    rerank,
    speech,
    tokenize,
    transcriptions,
)
from inference.protocols.routing import GET, POST, Prefix, Route, Routes, Services
from inference.protocols.streams import Stream
from registry.contract import scopes

# Takes the borrowed model, the fields of the body, and the request's context.
Handler = Callable[[Any, dict[str, Any], RequestContext], Awaitable[Response | Stream]]

# For each path, the capability that the model needs, and the handler.
HANDLERS: dict[str, tuple[type[Loaded], Handler]] = {
    "audio/speech": (Speaks, speech.answer),
    "audio/transcriptions": (Transcribes, transcriptions.answer),
    "audio/translations": (Transcribes, partial(transcriptions.answer, translate=True)),
    "chat/completions": (Generates, chat.answer),
    "classify": (Classifies, classify.answer),
    "completions": (Generates, completions.answer),
    "embeddings": (Embeds, embeddings.answer),
    "images/generations": (GeneratesImages, images.answer),
    "rerank": (Reranks, rerank.answer),
    "tokenize": (Tokenizes, tokenize.answer),
}
_ROOT = "/(?:v3/v1|v3|v1)"
_ERROR_TYPES = {401: "authentication_error", 403: "permission_error", 429: "rate_limit_error"}


def routes(services: Services) -> Routes:
    plane, route = services.plane, partial(Route, render=error_response)
    return [
        *(route(POST, f"{_ROOT}/{path}", partial(_infer, plane, path)) for path in HANDLERS),
        # TensorFlow Serving's protocol answers /v1/models/NAME, for the clients of both.
        route(GET, "/(?:v3/v1|v3)/models/(.+?)", partial(_describe, plane)),
        route(GET, f"{_ROOT}/models", partial(_list, plane)),
        Prefix("/v1/", _unknown, error_response),
        Prefix("/v3/", _unknown, error_response),
    ]


async def _infer(plane: DataPlane, path: str, request: Request) -> TextResponse:
    capability, handler = HANDLERS[path]
    grant = plane.admit(request)
    read = forms.read_form if capability is Transcribes else bodies.read_object
    fields = await read(request, plane.max_request_bytes)
    name, selector = _name_and_version(_ModelField.of({"model": fields.pop("model", None)}).model)
    method = STREAM if capability is Speaks or fields.get("stream") in (True, "true") else UNARY
    # "V3" is OpenVINO Model Server's label for these routes in the metrics.
    record = RequestRecord("V3", method, REST, name, selector, grant)

    async def work(context: RequestContext) -> Response | Stream:
        async with plane.borrow(record, context) as servable:
            return await handler(capabilities.require(servable, capability), fields, context)

    return TextResponse(work, request, error_response)


async def _describe(plane: DataPlane, request: Request, name: str) -> Response:
    plane.authorizer.check(request, scopes.CAN_DESCRIBE, name.partition("@")[0])
    spec = plane.pool.catalogue.describe(*_name_and_version(name))
    return json_response(model_object(spec.name, spec.created))


async def _list(plane: DataPlane, request: Request) -> Response:
    grant = plane.authorizer.check(request, scopes.CAN_DESCRIBE)
    specs = (spec for spec in plane.pool.catalogue.specs() if not grant or grant.covers(spec.name))
    models = [model_object(spec.name, spec.created) for spec in specs]
    return json_response({"object": "list", "data": models})


def _unknown(path: str) -> ServingError:
    known = ", ".join([*HANDLERS, "models"])
    return http.RouteNotFound(
        f"There is no route {path[:300]}. These follow /v1/ or /v3/: {known}. "
        "Hugging Face's tasks are at /v1/tasks/NAME."
    )


class _ModelField(bodies.Body):
    model: str


def error_response(error: ServingError, headers: http.Headers = ()) -> Response:
    usual = "invalid_request_error" if error.status < 500 else "server_error"
    details = {
        "message": str(error),
        "type": _ERROR_TYPES.get(error.status, usual),
        "param": getattr(error, "param", None),
        "code": error.code,
    }
    return http.json_error({"error": details}, error, headers)


def _name_and_version(model: str) -> tuple[str, VersionSelector]:
    name, marked, version = model.partition("@")
    return name, parse_selector(version if marked else None)


def model_object(name: str, created: int) -> dict[str, Any]:
    return {"id": name, "object": "model", "created": created, "owned_by": "vinoteca"}
