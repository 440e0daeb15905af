"""A fast path through uvicorn for plain KServe requests.

uvicorn's general protocol costs as much as the whole rest of a small model's request. This protocol
takes only a /v2 request of known length on a keep-alive connection. For anything else, it hands the
connection and the bytes read so far to uvicorn's protocol, permanently. Both protocols call the
same ASGI application.
"""

import asyncio
import io
import re
from functools import lru_cache
from http import HTTPStatus
from typing import Any, cast
from urllib.parse import unquote

import httptools

from inference.engine.quotas import MAX_RESERVED_BYTES
from inference.protocols.http import content_length
from registry.contract.limits import CONNECTIONS
from vinoteca.server.connection_timeouts import (
    Wait,
    Watched,
    WatchedH11,
    WatchedHttpTools,
    reject_connection,
)

# A body over 1 MiB, or over this limit divided by the open connections, is read only when the
# application asks for it. This bounds the memory that unauthenticated clients can make us hold.
_READ_AHEAD_BYTES = 256 << 20
_PLAIN_HEAD_BYTES = 16 << 10
_CACHED_HEAD_BYTES = 1 << 10
_NOT_PLAIN = frozenset({b"expect", b"transfer-encoding", b"upgrade"})
_UNFINISHED_HEAD = re.compile(rb"(?:POST|GET) /v2/(?:[^\n]*\r\n)*[^\n]*")
_STATUS_LINES = {s.value: f"HTTP/1.1 {s.value} {s.phrase}\r\n".encode() for s in HTTPStatus}
_DISCONNECT = {"type": "http.disconnect"}


class FastPathProtocol(asyncio.Protocol, Watched):
    def __init__(self, **uvicorn: Any) -> None:
        self._uvicorn = uvicorn
        self._application = uvicorn["config"].loaded_app
        self._state = uvicorn["server_state"]
        self._loop = asyncio.get_running_loop()
        self._unread = b""  # The start of a request that we have not taken on yet.
        self._scope: dict[str, Any] = {}
        self._body: io.BytesIO | None = None  # None discards the rest of a refused body.
        self._missing = 0  # Bytes of body still to come.
        self._cycle: _RequestCycle | None = None
        self._closing = False
        self.writable = asyncio.Event()  # It is clear while the client has much left to read.
        self.writable.set()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)
        if len(self._state.connections) < CONNECTIONS.value:
            self._state.connections.add(self)
        else:
            reject_connection(self.transport)

    def connection_lost(self, error: Exception | None) -> None:
        self._state.connections.discard(self)
        self.writable.set()
        if self._cycle:
            self._cycle.end()
        self._cycle = self._body = None  # Or an abandoned body would stay in memory.

    def pause_writing(self) -> None:
        self.writable.clear()

    def resume_writing(self) -> None:
        self.writable.set()

    def shutdown(self) -> None:
        """uvicorn calls this as it stops. A request under way is answered first."""
        self._closing = True
        if not self._cycle and self._body is None:
            self.transport.close()

    def waiting_for(self) -> Wait:
        if self._missing and self.transport.is_reading():
            return Wait.FOR_REST_OF_REQUEST
        if self._cycle:
            return Wait.FOR_THE_SERVER
        return Wait.FOR_REST_OF_REQUEST if self._unread else Wait.FOR_A_REQUEST

    def data_received(self, data: bytes) -> None:
        self.received += len(data)
        if self._missing:
            self._take_body(memoryview(data))
        elif self._cycle:
            self._buffer_pipelined(data)
        else:
            self._take_head(self._unread + data)

    def _take_head(self, data: bytes) -> None:
        self._unread = data
        end = data.find(b"\r\n\r\n", 0, _PLAIN_HEAD_BYTES) + 4
        if end < 4 and len(data) < _PLAIN_HEAD_BYTES and _UNFINISHED_HEAD.fullmatch(data):
            return  # The rest is on its way.
        read = _read_head_cached if end <= _CACHED_HEAD_BYTES else _read_head
        if end < 4 or not self.writable.is_set() or not (plain := read(data[:end])):
            self._hand_over()
        else:
            self._unread = b""
            self._scope, self._missing = plain
            self._body = io.BytesIO()
            if self._missing * max(len(self._state.connections), 256) > _READ_AHEAD_BYTES:
                self.transport.pause_reading()
                self._start_application()
            self._take_body(memoryview(data)[end:])

    def _take_body(self, data: memoryview) -> None:
        part = data[: self._missing]
        self._missing -= len(part)
        if self._body is not None:
            self._body.write(part)  # Copy now, while the data is in the CPU's cache.
            if not self._missing:
                (self._cycle or self._start_application()).deliver(self._body.getvalue())
                self._body = None
        if len(data) > len(part):
            self.data_received(bytes(data[len(part) :]))

    def _start_application(self) -> "_RequestCycle":
        self._cycle = cycle = _RequestCycle(self)
        call = self._application(self._scope.copy(), cycle.receive, cycle.send)
        self._task = self._loop.create_task(call)
        return cycle

    def _buffer_pipelined(self, data: bytes) -> None:
        """Keeps a pipelined request, which goes to uvicorn once the current one is answered."""
        self._unread += data
        self.transport.pause_reading()

    def resume_body(self) -> None:
        if self._missing:
            self.transport.resume_reading()

    def head(self, status: int, headers: list[tuple[bytes, bytes]]) -> bytes:
        lines = [b"%b: %b\r\n" % header for header in self._state.default_headers + headers]
        last = b"connection: close\r\n\r\n" if self._closing else b"\r\n"
        return b"".join([_STATUS_LINES[status], *lines, last])

    def end_reply(self, head: bytes, body: bytes) -> None:
        self._cycle = self._body = None
        if self.transport.is_closing():
            return
        self.transport.writelines((head, body))
        if self._closing:
            self.transport.close()
        elif self._missing:
            # Discard the rest of the body: many clients read the reply only after sending it all.
            self.transport.resume_reading()
        elif self._unread:
            self.transport.resume_reading()
            self._hand_over()

    def _hand_over(self) -> None:
        writing_paused = not self.writable.is_set()
        self.connection_lost(None)
        # Java's client offers an upgrade to HTTP/2, and the httptools protocol then drops its body.
        offers_upgrade = b"\r\nupgrade: h2c" in self._unread[:_PLAIN_HEAD_BYTES].lower()
        protocol = (WatchedH11 if offers_upgrade else WatchedHttpTools)(**self._uvicorn)
        self.transport.set_protocol(protocol)
        protocol.connection_made(self.transport)
        if writing_paused:
            protocol.pause_writing()
        protocol.data_received(self._unread)


