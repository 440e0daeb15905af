"""What tensor requests over HTTP share: bodies, compression, and clients that hang up."""

import asyncio
import json
import math
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any

import msgspec

from inference.dataplane.plane import DataPlane
from inference.dataplane.tensors import Exchange, infer
from inference.engine.execution.slot import Outputs
from inference.engine.interfaces import Loaded
from inference.protocols import compression, http, json_limits
from registry.contract.specs import Signature

_INLINE_JSON_BYTES = 1 << 17  # Decoding this much takes about a millisecond.


class HttpExchange(Exchange[http.Response]):
    __slots__ = ("_hang_ups", "_request", "body", "headers")

    body: bytes

    def __init__(self, request: http.Request, hang_ups: http.HangUpWatch) -> None:
        self._request, self._hang_ups, self.headers = request, hang_ups, request.headers

    @classmethod
    def handler(cls, plane: DataPlane) -> Callable[..., Awaitable[http.Response]]:
        """The handler of a `Route` whose arguments are a model's name and version selector."""
        hang_ups = http.HangUpWatch()
        return lambda request, name, selector: infer(plane, cls(request, hang_ups), name, selector)

    def compressed(self, response: http.Response) -> http.Response:
        """Compresses the response in place, if the client accepts that."""
        accept = self.headers.get(b"accept-encoding")
        if accept and (encoding := compression.choose_encoding(accept)):
            response.body = compression.compress(response.body, encoding)
            response.headers = [*response.headers, (b"content-encoding", encoding)]
        return response

    async def receive(self, limit: int) -> None:
        self.body = await self._request.body(limit)
        if encoding := self.headers.get(b"content-encoding"):
            self.body = await compression.decompress(self.body, encoding, limit)

    def slow_to_decode(self, signature: Signature) -> bool:
        return len(self.body) > _INLINE_JSON_BYTES and not self._mostly_numeric_bytes()

    def _mostly_numeric_bytes(self) -> bool:
        """Binary numeric tensors are not copied, so they decode quickly at any size."""
        return False

    async def wait(self, loading: Coroutine[Any, Any, Loaded]) -> Loaded:
        return await http.unless_hung_up(loading, self._request)

    def watch(self, future: asyncio.Future[Outputs]) -> None:
        self._hang_ups.add(future, self._request)

    def unwatch(self, future: asyncio.Future[Outputs]) -> None:
        self._hang_ups.discard(future)


def parse_leniently(text: bytes) -> Any:
    """Python's slower parser also takes NaN, Infinity, a byte-order mark and UTF-16."""
    decoded = text.decode(json.detect_encoding(text))
    json_limits.check(decoded.encode())  # In UTF-16, one byte of a character may look like a quote.
    parsed = json.loads(decoded, parse_float=_finite)
    msgspec.json.encode(parsed)  # `json` accepts lone surrogates; this line refuses them.
    return parsed


def _finite(text: str) -> float:
    if math.isinf(number := float(text)):
        raise ValueError(f"the number {text[:40]} is too large")
    return number
