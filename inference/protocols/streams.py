"""A streamed reply, and the formats in which its events can be written."""

from collections.abc import AsyncIterator, Callable, Sequence
from typing import Any, NamedTuple

import msgspec


class EventFormat(NamedTuple):
    content_type: bytes
    encode: Callable[[Any], bytes]
    keep_alive: bytes  # Bytes that clients skip. They keep proxies from closing a quiet stream.
    carries_errors: bool = True  # If not, an error breaks off the connection.


class Stream(NamedTuple):
    events: AsyncIterator[Sequence[object]]  # Each sequence is sent in one write.
    format: EventFormat
    ending: bytes = b""  # Sent last, unless the stream ends with an error.


def _line(content: object) -> bytes:
    data = msgspec.json.encode(content)
    if not data.isascii():
        for letter in "\x85\u2028\u2029":  # Some clients split lines at these characters too.
            data = data.replace(letter.encode(), b"\\u%04x" % ord(letter))
    return data + b"\n"


def _server_sent_event(content: object) -> bytes:
    return b"data: %b\n" % _line(content)


def _named_event(content: object) -> bytes:
    """An event is named after its type. An error comes already encoded."""
    name = content["type"] if isinstance(content, dict) else "error"
    return b"event: %b\n%b" % (name.encode(), _server_sent_event(content))


SSE = EventFormat(b"text/event-stream; charset=utf-8", _server_sent_event, b": keep-alive\n\n")
NAMED_SSE = SSE._replace(encode=_named_event)
# Clients parse every line, even an empty one. So the keep-alive is a space before the next line.
NDJSON = EventFormat(b"application/x-ndjson", _line, b" ")


def file_format(content_type: str) -> EventFormat:
    """For one file, whose pieces are the events."""
    return EventFormat(content_type.encode(), bytes, b"", carries_errors=False)
