"""OpenAI's routes, which are served under /v1, /v3 and /v3/v1 alike."""

from functools import partial
from typing import Any

from inference.dataplane.plane import DataPlane
from inference.engine.errors import ServingError
from inference.engine.interfaces import (
    Classifies,
    Embeds,
    Generates,
    GeneratesImages,
    Reranks,
    Speaks,
    Tokenizes,
    Transcribes,
)
from inference.protocols import forms, http
from inference.protocols.endpoints import Endpoint, name_and_version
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
from inference.protocols.openai.errors import error_response
from inference.protocols.openai.responses import routes as responses
from inference.protocols.routing import GET, POST, Prefix, Route, Routes, Services
from registry.contract import scopes

ENDPOINTS = {
    "audio/speech": Endpoint(Speaks, speech.answer, streams=lambda fields: True),
    "audio/transcriptions": Endpoint(Transcribes, transcriptions.answer, forms.read_form),
    "audio/translations": Endpoint(
        Transcribes, partial(transcriptions.answer, translate=True), forms.read_form
    ),
    "chat/completions": Endpoint(Generates, chat.answer),
    "classify": Endpoint(Classifies, classify.answer),
    "completions": Endpoint(Generates, completions.answer),
    "embeddings": Endpoint(Embeds, embeddings.answer),
    "images/generations": Endpoint(GeneratesImages, images.answer),
    "rerank": Endpoint(Reranks, rerank.answer),
    "tokenize": Endpoint(Tokenizes, tokenize.answer),
}
_ROOT = "/(?:v3/v1|v3|v1)"


def routes(services: Services) -> Routes:
    plane, route = services.plane, partial(Route, render=error_response)
    stored = partial(responses.read_or_delete, plane)
    return [
        *(each.route(plane, f"{_ROOT}/{path}", error_response) for path, each in ENDPOINTS.items()),
        route(POST, f"{_ROOT}/responses", partial(responses.create, plane)),
        route((*GET, "DELETE"), f"{_ROOT}/responses/(resp_[^/]*)", stored),
        # TensorFlow Serving's protocol answers /v1/models/NAME, for the clients of both.
        route(GET, "/(?:v3/v1|v3)/models/(.+?)", partial(_describe, plane)),
        route(GET, f"{_ROOT}/models", partial(_list, plane)),
        Prefix("/v1/", _unknown, error_response),
        Prefix("/v3/", _unknown, error_response),
    ]


async def _describe(plane: DataPlane, request: Request, name: str) -> Response:
    plane.authorizer.check(request, scopes.CAN_DESCRIBE, name.partition("@")[0])
    spec = plane.pool.catalogue.describe(*name_and_version(name))
    return json_response(model_object(spec.name, spec.created))


async def _list(plane: DataPlane, request: Request) -> Response:
    grant = plane.authorizer.check(request, scopes.CAN_DESCRIBE)
    specs = (spec for spec in plane.pool.catalogue.specs() if not grant or grant.covers(spec.name))
    models = [model_object(spec.name, spec.created) for spec in specs]
    return json_response({"object": "list", "data": models})


def _unknown(path: str) -> ServingError:
    known = ", ".join([*ENDPOINTS, "models", "responses"])
    return http.RouteNotFound(
        f"There is no route {path[:300]}. These follow /v1/ or /v3/: {known}. "
        "Hugging Face's tasks are at /v1/tasks/NAME."
    )


def model_object(name: str, created: int) -> dict[str, Any]:
    return {"id": name, "object": "model", "created": created, "owned_by": "vinoteca"}
