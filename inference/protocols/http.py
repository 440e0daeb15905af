"""Minimal HTTP over ASGI. A framework would take longer per request than a small model does."""

import asyncio
import io
import logging
import math
from collections.abc import Awaitable, Callable, Coroutine, Sequence
from typing import Any, TypeVar

import msgspec

from inference.dataplane.records import HungUp, RequestRecord
from inference.engine import quotas
from inference.engine.errors import NoResult, RateLimited, ServingError, TooLarge

logger = logging.getLogger(__name__)

T = TypeVar("T")
Scope = dict[str, Any]
Receive = Callable[[], Awaitable[dict[str, Any]]]
Send = Callable[[dict[str, Any]], Awaitable[None]]
Application = Callable[[Scope, Receive, Send], Awaitable[None]]
Headers = Sequence[tuple[bytes, bytes]]

JSON: Headers = ((b"content-type", b"application/json"),)
_WATCH_AFTER_SECONDS = 0.05
CHUNK_BYTES = 1 << 20


class RouteNotFound(ServingError):
    status = 404
    code = "route_not_found"


class Response(msgspec.Struct):
    body: bytes = b""
    status: int = 200
    headers: Headers = JSON

    async def send(self, send: Send) -> None:
        headers = [*self.headers, (b"content-length", b"%d" % len(self.body))]
        await send({"type": "http.response.start", "status": self.status, "headers": headers})
        if len(body := self.body) <= CHUNK_BYTES:
            await send({"type": "http.response.body", "body": body})
            return
        # Each chunk waits for the client to read, so the reply counts for as long as we hold it.
        quotas.hold(len(body))
        for start in range(0, len(body), CHUNK_BYTES):
            end = start + CHUNK_BYTES
            chunk, more = body[start:end], end < len(body)
            await send({"type": "http.response.body", "body": chunk, "more_body": more})


class _NoContent(Response):
    async def send(self, send: Send) -> None:
        """HTTP forbids a Content-Length header in a 204 response."""
        await send({"type": "http.response.start", "status": NoResult.status, "headers": []})
        await send({"type": "http.response.body", "body": b""})


def json_response(content: object, status: int = 200) -> Response:
    return Response(msgspec.json.encode(content), status)


def error_response(error: ServingError, headers: Headers = ()) -> Response:
    return json_error({"error": str(error), "code": error.code}, error, headers)


def json_error(content: object, error: ServingError, headers: Headers) -> Response:
    headers = [*JSON, *headers]
    if error.status == 401:
        headers.append((b"www-authenticate", b"Bearer"))
    elif error.status == 429:
        seconds = math.ceil(error.seconds) if isinstance(error, RateLimited) else 1
        headers.append((b"retry-after", b"%d" % seconds))
    return Response(msgspec.json.encode(content), error.status, headers)


def content_length(headers: dict[bytes, bytes]) -> int:
    """The HTTP server has validated the value, but allows more leading zeros than `int` does."""
    return int(headers.get(b"content-length", b"").lstrip(b"0") or 0)


class Request:
    __slots__ = ("headers", "method", "path", "receive", "size")

    def __init__(self, scope: Scope, receive: Receive) -> None:
        self.method: str = scope["method"]
        self.path: str = scope["path"]
        self.headers: dict[bytes, bytes] = dict(scope["headers"])
        self.receive = receive
        self.size = 0  # Of the body, once `bodies.read_bytes` has read it.

    def describe(self, record: RequestRecord, fields: dict[str, Any]) -> None:
        """Tells the observers what was asked. A handler may take fields out, so they are copied."""
        record.path, record.fields, record.body_bytes = self.path, dict(fields), self.size

    async def body(self, limit: int) -> bytes:
        declared, counted, gathered = content_length(self.headers), quotas.UNCOUNTED_BYTES, None
        size = min(declared, quotas.MAX_RESERVED_BYTES)
        while declared <= limit and size <= limit:
            if size > counted:
                quotas.reserve(size - counted)
                counted = size
            message = await self.receive()
            if message["type"] == "http.disconnect":
                raise HungUp
            chunk: bytes = message.get("body", b"")
            last = not message.get("more_body")
            if last and gathered is None and len(chunk) <= size:
                return chunk
            gathered = gathered or io.BytesIO()
            gathered.write(chunk)
            size = max(size, gathered.tell())
            if last and size <= limit:
                return gathered.getvalue()
        raise TooLarge(f"The request body is larger than the limit of {limit:,} bytes.")


class HangUpWatch:
    """Fails a future with `HungUp` if the client that awaits it disconnects.

    Waiting for a disconnect needs an asyncio task, so only requests that run for 50 ms get one.
    """

    def __init__(self) -> None:
        self._recent: dict[asyncio.Future[Any], Request] = {}
        self._scheduled = False
        self._listeners: set[asyncio.Task[None]] = set()

    def add(self, future: asyncio.Future[Any], request: Request) -> None:
        """The request's body must have been read."""
        if not self._scheduled:
            self._scheduled = True
            future.get_loop().call_later(_WATCH_AFTER_SECONDS, self._listen_to_unfinished)
        self._recent[future] = request

    def discard(self, future: asyncio.Future[Any]) -> None:
        """Calling this is optional, but frees the request while it is still in the CPU's cache."""
        self._recent.pop(future, None)

    def _listen_to_unfinished(self) -> None:
        recent, self._recent, self._scheduled = self._recent, {}, False
        for future, request in recent.items():
            if not future.done():
                listener = asyncio.create_task(self._listen(future, request))
                self._listeners.add(listener)
                listener.add_done_callback(self._listeners.discard)

    async def _listen(self, future: asyncio.Future[Any], request: Request) -> None:
        # After the body, the only message is a disconnect. It also comes when the response ends.
        await request.receive()
        if not future.done():
            future.set_exception(HungUp())


async def unless_hung_up(work: Coroutine[Any, Any, T], request: Request) -> T:
    """Awaits `work`, or cancels it if the client disconnects. The body must have been read."""
    working, listening = asyncio.create_task(work), asyncio.ensure_future(request.receive())
    try:
        await asyncio.wait([working, listening], return_when=asyncio.FIRST_COMPLETED)
    finally:
        listening.cancel()
        abandoned = working.cancel()
    if abandoned:
        raise HungUp
    return working.result()


Render = Callable[[ServingError, Headers], Response]  # Each protocol has its own error format.


def failure_response(
    error: Exception, request: Request, render: Render = error_response
) -> Response:
    if isinstance(error, NoResult):
        return _NoContent()
    if isinstance(error, ServingError):
        return render(error, ())
    logger.error("Error in %s %r", request.method, request.path, exc_info=error)
    return render(ServingError("The server failed. Its log has the details."), ())