class _ParsedHead:
    def __init__(self) -> None:
        self.url = b""
        self.headers: list[tuple[bytes, bytes]] = []

    def on_url(self, url: bytes) -> None:
        self.url = url

    def on_header(self, name: bytes, value: bytes) -> None:
        self.headers.append((name.lower(), value.rstrip(b" \t")))


def _read_head(head: bytes) -> tuple[dict[str, Any], int] | None:
    """A request's scope and the length of its body, or None if the fast path cannot take it."""
    parser = httptools.HttpRequestParser(fields := _ParsedHead())
    try:
        parser.feed_data(head)
    except (httptools.HttpParserError, httptools.HttpParserUpgrade):
        return None
    method, url, headers = parser.get_method(), fields.url, dict(fields.headers)
    length = content_length(headers)
    if not (
        (url.endswith(b"/infer") if method == b"POST" else method == b"GET")
        and url.startswith(b"/v2/")
        # The body arrives in one piece, so the quota must cover its whole length first.
        and length <= MAX_RESERVED_BYTES
        and url.isascii()
        and b"?" not in url
        and _NOT_PLAIN.isdisjoint(headers)
        and headers.get(b"connection", b"keep-alive").lower() == b"keep-alive"
        and b" HTTP/1.1\r\n" in head[: len(url) + 16]
    ):
        return None
    path = unquote(url.decode())
    scope = {"type": "http", "method": method.decode(), "path": path, "headers": fields.headers}
    return scope, length


_read_head_cached = lru_cache(maxsize=256)(_read_head)  # Clients repeat the same few heads.


class _RequestCycle:
    """ASGI's `receive` and `send` for one request. Its reply has a Content-Length."""

    __slots__ = ("_body", "_ended", "_head", "_listener", "_protocol")

    def __init__(self, protocol: FastPathProtocol) -> None:
        self._protocol = protocol
        self._body: bytes | None = None
        self._ended = False
        self._listener: asyncio.Event | None = None

    async def receive(self) -> dict[str, Any]:
        if self._body is None and not self._ended:
            self._protocol.resume_body()
            self._listener = asyncio.Event()
            await self._listener.wait()
        body, self._body = self._body, None
        return _DISCONNECT if body is None else {"type": "http.request", "body": body}

    def deliver(self, body: bytes) -> None:
        self._body = body
        if self._listener:
            self._listener.set()

    async def send(self, message: dict[str, Any]) -> None:
        if message["type"] == "http.response.start":
            self._head = self._protocol.head(message["status"], message["headers"])
        elif not message.get("more_body"):
            self.end()
            self._protocol.end_reply(self._head, message["body"])
        elif not (transport := self._protocol.transport).is_closing():
            transport.writelines((self._head, message["body"]))
            self._head = b""
            await asyncio.sleep(0)  # uvloop writes, and may pause, only at the end of its turn.
            await self._protocol.writable.wait()

    def end(self) -> None:
        self._ended = True
        if self._listener:
            self._listener.set()
