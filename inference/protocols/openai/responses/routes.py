"""POST responses, and GET and DELETE responses/{id}."""

from functools import partial

from inference.dataplane.chat.blocks import Blocks
from inference.dataplane.chat.service import start_answer
from inference.dataplane.context import RequestContext
from inference.dataplane.plane import DataPlane
from inference.engine.errors import BadRequest
from inference.engine.interfaces import Generates
from inference.engine.text.types import Json
from inference.protocols.consumer import TextResponse
from inference.protocols.endpoints import Endpoint
from inference.protocols.http import Request, Response, json_response
from inference.protocols.openai.errors import error_response
from inference.protocols.openai.responses.history import History, Stored, new_token
from inference.protocols.openai.responses.reply import Reply
from inference.protocols.openai.responses.request import MAX_ITEMS, ResponsesBody
from inference.protocols.streams import NAMED_SSE, Stream


async def create(plane: DataPlane, request: Request) -> TextResponse:
    endpoint = Endpoint(Generates, partial(_answer, History(plane, request)))
    return await endpoint.answer(plane, request, error_response)


async def read_or_delete(plane: DataPlane, request: Request, given: str) -> Response:
    plane.admit(request)
    stored, model, key = await History(plane, request).find(given)
    if request.method != "DELETE":
        return json_response(stored.response)
    model.remember(key, b"")
    return json_response({"id": stored.response["id"], "object": "response", "deleted": True})


async def _answer(
    history: History, model: Generates, fields: Json, context: RequestContext
) -> Response | Stream:
    body = ResponsesBody.of(fields, context.unknown_fields)
    items = await history.before(body.previous_response_id) if body.previous_response_id else []
    items += [await history.resolved(item) for item in body.items()]
    if len(items) > MAX_ITEMS:
        raise BadRequest(f"With earlier responses, 'input' has over {MAX_ITEMS:,} items.", "input")
    blocks = Blocks(await start_answer(model, body.request(items), context))
    reply = Reply(blocks, token := new_token(model), body.repeated())

    def keep(response: Json) -> Json:
        return response | {
            "store": body.store and history.keep(model, token, Stored(items, response))
        }

    if body.stream:
        return Stream(reply.events(keep), NAMED_SSE)
    await blocks.finish()
    return json_response(keep(reply.response()))
