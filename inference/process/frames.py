"""The wire format between a parent and its child: a header, then one message in MessagePack."""

import os
import struct
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any

import msgspec

_HEADER = struct.Struct("!?Q")  # Whether the payload is JSON, and its length.
_pack = msgspec.msgpack.Encoder(enc_hook=os.fspath).encode


def encode(message: object) -> bytes:
    try:
        is_json, payload = False, _pack(message)
    except OverflowError:  # A client's JSON may hold any integer, but MessagePack ends at 64 bits.
        is_json, payload = True, msgspec.json.encode(message, enc_hook=os.fspath)
    return _HEADER.pack(is_json, len(payload)) + payload


class FrameReader:
    """Turns a stream of bytes, cut at any points, back into messages."""

    def __init__(self) -> None:
        self._buffer = bytearray()

    def feed(self, data: bytes, kind: Any) -> Iterator[Any]:
        """Yields each message that `data` completes, decoded as the type `kind`."""
        buffer = self._buffer
        buffer += data
        while len(buffer) >= _HEADER.size:
            is_json, length = _HEADER.unpack_from(buffer)
            if len(buffer) < (end := _HEADER.size + length):
                return
            payload = buffer[_HEADER.size : end]
            del buffer[:end]
            yield _decoder(kind, is_json)(payload)


@cache
def _decoder(kind: Any, is_json: bool) -> Callable[[bytearray], Any]:
    decoder = msgspec.json.Decoder if is_json else msgspec.msgpack.Decoder
    return decoder(kind, dec_hook=lambda path_type, text: path_type(text)).decode
