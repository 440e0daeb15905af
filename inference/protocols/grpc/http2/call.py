"""One gRPC call on its HTTP/2 stream: messages, flow control, the deadline and the status."""

import asyncio
import struct
from collections.abc import Mapping
from typing import TYPE_CHECKING

from inference import request_ids
from inference.engine import quotas
from inference.engine.errors import BadRequest, DeadlineExceeded, NotOffered, ServingError
from inference.protocols import compression
from inference.protocols.grpc.calls import Failure, Method, Received, check_size
from inference.protocols.grpc.http2 import frames, headers
from registry.contract.limits import MIN_PROGRESS_BYTES, STALL_SECONDS

if TYPE_CHECKING:
    from inference.protocols.grpc.http2.connection import Connection

_PREFIX = struct.Struct(">BI")  # Before each message: whether it is compressed, and its length.
_WRITE_BYTES = 1 << 20  # The rest of a reply stays with its task, where it counts as pending.
_LAST_HEADERS = frames.END_HEADERS | frames.END_STREAM


class TooSlow(ServingError):
    status = 408
    code = "too_slow"


class Http2Call:
    """The client gets credit for a message only when the method asks for that message. So a method
    that checks the key first never holds a stranger's large message."""

    # What the class holds is each call's state at its start.
    _received = _granted = 0  # Flow control: the bytes that came, and the credit that we added.
    _wanted = 0  # A read is waiting for the buffer to reach this size.
    _reader: asyncio.Future[None] | None = None
    _writer: asyncio.Future[None] | None = None
    _deadline: asyncio.TimerHandle | None = None
    _keeps_data = True
    _may_idle = False  # Between a stream's messages, the client may be silent.
    _has_responded = _is_in_message = _is_closed = False
    _progress = _stalled_seconds = 0
    _request_id = b""
    client_has_ended = False
    task: asyncio.Task[None] | None = None

    def __init__(self, connection: "Connection", stream: int, given: Mapping[bytes, bytes]) -> None:
        self._connection, self._stream, self.headers = connection, stream, given
        self._buffer = bytearray()
        self.send_window = connection.initial_send_window

    async def run(self, method: Method) -> None:
        self._request_id = request_ids.begin(self.headers.items())
        try:
            if timeout := self.headers.get(b"grpc-timeout"):
                late = DeadlineExceeded("The call's deadline has passed.")
                seconds = headers.timeout_seconds(timeout)
                self._deadline = self._connection.loop.call_later(seconds, self.abort, late)
            reply = await method(self)
            last = self._start_response() if reply is None else await self._send_most(reply)
        except Exception as error:
            self.fail(error)
        except asyncio.CancelledError:
            self.client_has_ended = True
            self.close(frames.reset(self._stream, frames.CANCEL))  # Unless `abort` has closed it.
            raise
        else:
            self.close(*last, frames.frame(frames.HEADERS, _LAST_HEADERS, self._stream, headers.OK))

    async def read_only_message(self, limit: int) -> Received:
        message = await self._read(limit, streamed=False)
        self._keeps_data = False
        self._buffer.clear()
        if message is None:
            raise BadRequest("The call has no request message.")
        return message

    async def read(self, limit: int) -> Received | None:
        return await self._read(limit, streamed=True)

    async def write(self, message: bytes) -> None:
        self._connection.send(*await self._send_most(message))

    def data_received(self, data: memoryview, with_padding: int, *, is_last: bool) -> None:
        self._received += with_padding
        self._progress += len(data)
        if self._credit() < 0:
            raise frames.Violation(frames.FLOW_CONTROL_ERROR, "A stream sent past its window.")
        if self._keeps_data and not self.client_has_ended:
            self._buffer += data
        self.client_has_ended |= is_last
        # Padding uses up credit, which the reader may have to renew.
        if len(self._buffer) >= self._wanted or is_last or with_padding > len(data):
            _wake(self._reader)

    def may_send(self) -> None:
        _wake(self._writer)

    def check_progress(self) -> None:
        """Called once a second."""
        if self in self._connection.queue:  # The client is reading other calls' replies.
            self._progress += self._connection.sent_lately
        is_receiving = self._reader and (self._buffer or not self._may_idle)
        if self._progress >= MIN_PROGRESS_BYTES or not (is_receiving or self._writer):
            self._progress = self._stalled_seconds = 0
        elif self._stalled_seconds < STALL_SECONDS.value:
            self._stalled_seconds += 1
        else:
            allowed = f"Seconds allowed for each 16 KiB: {STALL_SECONDS}."
            self.abort(TooSlow(f"The client sends or reads too slowly. {allowed}"))

    def abort(self, error: Exception | None = None) -> None:
        """Cancels the method. With no error, nothing more is sent, since the client has left."""
        if error:
            self.fail(error)
        else:
            self.client_has_ended = True
            self.close()
        if self.task:
            self.task.cancel()

    def fail(self, error: Exception) -> None:
        if self._is_in_message:  # A status cannot follow a part of a message.
            self.client_has_ended = True
            self.close(frames.reset(self._stream, frames.CANCEL))
        elif not self._is_closed:
            failure = Failure.of(error, self._request_id)
            block = headers.encode_failure(failure, is_whole_response=not self._has_responded)
            self.close(frames.frame(frames.HEADERS, _LAST_HEADERS, self._stream, block))

    def close(self, *last: bytes | memoryview) -> None:
        if self._is_closed:
            return
        self._is_closed = True
        if self._deadline:
            self._deadline.cancel()
        if not self.client_has_ended:  # This tells the client to send no more.
            last += (frames.reset(self._stream, frames.NO_ERROR),)
        self._connection.send(*last)
        self._connection.forget(self._stream)

    async def _read(self, limit: int, *, streamed: bool) -> Received | None:
        if len(self._buffer) < _PREFIX.size:
            self._may_idle = streamed
            if not await self._fill(_PREFIX.size):
                return None
        is_compressed, size = _PREFIX.unpack_from(self._buffer)
        check_size(size, limit)
        if len(self._buffer) < (end := _PREFIX.size + size):
            await self._receive(end, streamed=streamed)
        if len(self._buffer) == end:
            message, self._buffer = self._buffer, bytearray()
        else:
            message = self._buffer[:end]
            del self._buffer[:end]
        del message[: _PREFIX.size]
        return await self._decompress(message, limit) if is_compressed else message

    async def _receive(self, size: int, *, streamed: bool) -> None:
        """A message counts as pending while it arrives. A stream's method refuses it only once it
        is whole, since the refusal needs the request's id."""
        self._connection.expect_messages_of(size)
        try:
            for start in range(0, size, quotas.MAX_RESERVED_BYTES):
                end = min(size, start + quotas.MAX_RESERVED_BYTES)
                if size > quotas.UNCOUNTED_BYTES:
                    quotas.MEMORY.take(self, end - start, force=streamed)
                await self._fill(end)
        finally:
            quotas.MEMORY.give_back(self)

    async def _fill(self, size: int) -> bool:
        """Waits until the buffer has this size. Returns False if the client sent no more."""
        self._wanted = size
        while (missing := size - len(self._buffer)) > 0:
            if self.client_has_ended:
                if self._buffer:
                    raise BadRequest("The request message is cut off.")
                return False
            window = self._connection.receive_window
            if (spare := self._credit() - missing) < window // 4:
                self._granted += window - spare
                self._connection.send(frames.window_update(self._stream, window - spare))
            self._reader = self._connection.loop.create_future()
            try:
                await self._reader
            finally:
                self._reader = None
        return True

    def _credit(self) -> int:
        return self._connection.receive_window + self._granted - self._received

    async def _decompress(self, message: bytearray, limit: int) -> bytes:
        if (encoding := self.headers.get(b"grpc-encoding")) not in (b"gzip", b"deflate"):
            raise NotOffered("The message is compressed. Set grpc-encoding to gzip or deflate.")
        # In a task of its own, the memory that it counts is given back before a stream ends.
        return await asyncio.create_task(compression.decompress(bytes(message), encoding, limit))

    def _start_response(self) -> list[bytes | memoryview]:
        if self._has_responded:
            return []
        self._has_responded = True
        return [frames.frame(frames.HEADERS, frames.END_HEADERS, self._stream, headers.RESPONSE)]

    async def _send_most(self, message: bytes) -> list[bytes | memoryview]:
        """Returns the last frames unsent, so that they can share a write with the status."""
        if self._is_in_message:  # An earlier write was cancelled halfway.
            raise ConnectionError
        connection, parts = self._connection, self._start_response()
        rest = memoryview(_PREFIX.pack(0, len(message)) + message)
        while True:
            if not (room := self._room()):
                connection.send(*parts)
                parts, room = [], await self._wait_for_room()
            part, rest = rest[:room], rest[room:]
            for start in range(0, len(part), connection.frame_bytes):
                piece = part[start : start + connection.frame_bytes]
                parts += frames.head(frames.DATA, 0, self._stream, len(piece)), piece
            self.send_window -= len(part)
            connection.send_window -= len(part)
            self._progress += len(part)
            connection.sent_lately += len(part)
            self._is_in_message = bool(rest)
            if not rest:
                return parts
            connection.send(*parts)
            parts = []
            await asyncio.sleep(0)  # uvloop writes, and may pause, only at the end of its turn.

    def _room(self) -> int:
        if self._is_closed:
            raise ConnectionError
        return max(0, min(self.send_window, self._connection.room_for(self), _WRITE_BYTES))

    async def _wait_for_room(self) -> int:
        connection = self._connection
        try:
            while not (room := self._room()):
                if self.send_window > 0:
                    connection.queue[self] = None
                else:  # A call that its client does not read must not hold up the others.
                    connection.leave_queue(self)
                self._writer = connection.loop.create_future()
                await self._writer
            return room
        finally:
            self._writer = None
            connection.leave_queue(self)


def _wake(waiter: asyncio.Future[None] | None) -> None:
    if waiter and not waiter.done():
        waiter.set_result(None)
