"""One client's connection: reads its frames, and hands them to its calls."""

import asyncio
from collections.abc import Callable, Mapping
from typing import cast

from inference.protocols.grpc.calls import MAX_METADATA_BYTES
from inference.protocols.grpc.http2 import frames, headers
from inference.protocols.grpc.http2.call import Http2Call
from inference.protocols.grpc.http2.frames import Violation
from registry.contract.limits import CONNECTIONS, IDLE_SECONDS

# Each stream's window bounds the memory. The connection's is renewed whatever the calls read, so
# that one waiting call holds up no other.
_CONNECTION_WINDOW = 64 << 20
_WIDE_WINDOW = 1 << 20
# After this much work, other connections get a turn. A frame is one unit, and so are 4 bytes of
# headers; each takes about 2 µs.
_WORK_A_TURN = 1000
_MAX_UNREAD_WRITES = 1000  # Each ping, for one, gets an answer, even if the client reads none.
_LAST_PING = b"go away!"
_LONG_IDLE_SECONDS = 5  # By then a client has read its last reply.


class Connection(asyncio.Protocol):
    def __init__(self, others: set["Connection"], start: Callable[[Http2Call], None]) -> None:
        self._others, self._start = others, start
        self.loop = asyncio.get_running_loop()
        self._calls: dict[int, Http2Call] = {}
        self._decoder = headers.Decoder()
        self._unread, self._has_preface = b"", False
        self._block, self._block_stream, self._block_flags = b"", 0, 0  # Unfinished headers.
        self._last_stream = self._work = self._unrenewed = self._idle_seconds = 0
        self._unread_writes: int | None = None  # Counts while the transport has paused writing.
        self._is_going_away = self._is_closing = False
        self._last_served = frames.MAX_STREAM  # It falls once the client knows that we are going.
        self.receive_window = self.initial_send_window = frames.DEFAULT_WINDOW  # Of each stream.
        self.send_window, self.frame_bytes = frames.DEFAULT_WINDOW, frames.DEFAULT_FRAME_BYTES
        self.queue: dict[Http2Call, None] = {}  # The calls that wait for room, oldest first.
        self.sent_lately = 0  # Bytes of messages since `check_progress`.

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)
        self.send(
            frames.setting(frames.MAX_HEADER_LIST_SIZE, headers.MAX_BYTES),
            frames.window_update(0, _CONNECTION_WINDOW),
        )
        if len(self._others) < CONNECTIONS.value:
            self._others.add(self)
        else:
            reason = f"The server is at its limit of {CONNECTIONS} connections."
            self._break_off(Violation(frames.REFUSED_STREAM, reason))

    def connection_lost(self, error: Exception | None) -> None:
        self._others.discard(self)
        self._is_closing = True
        self._abort_calls()

    def pause_writing(self) -> None:
        self._unread_writes = 0

    def resume_writing(self) -> None:
        self._unread_writes = None
        self._wake_next()

    def data_received(self, data: bytes) -> None:
        if self._is_closing:
            return
        try:
            self._read_frames(self._unread + data)
        except Violation as violation:
            self._break_off(violation)

    def send(self, *parts: bytes | memoryview) -> None:
        if not parts or self._is_closing or self.transport.is_closing():
            return
        self.transport.writelines(parts)
        if self._unread_writes is not None:
            self._unread_writes += 1
            if self._unread_writes > _MAX_UNREAD_WRITES + len(self._calls):
                self.transport.abort()

    def room_for(self, call: Http2Call) -> int:
        """How many bytes of messages the call may send now. Calls take turns when it is scarce."""
        is_next = not self.queue or next(iter(self.queue)) is call
        return self.send_window if is_next and self._unread_writes is None else 0

    def leave_queue(self, call: Http2Call) -> None:
        if call in self.queue:
            del self.queue[call]
            self._wake_next()

    def expect_messages_of(self, size: int) -> None:
        """Only a method that has checked the key reads a large message. The client's later ones
        then need not wait a round trip for their credit."""
        if size > 2 * MAX_METADATA_BYTES and self.receive_window < _WIDE_WINDOW:
            self.receive_window = _WIDE_WINDOW
            self.send(frames.setting(frames.INITIAL_WINDOW_SIZE, _WIDE_WINDOW))

    def forget(self, stream: int) -> None:
        del self._calls[stream]
        if self._last_served < frames.MAX_STREAM and not self._calls:
            self._close(None)

    def check_progress(self) -> None:
        """Called once a second."""
        for call in list(self._calls.values()):
            call.check_progress()
        self.sent_lately = 0
        self._idle_seconds = 0 if self._calls else self._idle_seconds + 1
        if self._idle_seconds > IDLE_SECONDS.value:
            if self._is_closing:
                self.transport.abort()
            self.go_away()

    def go_away(self) -> None:
        """The calls under way may finish, and so may those that the client has sent by the time
        that it learns of this, which a ping tells us. It sends later ones elsewhere."""
        if self._is_going_away:
            return
        self._is_going_away = True
        self.send(
            frames.go_away(frames.MAX_STREAM, frames.NO_ERROR, ""),
            frames.frame(frames.PING, 0, 0, _LAST_PING),
        )
        self.loop.call_later(1, self._take_no_more)

    def _take_no_more(self) -> None:
        if self._last_served == frames.MAX_STREAM:
            self._last_served = self._last_stream
            self.send(frames.go_away(self._last_served, frames.NO_ERROR, ""))
            if not self._calls:
                is_unused = self._idle_seconds > _LONG_IDLE_SECONDS or not self._last_stream
                self._close(0.05 if is_unused else None)

    def _read_frames(self, data: bytes) -> None:
        view, start, self._work = memoryview(data), 0, 0
        if not self._has_preface:
            if not frames.PREFACE.startswith(data[: len(frames.PREFACE)]):
                raise Violation(frames.PROTOCOL_ERROR, "This port speaks only gRPC, over HTTP/2.")
            if len(data) >= len(frames.PREFACE):
                self._has_preface, start = True, len(frames.PREFACE)
        while self._has_preface and (content := start + frames.HEAD.size) <= len(data):
            if self._work > _WORK_A_TURN:
                self.transport.pause_reading()
                self.loop.call_soon(self._read_on)
                break
            length_and_kind, flags, stream = frames.HEAD.unpack_from(data, start)
            if (length := length_and_kind >> 8) > frames.DEFAULT_FRAME_BYTES:
                raise Violation(frames.FRAME_SIZE_ERROR, "A frame is larger than 16 KiB.")
            if content + length > len(data):
                break
            start = content + length
            self._work += 1
            kind, stream = length_and_kind & 0xFF, stream & frames.MAX_STREAM
            self._on_frame(kind, flags, stream, view[content:start])
        self._unread = data[start:]

    def _read_on(self) -> None:
        if not self.transport.is_closing():
            self.transport.resume_reading()
            self.data_received(b"")

    def _on_frame(self, kind: int, flags: int, stream: int, payload: memoryview) -> None:
        if self._block_stream or kind == frames.CONTINUATION:
            if kind != frames.CONTINUATION or not stream or stream != self._block_stream:
                raise Violation(frames.PROTOCOL_ERROR, "A header block is interrupted.")
            self._on_headers(flags, payload)
        elif kind == frames.DATA:
            self._on_data(flags, stream, payload)
        elif kind == frames.HEADERS:
            if not stream % 2:
                raise Violation(frames.PROTOCOL_ERROR, "A client's streams have odd numbers.")
            self._block_stream, self._block_flags = stream, flags
            payload = frames.without_padding(flags, payload)
            self._on_headers(flags, payload[5:] if flags & frames.HAS_PRIORITY else payload)
        elif len(payload) != frames.FIXED_LENGTHS.get(kind, len(payload)):
            raise Violation(frames.FRAME_SIZE_ERROR, "A frame has the wrong length for its type.")
        elif kind == frames.WINDOW_UPDATE:
            self._on_window_update(stream, int.from_bytes(payload) & frames.MAX_WINDOW)
        elif kind == frames.RST_STREAM:
            if call := self._call_on(stream):
                call.abort()
        elif kind == frames.PUSH_PROMISE or (stream and kind in (frames.PING, frames.SETTINGS)):
            raise Violation(frames.PROTOCOL_ERROR, "A client may not send this frame on a stream.")
        elif kind == frames.PING and not flags & frames.ACK:
            self.send(frames.frame(frames.PING, frames.ACK, 0, bytes(payload)))
        elif kind == frames.PING and self._is_going_away and payload == _LAST_PING:
            self._take_no_more()
        elif kind == frames.SETTINGS and not flags & frames.ACK:
            self._on_settings(payload)

    def _call_on(self, stream: int) -> Http2Call | None:
        """None if the call has ended. Frames that were on their way then are ignored."""
        if not 0 < stream <= self._last_stream:
            raise Violation(frames.PROTOCOL_ERROR, "A frame is for a stream that was not opened.")
        return self._calls.get(stream)

    def _on_data(self, flags: int, stream: int, payload: memoryview) -> None:
        data = frames.without_padding(flags, payload)
        if call := self._call_on(stream):
            call.data_received(data, len(payload), is_last=bool(flags & frames.END_STREAM))
        self._unrenewed += len(payload)
        if self._unrenewed > _CONNECTION_WINDOW // 4:
            self.send(frames.window_update(0, self._unrenewed))
            self._unrenewed = 0

    def _on_headers(self, flags: int, fragment: memoryview) -> None:
        self._block += fragment
        if len(self._block) > headers.MAX_BYTES:
            raise headers.too_large()
        if not flags & frames.END_HEADERS:
            return
        block, stream, self._block, self._block_stream = self._block, self._block_stream, b"", 0
        self._work += 10 if self._decoder.is_repeated(block) else 10 + len(block) // 4
        given = self._decoder.decode(block)  # Even for an ignored stream, to keep HPACK's state.
        is_last = bool(self._block_flags & frames.END_STREAM)
        if stream > self._last_stream:
            self._last_stream = stream
            if stream <= self._last_served:
                self._open(stream, given, is_last=is_last)
        elif call := self._calls.get(stream):  # These are trailers.
            call.data_received(memoryview(b""), 0, is_last=is_last)

    def _open(self, stream: int, given: Mapping[bytes, bytes], *, is_last: bool) -> None:
        self._idle_seconds = 0
        self._calls[stream] = call = Http2Call(self, stream, given)
        call.client_has_ended = is_last
        is_grpc = given.get(b"content-type", b"").startswith(b"application/grpc")
        if is_grpc and given.get(b":method") == b"POST":
            self._start(call)
        else:
            flags = frames.END_HEADERS | frames.END_STREAM
            call.close(frames.frame(frames.HEADERS, flags, stream, headers.NOT_GRPC))

    def _on_window_update(self, stream: int, increment: int) -> None:
        if not increment:
            raise Violation(frames.PROTOCOL_ERROR, "A window is to grow by nothing.")
        if not stream:
            self.send_window = _checked_window(self.send_window + increment)
            self._wake_next()
        elif call := self._call_on(stream):
            call.send_window = _checked_window(call.send_window + increment)
            call.may_send()

    def _on_settings(self, payload: memoryview) -> None:
        if len(payload) % frames.SETTING.size:
            raise Violation(frames.FRAME_SIZE_ERROR, "A setting is cut off.")
        given = dict(frames.SETTING.iter_unpack(payload))
        self.frame_bytes = given.get(frames.MAX_FRAME_SIZE, self.frame_bytes)
        if not frames.DEFAULT_FRAME_BYTES <= self.frame_bytes < 1 << 24:
            raise Violation(frames.PROTOCOL_ERROR, "The frame size is out of range.")
        window = _checked_window(given.get(frames.INITIAL_WINDOW_SIZE, self.initial_send_window))
        for call in self._calls.values():
            call.send_window = _checked_window(call.send_window + window - self.initial_send_window)
            call.may_send()
        self.initial_send_window = window
        self._work += len(given) + len(self._calls)
        self.send(frames.frame(frames.SETTINGS, frames.ACK, 0))

    def _wake_next(self) -> None:
        if self.queue:
            next(iter(self.queue)).may_send()

    def _break_off(self, violation: Violation) -> None:
        last = min(self._last_stream, self._last_served)
        self.send(frames.go_away(last, violation.code, str(violation)))
        self._close(1)
        self._abort_calls()

    def _abort_calls(self) -> None:
        for call in list(self._calls.values()):
            call.abort()

    def _close(self, linger_seconds: float | None) -> None:
        """A socket that closes while its client still writes loses what the client has not read.
        With None it waits for the client to close, until the idle limit or the end of a stop."""
        if self._is_closing or self.transport.is_closing():
            return
        self._is_closing, self._unread = True, b""
        if self.transport.can_write_eof():
            self.transport.write_eof()
        if linger_seconds is not None:
            self.loop.call_later(linger_seconds, self.transport.abort)


def _checked_window(size: int) -> int:
    if size > frames.MAX_WINDOW:
        raise Violation(frames.FLOW_CONTROL_ERROR, "A window is larger than 2 GiB.")
    return size
