"""Cohere's POST /v2/rerank. The older /v1/rerank is among OpenAI's routes, as in OVMS."""

from inference.engine.errors import ServingError
from inference.engine.interfaces import Reranks
from inference.protocols import http
from inference.protocols.endpoints import Endpoint
from inference.protocols.openai import rerank
from inference.protocols.routing import Routes, Services


def routes(services: Services) -> Routes:
    return [Endpoint(Reranks, rerank.answer).route(services.plane, "/v2/rerank", _error_response)]


def _error_response(error: ServingError, headers: http.Headers = ()) -> http.Response:
    return http.json_error({"message": str(error), "code": error.code}, error, headers)
