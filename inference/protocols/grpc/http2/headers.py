"""A call's headers and trailers, in HPACK."""

import logging
import re
from collections.abc import Iterable, Mapping
from urllib.parse import quote

import hpack

from inference.engine.errors import BadRequest
from inference.protocols.grpc.calls import Failure
from inference.protocols.grpc.http2 import frames

MAX_BYTES = 64 << 10  # More ends the connection, so this is above what proxies let through.

_TIMEOUT = re.compile(rb"([0-9]{1,19})([HMSmun])")
_SECONDS = {b"H": 3600, b"M": 60, b"S": 1, b"m": 1e-3, b"u": 1e-6, b"n": 1e-9}

# At the level DEBUG it logs every header, and so every API key.
logging.getLogger("hpack").setLevel(logging.INFO)


class Decoder:
    """For one connection. Its client mostly repeats one block, which is then decoded once."""

    def __init__(self) -> None:
        self._decoder = hpack.Decoder(MAX_BYTES)
        self._repeatable: bytes | None = None
        self._headers: dict[bytes, bytes] = {}

    def is_repeated(self, block: bytes) -> bool:
        return block == self._repeatable

    def decode(self, block: bytes) -> Mapping[bytes, bytes]:
        if not self.is_repeated(block):
            table = self._decoder.header_table
            before = table.maxsize, list(table.dynamic_entries)
            try:
                self._headers = dict(self._decoder.decode(block, raw=True))
            except hpack.OversizedHeaderListError:
                raise too_large() from None
            except hpack.HPACKError:
                raise frames.Violation(frames.COMPRESSION_ERROR, "Invalid HPACK.") from None
            # A block that changed the table may mean something else the next time.
            unchanged = before == (table.maxsize, list(table.dynamic_entries))
            self._repeatable = block if unchanged else None
        return self._headers


def too_large() -> frames.Violation:
    reason = f"The headers are larger than the limit of {MAX_BYTES:,} bytes."
    return frames.Violation(frames.ENHANCE_YOUR_CALM, reason)


def timeout_seconds(value: bytes) -> float:
    if not (match := _TIMEOUT.fullmatch(value)):
        raise BadRequest("The header grpc-timeout is not a number with a unit, such as 500m.")
    return int(match[1]) * _SECONDS[match[2]]


def encode(fields: Iterable[tuple[str, str]]) -> bytes:
    """The block uses no dynamic table, so it is valid on any connection at any time."""
    encoder = hpack.Encoder()
    encoder.header_table_size = 0
    return encoder.encode([hpack.NeverIndexedHeaderTuple(*each) for each in fields], huffman=False)


def encode_failure(failure: Failure, *, is_whole_response: bool) -> bytes:
    status = [
        ("grpc-status", str(failure.code.value[0])),
        ("grpc-message", quote(failure.details, safe=" !\"#$&'()*+,/:;<=>?@[]").strip()),
    ]
    return encode([*(_START if is_whole_response else ()), *status, *failure.trailers])


_START = [
    (":status", "200"),
    ("content-type", "application/grpc"),
    ("grpc-accept-encoding", "identity,deflate,gzip"),
]
RESPONSE = encode(_START)
OK = encode([("grpc-status", "0")])
NOT_GRPC = encode([(":status", "415")])
