"""Limits that uvicorn lacks: on slow clients, on open connections, and on header size."""

import asyncio
import enum
import select
import time
from collections.abc import Iterable
from http import HTTPStatus
from typing import NamedTuple

import h11
import msgspec
from uvicorn.protocols.http.h11_impl import H11Protocol
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from registry.contract.limits import CONNECTIONS, IDLE_SECONDS, MIN_PROGRESS_BYTES, STALL_SECONDS

MAX_HEAD_BYTES = 64 << 10


class Wait(enum.Enum):
    """What a connection is waiting for."""

    FOR_THE_SERVER = enum.auto()
    FOR_A_REQUEST = enum.auto()
    FOR_REST_OF_REQUEST = enum.auto()
    FOR_CLIENT_TO_READ = enum.auto()


class Watched:
    transport: asyncio.Transport
    received = 0

    def waiting_for(self) -> Wait:
        raise NotImplementedError


class _Progress(NamedTuple):
    wait: Wait
    position: int
    time: float


class ConnectionTimeouts:
    """Scans all connections periodically, which costs less than a timer for each request."""

    def __init__(self) -> None:
        self._progress: dict[Watched, _Progress] = {}

    def enforce(self, connections: Iterable[object]) -> None:
        now, earlier, self._progress = time.monotonic(), self._progress, {}
        for connection in list(connections):
            if not isinstance(connection, Watched):
                continue  # A WebSocket times out through its own pings.
            unsent = connection.transport.get_write_buffer_size()
            wait = Wait.FOR_CLIENT_TO_READ if unsent else connection.waiting_for()
            idle = wait is Wait.FOR_A_REQUEST
            least, limit = (1, IDLE_SECONDS) if idle else (MIN_PROGRESS_BYTES, STALL_SECONDS)
            last, position = earlier.get(connection), connection.received - unsent
            if not last or last.wait is not wait or abs(position - last.position) >= least:
                last = _Progress(wait, position, now)
            self._progress[connection] = last
            if wait is not Wait.FOR_THE_SERVER and now - last.time >= limit.value:
                _drop(connection.transport, wait)


def _drop(transport: asyncio.Transport, wait: Wait) -> None:
    if wait is Wait.FOR_CLIENT_TO_READ:
        transport.abort()
        return
    if wait is Wait.FOR_REST_OF_REQUEST:
        text = f"The request came too slowly. Seconds allowed for each 16 KiB: {STALL_SECONDS}."
        _refuse(transport, HTTPStatus.REQUEST_TIMEOUT, "too_slow", text)
    transport.close()


def abort_idle(connections: Iterable[object]) -> None:
    """A clean TLS close waits for the client's reply, which an idle client never sends."""
    for connection in list(connections):
        if (
            not isinstance(connection, Watched)
            or connection.waiting_for() is not Wait.FOR_A_REQUEST
        ):
            continue
        if (raw := connection.transport.get_extra_info("socket")) and raw.fileno() >= 0:
            (poll := select.poll()).register(raw, select.POLLOUT)
            if poll.poll(0):  # If not writable, a reply is still being sent; TLS hides that.
                connection.transport.abort()


def reject_connection(transport: asyncio.Transport) -> None:
    text = f"The server is at its limit of {CONNECTIONS} connections. Try again shortly."
    transport.set_protocol(asyncio.Protocol())
    _refuse(transport, HTTPStatus.SERVICE_UNAVAILABLE, "too_many_connections", text)
    # Closing at once, with the request unread, would reset the connection and lose the reply.
    asyncio.get_running_loop().call_later(1, transport.close)


def _refuse(transport: asyncio.Transport, status: HTTPStatus, code: str, text: str) -> None:
    body = msgspec.json.encode({"error": text, "code": code})
    head = (
        f"HTTP/1.1 {status.value} {status.phrase}\r\ncontent-type: application/json\r\n"
        f"content-length: {len(body)}\r\nconnection: close\r\n\r\n"
    )
    if not transport.is_closing():
        transport.write(head.encode() + body)


class WatchedHttpTools(HttpToolsProtocol, Watched):
    _in_request = False
    _header_bytes = 0  # Bytes of headers or trailers so far. The parser sets no limit on them.

    def waiting_for(self) -> Wait:
        if self._in_request and not self.flow.read_paused:
            return Wait.FOR_REST_OF_REQUEST
        busy = self.cycle and not self.cycle.response_complete
        return Wait.FOR_THE_SERVER if busy else Wait.FOR_A_REQUEST

    def data_received(self, data: bytes) -> None:
        self.received += len(data)
        self._header_bytes += len(data)
        super().data_received(data)
        if self._header_bytes > MAX_HEAD_BYTES:
            text = f"The request's headers are larger than the limit of {MAX_HEAD_BYTES:,} bytes."
            _refuse(self.transport, HTTPStatus.REQUEST_HEADER_FIELDS_TOO_LARGE, "too_large", text)
            self.transport.close()

    def on_message_begin(self) -> None:
        self._in_request = True
        super().on_message_begin()

    def on_headers_complete(self) -> None:
        self._header_bytes = 0
        super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        self._header_bytes = 0
        super().on_body(body)

    def on_message_complete(self) -> None:
        self._in_request, self._header_bytes = False, 0
        super().on_message_complete()


class WatchedH11(H11Protocol, Watched):
    """h11 limits the size of headers by itself."""

    def waiting_for(self) -> Wait:
        theirs = self.conn.their_state
        if theirs is h11.IDLE:
            return Wait.FOR_REST_OF_REQUEST if self.conn.trailing_data[0] else Wait.FOR_A_REQUEST
        sending = theirs is h11.SEND_BODY and not self.flow.read_paused
        return Wait.FOR_REST_OF_REQUEST if sending else Wait.FOR_THE_SERVER

    def data_received(self, data: bytes) -> None:
        self.received += len(data)
        super().data_received(data)
