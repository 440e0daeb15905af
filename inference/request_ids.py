"""Gives each request an id, which appears in its response and in its log lines."""

import itertools
import logging
import re
import secrets
import time
from collections.abc import Awaitable, Callable, Iterable
from contextvars import ContextVar
from typing import Any

Send = Callable[[dict[str, Any]], Awaitable[None]]

HEADER = b"x-request-id"

current = ContextVar("request_id", default=b"")
access_log = logging.getLogger("vinoteca.access")

_is_valid = re.compile(rb"[\w.:=+/@-]{1,128}").fullmatch
_PROCESS_PREFIX, _numbers = secrets.token_hex(6).encode(), itertools.count(1)


def begin(headers: Iterable[tuple[bytes, bytes]]) -> bytes:
    """Sets the current id to the caller's own, or a new id. Call it in the request's task."""
    for name, value in headers:
        if name == HEADER and _is_valid(value):
            break
    else:
        value = b"%b-%x" % (_PROCESS_PREFIX, next(_numbers))
    current.set(value)
    return value


def with_request_id(scope: dict[str, Any], send: Send) -> Send:
    """Wraps `send`, to add the id to the response and to write the access log."""
    header, started = (HEADER, begin(scope["headers"])), time.monotonic()

    def send_with_id(message: dict[str, Any]) -> Awaitable[None]:
        if message["type"] == "http.response.start":
            message["headers"] = [*message["headers"], header]
            if access_log.isEnabledFor(logging.DEBUG):
                _log(scope["method"], scope["path"], message["status"], time.monotonic() - started)
        return send(message)

    return send_with_id


def _log(method: str, path: str, status: int, seconds: float) -> None:
    """The query string is never logged, since it may hold what someone searched for."""
    access_log.debug("%s %r %d %.1f ms", method, path[:300], status, seconds * 1000)
