"""Triton's generate extension: continues one prompt, with no chat template."""

from collections.abc import AsyncIterator
from functools import partial
from typing import Annotated, Any

from msgspec import Meta

from inference.dataplane.chat.answer import Answer
from inference.dataplane.chat.request import ChatRequest
from inference.dataplane.chat.service import start_answer
from inference.dataplane.context import RequestContext
from inference.dataplane.plane import DataPlane
from inference.dataplane.records import REST, STREAM, UNARY, RequestRecord
from inference.engine.errors import BadRequest
from inference.engine.lifecycle.catalogue import VersionSelector
from inference.protocols import bodies
from inference.protocols.consumer import TextResponse
from inference.protocols.http import Request, Response, json_response
from inference.protocols.kserve.routes import MODEL_PATH
from inference.protocols.routing import POST, Route, Routes, Services, name_and_selector
from inference.protocols.sampling import SamplingBody
from inference.protocols.streams import SSE, Stream


class GenerateBody(SamplingBody, kw_only=True):
    SILENTLY_IGNORED = SamplingBody.SILENTLY_IGNORED | {
        "stream"
    }  # The route decides whether to stream.
    UNSUPPORTED = {
        **SamplingBody.UNSUPPORTED,
        "exclude_input_in_output": ((True,), "Use echo."),
        "logprobs": ((False,), "Use /v1/completions."),
        "sampling_parameters": (("",), "Put them in 'parameters', as an object."),
        "stop_words": (("", []), "Use stop."),
    }

    id: Annotated[str, Meta(max_length=1000)] = ""  # Every event repeats it.
    text_input: str
    echo: bool = False

    def __post_init__(self) -> None:
        if (self.n or 1) > 1:
            raise BadRequest("This route gives one answer. For several, call /v1/completions.", "n")

    def request(self) -> ChatRequest:
        return ChatRequest([self.text_input], self.options(echo=self.echo))


def routes(services: Services) -> Routes:
    return [
        Route(POST, MODEL_PATH + end, partial(_generate, services.plane, method), name_and_selector)
        for end, method in (("/generate", UNARY), ("/generate_stream", STREAM))
    ]


async def _generate(
    plane: DataPlane, method: str, request: Request, name: str, selector: VersionSelector
) -> TextResponse:
    grant = plane.admit(request, name)
    fields = await bodies.read_object(request, plane.max_request_bytes)
    record = RequestRecord("KServe", method, REST, name, selector, grant)
    request.describe(record, fields)
    return TextResponse(partial(_answer, plane, record, fields), request)


async def _answer(
    plane: DataPlane, record: RequestRecord, fields: dict[str, Any], context: RequestContext
) -> Response | Stream:
    # Triton's clients put the parameters at either level.
    parameters = bodies.convert(fields.pop("parameters", None) or {}, dict, "parameters")
    body = GenerateBody.of(fields | parameters, context.unknown_fields)
    async with plane.borrow(record, context) as servable:
        answer = await start_answer(servable, body.request(), context)
    head = {"model_name": record.name, "model_version": str(record.version)}
    if body.id:
        head["id"] = body.id
    if record.method == STREAM:
        return Stream(_chunks(head, answer), SSE)
    texts = [event.text async for events in answer for event in events]
    return json_response(head | {"text_output": "".join(texts)})


async def _chunks(head: dict[str, str], answer: Answer) -> AsyncIterator[list[dict[str, str]]]:
    async for events in answer:
        yield [head | {"text_output": event.text} for event in events]
