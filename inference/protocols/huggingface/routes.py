"""POST /v1/tasks/NAME. The request names no task, so the model's capability decides."""

import re
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

from inference.dataplane import capabilities
from inference.dataplane.context import RequestContext
from inference.dataplane.plane import DataPlane
from inference.dataplane.records import REST, UNARY, RequestRecord
from inference.engine import interfaces
from inference.engine.errors import BadRequest
from inference.engine.lifecycle.catalogue import VersionSelector
from inference.protocols import bodies
from inference.protocols.consumer import TextResponse
from inference.protocols.http import Request, Response
from inference.protocols.huggingface import classification, media, texts
from inference.protocols.huggingface.payload import Payload, reply
from inference.protocols.routing import NO_DOTS, POST, Route, Routes, Services, name_and_selector

# Each handler returns what to send as JSON.
HANDLERS: dict[type[interfaces.Loaded], Callable[[Any, Payload], Awaitable[object]]] = {
    interfaces.Classifies: classification.classify,
    interfaces.FindsEntities: texts.find_entities,
    interfaces.AnswersQuestions: texts.answer_question,
    interfaces.Embeds: texts.embed,
    interfaces.Detects: media.detect,
    interfaces.EmbedsImages: media.embed_images,
    interfaces.Transcribes: media.transcribe,
}
_JSON_OBJECT = re.compile(rb"(\xef\xbb\xbf)?\s*\{")


def routes(services: Services) -> Routes:
    pattern = NO_DOTS + r"/v1/tasks/([^@]+?)(?:@(.+?))?"
    return [Route(POST, pattern, partial(_infer, services.plane), name_and_selector)]


async def _infer(
    plane: DataPlane, request: Request, name: str, selector: VersionSelector
) -> TextResponse:
    grant = plane.admit(request, name)
    body = await bodies.read_bytes(request, plane.max_request_bytes)
    if not body:
        raise BadRequest('The body is empty. Send {"inputs": ...} as JSON, or a file\'s bytes.')
    # curl calls every body a form unless it is told otherwise, so the content decides.
    fields = await bodies.decode_object(body) if _JSON_OBJECT.match(body) else {"inputs": body}
    record = RequestRecord("HuggingFace", UNARY, REST, name, selector, grant)
    request.describe(record, fields)

    async def work(context: RequestContext) -> Response:
        async with plane.borrow(record, context) as servable:
            return await answer(servable, fields, context)

    return TextResponse(work, request)


async def answer(
    servable: interfaces.Loaded, fields: dict[str, Any], context: RequestContext
) -> Response:
    for capability, handler in HANDLERS.items():
        if isinstance(servable, capability):
            return await reply(await handler(servable, Payload(fields, context)))
    raise capabilities.wrong_kind(servable)
