"""The steps that every route shares whose body names the model."""

from collections.abc import Awaitable, Callable
from typing import Any, NamedTuple

from inference.dataplane import capabilities
from inference.dataplane.context import RequestContext
from inference.dataplane.plane import DataPlane
from inference.dataplane.records import REST, STREAM, UNARY, RequestRecord
from inference.dataplane.selectors import parse_selector
from inference.engine.interfaces import Loaded
from inference.engine.lifecycle.catalogue import VersionSelector
from inference.engine.text.types import Json
from inference.protocols import bodies, http
from inference.protocols.consumer import TextResponse
from inference.protocols.http import Request, Response
from inference.protocols.routing import POST, Route
from inference.protocols.streams import Stream

# Takes the borrowed model, the fields of the body, and the request's context.
Handler = Callable[[Any, Json, RequestContext], Awaitable[Response | Stream]]


class _ModelField(bodies.Body):
    model: str


def model_field(fields: Json) -> str:
    """Removes the model's name from the fields."""
    return _ModelField.of({"model": fields.pop("model", None)}).model


def name_and_version(model: str) -> tuple[str, VersionSelector]:
    name, marked, version = model.partition("@")
    return name, parse_selector(version if marked else None)


class Endpoint(NamedTuple):
    capability: type[Loaded]  # What the model must be able to do.
    handler: Handler
    read: Callable[[Request, int], Awaitable[Json]] = bodies.read_object
    streams: Callable[[Json], bool] = lambda fields: fields.get("stream") in (True, "true")
    select: Callable[[str], tuple[str, VersionSelector]] = name_and_version

    def route(self, plane: DataPlane, pattern: str, render: http.Render) -> Route:
        async def answer(request: Request) -> TextResponse:
            return await self.answer(plane, request, render)

        return Route(POST, pattern, answer, render=render)

    async def answer(self, plane: DataPlane, request: Request, render: http.Render) -> TextResponse:
        grant = plane.admit(request)
        fields = await self.read(request, plane.max_request_bytes)
        name, selector = self.select(model_field(fields))
        method = STREAM if self.streams(fields) else UNARY
        # "V3" is OpenVINO Model Server's label for these routes in the metrics.
        record = RequestRecord("V3", method, REST, name, selector, grant)
        request.describe(record, fields)

        async def work(context: RequestContext) -> Response | Stream:
            async with plane.borrow(record, context) as servable:
                model = capabilities.require(servable, self.capability)
                return await self.handler(model, fields, context)

        return TextResponse(work, request, render)
