"""gzip and deflate, over whole bodies."""

import asyncio
import io
import zlib
from functools import lru_cache

from inference.engine import quotas
from inference.engine.errors import BadRequest, TooLarge

# zlib's window bits, which choose the wrapper.
_WRAPPERS = {b"gzip": 31, b"deflate": 15}
_PIECE_BYTES = 1 << 22


class UnsupportedEncoding(BadRequest):
    status = 415
    code = "unsupported_encoding"


async def decompress(body: bytes, encoding: bytes, limit: int) -> bytes:
    encoding = encoding.strip().lower()
    if encoding in (b"", b"identity"):
        return body
    name = encoding.decode("latin-1")[:100]
    if encoding not in _WRAPPERS:
        raise UnsupportedEncoding(f"Content-Encoding is '{name}'; use gzip or deflate.")
    decoder, packed, plain = zlib.decompressobj(_WRAPPERS[encoding]), io.BytesIO(body), io.BytesIO()

    def unpack_piece() -> int:
        data = decoder.unconsumed_tail or packed.read(_PIECE_BYTES)
        try:
            size = plain.write(decoder.decompress(data, _PIECE_BYTES))
        except zlib.error as error:
            raise BadRequest(f"The body is not valid {name}: {error}") from None
        if not (data or size or decoder.eof):
            raise BadRequest(f"The {name} body is cut off.")
        return size

    while not decoder.eof:
        size = await asyncio.to_thread(unpack_piece)
        if plain.tell() > limit:
            raise TooLarge(f"The request body unpacks to more than the limit of {limit:,} bytes.")
        if plain.tell() > quotas.UNCOUNTED_BYTES:
            quotas.reserve(size)
    if decoder.unused_data or packed.read(1):
        raise BadRequest(f"The body goes on after its {name} stream ends; send a single stream.")
    return plain.getvalue()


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
