"""Just enough HTTP over ASGI for the inference routes. A framework would cost more than a model."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Coroutine, Sequence
from typing import Any, NamedTuple, TypeVar

import msgspec

from inference.engine.errors import ServingError, TooLarge

logger = logging.getLogger(__name__)

T = TypeVar("T")
Scope = dict[str, Any]
Receive = Callable[[], Awaitable[dict[str, Any]]]
Send = Callable[[dict[str, Any]], Awaitable[None]]
Application = Callable[[Scope, Receive, Send], Awaitable[None]]
Headers = Sequence[tuple[bytes, bytes]]

JSON: Headers = [(b"content-type", b"application/json")]
_ERROR_HEADERS: dict[int, Headers] = {
    401: [(b"www-authenticate", b"Bearer")],
    429: [(b"retry-after", b"1")],
}
# Watching for a hang-up takes a task, which most requests are too short to be worth.
_WATCH_AFTER_SECONDS = 0.02


class RouteNotFound(ServingError):
    status = 404
    code = "route_not_found"


class MethodNotAllowed(ServingError):
    status = 405
    code = "method_not_allowed"


class HungUp(Exception):
    """The client has gone, so there is nobody to answer."""


class Response(NamedTuple):
    body: bytes = b""
    status: int = 200
    headers: Headers = JSON

    async def send(self, send: Send) -> None:
        headers = [*self.headers, (b"content-length", b"%d" % len(self.body))]
        await send({"type": "http.response.start", "status": self.status, "headers": headers})
        await send({"type": "http.response.body", "body": self.body})


def json_response(content: object, status: int = 200) -> Response:
    return Response(msgspec.json.encode(content), status)


def error_response(error: ServingError, headers: Headers = ()) -> Response:
    body = msgspec.json.encode({"error": str(error), "code": error.code})
    return Response(body, error.status, [*JSON, *_ERROR_HEADERS.get(error.status, ()), *headers])


class Request:
    __slots__ = ("_receive", "_watcher", "headers", "method", "path")

    def __init__(self, scope: Scope, receive: Receive) -> None:
        self.method: str = scope["method"]
        self.path: str = scope["path"]
        self.headers: dict[bytes, bytes] = dict(scope["headers"])
        self._receive = receive
        self._watcher: asyncio.Task[None] | None = None

    async def body(self, limit: int) -> bytes:
        size = int(self.headers.get(b"content-length", 0))
        chunks: list[bytes] = []
        received = 0
        while max(size, received) <= limit:
            message = await self._receive()
            if message["type"] == "http.disconnect":
                raise HungUp
            chunks.append(message.get("body", b""))
            received += len(chunks[-1])
            if not message.get("more_body") and received <= limit:
                return b"".join(chunks)
        raise TooLarge(f"The request body is larger than the limit of {limit:,} bytes.")

    async def while_connected(self, work: Coroutine[Any, Any, T]) -> T:
        """Awaits `work`, cancelling it if the client hangs up. The body must have been read."""
        task = asyncio.current_task()
        assert task
        timer = task.get_loop().call_later(_WATCH_AFTER_SECONDS, self._watch, task)
        try:
            return await work
        except asyncio.CancelledError:
            if self._watcher and self._watcher.done() and not task.uncancel():
                raise HungUp from None
            raise
        finally:
            timer.cancel()
            if self._watcher:
                self._watcher.cancel()

    def _watch(self, task: asyncio.Task[Any]) -> None:
        async def cancel_on_hang_up() -> None:
            await self._receive()  # After the body, only a disconnect can come.
            task.cancel()

        self._watcher = asyncio.create_task(cancel_on_hang_up())


async def answer(
    handler: Callable[[Request], Awaitable[Response]], scope: Scope, receive: Receive, send: Send
) -> None:
    try:
        response = await handler(Request(scope, receive))
    except HungUp:
        return
    except ServingError as error:
        response = error_response(error)
    except Exception:
        logger.exception("Error in %s %r", scope["method"], scope["path"])
        response = error_response(ServingError("The server failed. Its log has the details."))
    await response.send(send)
