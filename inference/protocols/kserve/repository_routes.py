"""The routes under /v2/repository/."""

import re
from typing import TypeVar

import msgspec

from inference.dataplane.plane import DataPlane
from inference.engine.errors import BadRequest
from inference.protocols import http, json_limits
from inference.protocols.kserve.repository import Repository

T = TypeVar("T")

PREFIX = "/v2/repository/"
_PATH = re.compile(r"(?:index|models/(.+)/(load|unload))/?")
_MAX_INDEX_BYTES = 1 << 12  # It is read before the caller is known.


class _IndexBody(msgspec.Struct):
    ready: bool = False


class _SwitchBody(msgspec.Struct):
    parameters: dict[str, msgspec.Raw] | None = None


class RepositoryRoutes:
    def __init__(self, plane: DataPlane) -> None:
        self._repository, self._limit = Repository(plane), plane.max_request_bytes

    async def answer(self, request: http.Request) -> http.Response:
        if not (match := _PATH.fullmatch(request.path.removeprefix(PREFIX))):
            raise http.RouteNotFound(f"There is no route {request.path[:300]}.")
        if refusal := http.check_method(request, "POST"):
            return refusal
        repository, (name, action) = self._repository, match.groups()
        if not action:
            asked = _parse(await request.body(_MAX_INDEX_BYTES), _IndexBody)
            return http.json_response(repository.index(request, only_ready=asked.ready))
        repository.admit(request, name)  # Before the body, which may hold whole files.
        parameters = _parse(await request.body(self._limit), _SwitchBody).parameters
        if action == "load":
            await http.unless_hung_up(repository.load(request, name, parameters or ()), request)
        else:
            await http.unless_hung_up(repository.unload(request, name), request)
        return http.Response()


def _parse(body: bytes, kind: type[T]) -> T:
    json_limits.check(body)
    try:
        return msgspec.json.decode(body or b"{}", type=kind)
    except (msgspec.DecodeError, UnicodeError) as error:
        raise BadRequest(f"This is not a request of the model repository: {error}.") from None
