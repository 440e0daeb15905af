"""gzip and deflate, over whole bodies."""

import zlib
from functools import lru_cache

from inference.engine.errors import BadRequest, TooLarge

# zlib's window bits, which choose the wrapper.
_WRAPPERS = {b"gzip": 31, b"deflate": 15}


class UnsupportedEncoding(BadRequest):
    status = 415
    code = "unsupported_encoding"


def decompress(body: bytes, encoding: bytes, limit: int) -> bytes:
    encoding = encoding.strip().lower()
    if encoding in (b"", b"identity"):
        return body
    name = encoding.decode("latin-1")[:100]
    if encoding not in _WRAPPERS:
        raise UnsupportedEncoding(f"Content-Encoding is '{name}'; use gzip or deflate.")
    decoder = zlib.decompressobj(_WRAPPERS[encoding])
    try:
        plain = decoder.decompress(body, limit + 1)
    except zlib.error as error:
        raise BadRequest(f"The body is not valid {name}: {error}") from None
    if len(plain) > limit:
        raise TooLarge(f"The request body unpacks to more than the limit of {limit:,} bytes.")
    if not decoder.eof:
        raise BadRequest(f"The {name} body is cut off.")
    if decoder.unused_data:
        raise BadRequest(f"The body goes on after its {name} stream ends; send a single stream.")
    return plain


@lru_cache(maxsize=64)
def choose_encoding(accept: bytes) -> bytes | None:
    weights = {}
    for item in accept.lower().replace(b" ", b"").split(b","):
        name, _, weight = item.partition(b";q=")
        try:
            weights[name] = float(weight or 1)
        except ValueError:
            continue
    best = max(_WRAPPERS, key=lambda name: weights.get(name, 0))
    return best if weights.get(best, 0) > weights.get(b"identity", 0) else None


def compress(body: bytes, encoding: bytes) -> bytes:
    # Higher levels gain little on tensors and take several times as long.
    return zlib.compress(body, level=1, wbits=_WRAPPERS[encoding])
