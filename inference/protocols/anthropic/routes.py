"""POST /v1/messages and /v1/messages/count_tokens."""

from inference.dataplane.chat.blocks import Blocks
from inference.dataplane.chat.request import ChatRequest
from inference.dataplane.chat.service import count_tokens, start_answer
from inference.dataplane.context import RequestContext
from inference.engine.errors import BadRequest, ServingError
from inference.engine.interfaces import Generates
from inference.engine.text.types import Json
from inference.protocols import http
from inference.protocols.anthropic import reply
from inference.protocols.anthropic.request import MessagesBody
from inference.protocols.endpoints import Endpoint
from inference.protocols.http import Response, json_response
from inference.protocols.routing import Prefix, Routes, Services, no_route
from inference.protocols.streams import NAMED_SSE, Stream

_ERROR_TYPES = {
    401: "authentication_error",
    403: "permission_error",
    404: "not_found_error",
    413: "request_too_large",
    429: "rate_limit_error",
    503: "overloaded_error",
    504: "timeout_error",
}
_BASE_URL = "Anthropic's clients add /v1 themselves, so leave it out of the base URL."


def routes(services: Services) -> Routes:
    plane = services.plane
    return [
        Endpoint(Generates, _answer).route(plane, "/v1/messages", _error_response),
        Endpoint(Generates, _count).route(plane, "/v1/messages/count_tokens", _error_response),
        Prefix("/v1/messages/", render=_error_response),
        Prefix("/v1/v1/messages", lambda path: no_route(path, _BASE_URL), _error_response),
    ]


async def _answer(model: Generates, fields: Json, context: RequestContext) -> Response | Stream:
    body = MessagesBody.of(fields, context.unknown_fields)
    if body.messages[-1].role == "assistant":
        message = "An assistant's message cannot be continued. End the messages with a user's."
        raise BadRequest(message, "messages")
    answer = await start_answer(model, ChatRequest(body.conversation(), body.sampling()), context)
    # A client that did not ask for thinking expects the text in the first block.
    blocks = Blocks(answer, reasoning=body.thinks)
    if body.stream:
        return Stream(reply.events(blocks), NAMED_SSE)
    await blocks.finish()
    return json_response(reply.message(blocks))


async def _count(model: Generates, fields: Json, context: RequestContext) -> Response:
    conversation = MessagesBody.of(fields, context.unknown_fields).conversation()
    return json_response({"input_tokens": await count_tokens(model, conversation)})


def _error_response(error: ServingError, headers: http.Headers = ()) -> Response:
    usual = "invalid_request_error" if error.status < 500 else "api_error"
    details = {"type": _ERROR_TYPES.get(error.status, usual), "message": str(error)}
    return http.json_error(
        {"type": "error", "error": details | {"code": error.code}}, error, headers
    )
