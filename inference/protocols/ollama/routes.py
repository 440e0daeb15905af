"""Ollama's routes. Any other path under /api/ goes to the management API."""

from functools import partial

from inference.engine.interfaces import Embeds, Generates
from inference.protocols.endpoints import Endpoint
from inference.protocols.http import error_response
from inference.protocols.ollama import embedding, generating, models
from inference.protocols.routing import GET, POST, Route, Routes, Services

_endpoint = partial(Endpoint, select=models.select)
_streaming = partial(_endpoint, streams=lambda fields: fields.get("stream") is not False)
_ENDPOINTS = {
    "/api/chat": _streaming(Generates, generating.chat),
    "/api/generate": _streaming(Generates, generating.generate),
    "/api/embed": _endpoint(Embeds, embedding.embed),
    "/api/embeddings": _endpoint(Embeds, embedding.embed_prompt),
}


def routes(services: Services) -> Routes:
    plane = services.plane
    return [
        *(each.route(plane, path, error_response) for path, each in _ENDPOINTS.items()),
        Route(GET, "/api/tags", partial(models.tags, plane)),
        Route(GET, "/api/ps", partial(models.loaded, plane)),
        Route(GET, "/api/version", partial(models.version, plane)),
        Route(POST, "/api/show", partial(models.show, plane)),
    ]
