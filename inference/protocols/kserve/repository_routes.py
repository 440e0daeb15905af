"""The routes under /v2/repository/."""

from typing import TypeVar

import msgspec

from inference.dataplane.plane import DataPlane
from inference.engine.errors import BadRequest
from inference.protocols import http, json_limits
from inference.protocols.kserve.repository import Repository
from inference.protocols.routing import NO_DOTS, POST, Route, Routes

T = TypeVar("T")

_MAX_INDEX_BYTES = 1 << 12  # This body is read before the access check, so it must be small.


class _IndexBody(msgspec.Struct):
    ready: bool = False


class _LoadBody(msgspec.Struct):
    parameters: dict[str, msgspec.Raw] | None = None


def routes(plane: DataPlane) -> Routes:
    repository = Repository(plane)

    async def index(request: http.Request) -> http.Response:
        decoded = _parse(await request.body(_MAX_INDEX_BYTES), _IndexBody)
        return http.json_response(repository.index(request, only_ready=decoded.ready))

    async def load_or_unload(request: http.Request, name: str, action: str) -> http.Response:
        repository.admit(request, name)  # Before the body, which may hold whole files.
        parameters = _parse(await request.body(plane.max_request_bytes), _LoadBody).parameters
        if action == "load":
            await http.unless_hung_up(repository.load(request, name, parameters or ()), request)
        else:
            await http.unless_hung_up(repository.unload(request, name), request)
        return http.Response()

    return [
        Route(POST, "/v2/repository/index", index),
        Route(POST, f"{NO_DOTS}/v2/repository/models/(.+)/(load|unload)", load_or_unload),
    ]


def _parse(body: bytes, kind: type[T]) -> T:
    json_limits.check(body)
    try:
        return msgspec.json.decode(body or b"{}", type=kind)
    except (msgspec.DecodeError, UnicodeError) as error:
        raise BadRequest(f"This is not a request of the model repository: {error}.") from None
