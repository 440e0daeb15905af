"""The Channels consumer behind the text routes: it writes the reply, whole or as a stream,
and stops the work as soon as the client hangs up."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple
from urllib.parse import quote

import msgspec
from channels.consumer import AsyncConsumer
from channels.exceptions import StopConsumer
from channels.utils import await_many_dispatch

from inference.dataplane.context import RequestContext
from inference.dataplane.records import MAX_CAPTURED_BYTES
from inference.engine import quotas
from inference.protocols import http
from inference.protocols.http import Headers, Receive, Response, Scope, Send
from inference.protocols.streams import Stream
from registry.contract.limits import STALL_SECONDS

KEEP_ALIVE_SECONDS = 5.0
_MAX_IGNORED_BYTES = 1000  # nginx fails a reply whose headers exceed 4 KiB.

_HEADERS = [
    (b"cache-control", b"no-cache, no-transform"),
    (b"x-accel-buffering", b"no"),  # nginx would otherwise gather the events.
]

Work = Callable[[RequestContext], Awaitable[Response | Stream]]


class BrokenOff(Exception):
    """Makes the HTTP server drop the connection, so the client sees that its file is cut off."""


class TextResponse(NamedTuple):
    """What a text route returns once it has read the body. Sending it runs `work`."""

    work: Work
    request: http.Request
    render: http.Render = http.error_response

    async def send(self, send: Send) -> None:
        on_error = partial(http.failure_response, request=self.request, render=self.render)
        await ReplyConsumer(self.work, on_error)({"type": "http"}, self.request.receive, send)


class ReplyConsumer(AsyncConsumer):
    def __init__(self, work: Work, on_error: Callable[[Exception], Response]) -> None:
        self._work = work
        self._on_error = on_error
        self._written_at = 0.0
        self._blocked_writes = 0  # Writes that are waiting for the client to read.

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        self.base_send = send
        replying = asyncio.create_task(self._reply())
        listening = asyncio.create_task(self._listen(receive))
        try:
            await asyncio.wait([replying, listening], return_when=asyncio.FIRST_COMPLETED)
        finally:
            replying.cancel()
            listening.cancel()
        await asyncio.wait([replying, listening])
        if not replying.cancelled():
            replying.result()

    async def dispatch(self, message: dict[str, Any]) -> None:
        """Channels' `dispatch` closes database connections on Django's single thread for
        synchronous code, so a slow query there would stall every stream."""
        if message["type"] == "http.disconnect":
            raise StopConsumer

    async def _listen(self, receive: Receive) -> None:
        """Channels' `__call__` looks for a channel layer first, which needs Django's settings."""
        with suppress(StopConsumer):
            await await_many_dispatch([receive], self.dispatch)

    async def _reply(self) -> None:
        """The context closes before the last write, since a client may hang up right after it."""
        reply: Response | Stream | None = None
        last, context = b"", RequestContext()
        try:
            with context:
                reply = await self._work(context)
                if isinstance(reply, Stream):
                    await self._stream(reply, context)
                    last = reply.ending
                else:
                    if len(reply.body) > http.CHUNK_BYTES:  # A smaller reply is not held for long.
                        quotas.count(len(reply.body))
                    if context.record:
                        context.record.reply = reply.body
        except Exception as error:
            failure = self._on_error(error)
            if not isinstance(reply, Stream):
                reply = failure
            elif reply.format.carries_errors:
                last = reply.format.encode(msgspec.Raw(failure.body))
            else:
                raise BrokenOff(str(error)) from None
        if isinstance(reply, Response):
            reply.headers = [*reply.headers, *_ignored_header(context.unknown_fields)]
            await reply.send(self.send)
        else:
            await self._write(last, more=False)

    async def _stream(self, stream: Stream, context: RequestContext) -> None:
        content_type, encode, keep_alive, _ = stream.format
        headers = [
            (b"content-type", content_type),
            *_HEADERS,
            *_ignored_header(context.unknown_fields),
        ]
        await self.send({"type": "http.response.start", "status": 200, "headers": headers})
        await self._write(b"")  # daphne keeps the headers back until there is a body.
        watchdog = asyncio.create_task(self._watch(asyncio.current_task(), keep_alive))
        context.callback(watchdog.cancel)
        kept = context.record.reply if context.record and stream.format.carries_errors else None
        async for events in stream.events:
            if events:
                context.count_events(len(events))
                await self._write(data := b"".join(map(encode, events)))
                if isinstance(kept, bytearray) and len(kept) < MAX_CAPTURED_BYTES:
                    kept += data

    async def _watch(self, replying: Any, keep_alive: bytes) -> None:
        """Sends keep-alives, and cancels the reply if the client has stopped reading."""
        while (quiet := time.monotonic() - self._written_at) < STALL_SECONDS.value or (
            not self._blocked_writes  # No write is blocked, so the model is slow, not the client.
        ):
            if quiet < KEEP_ALIVE_SECONDS or self._blocked_writes:
                await asyncio.sleep(max(KEEP_ALIVE_SECONDS - quiet, 0.5))
                continue
            with suppress(TimeoutError):
                await asyncio.wait_for(self._write(keep_alive), STALL_SECONDS.value)
        replying.cancel()

    async def _write(self, data: bytes, more: bool = True) -> None:
        self._blocked_writes += 1
        await self.send({"type": "http.response.body", "body": data, "more_body": more})
        self._blocked_writes -= 1
        self._written_at = time.monotonic()


def _ignored_header(names: list[str]) -> Headers:
    if not names:
        return ()
    listed = ", ".join(quote(name[:64], safe="") for name in names[:_MAX_IGNORED_BYTES])
    if len(listed) > _MAX_IGNORED_BYTES:
        listed = listed[:_MAX_IGNORED_BYTES].rpartition(", ")[0] + ", ..."
    return [(b"x-ignored-parameters", listed.encode())]
