"""Reads and writes raw tensors in protobuf's wire format. Its library would copy each twice."""

from collections.abc import Iterable, Sequence

from google.protobuf.message import DecodeError
from tritonclient.grpc import service_pb2

from inference.engine.errors import BadRequest
from inference.protocols.grpc.calls import Message, Received

Buffer = Received | memoryview

_RAW_INPUT, _RAW_OUTPUT, _INFER_RESPONSE = (number << 3 | 2 for number in (7, 6, 2))  # Tags.
_COPY_BYTES = 1 << 15  # Up to this size, copying is quicker than walking the fields in Python.
_MAX_FIELDS = 1000


def parse(kind: Message, data: Buffer) -> Message:
    try:
        return kind.FromString(data)
    except DecodeError:
        raise BadRequest(f"The message is not a valid {kind.DESCRIPTOR.name}.") from None


def split_request(data: Received) -> tuple[Buffer, list[memoryview] | None]:
    """Splits a ModelInferRequest into its other fields and views of its raw inputs. The views are
    None if the message was left whole."""
    if len(data) <= _COPY_BYTES:
        return data, None
    view, end = memoryview(data), 0
    others: list[memoryview] = []
    raw: list[memoryview] = []
    try:
        for _ in range(_MAX_FIELDS):
            start, tag = end, data[end]
            if tag & 0x87 != 2:  # Every known field has a length, and a tag of one byte.
                break
            size, content = _read_varint(data, start + 1)
            end = content + size
            if tag == _RAW_INPUT:
                raw.append(view[content:end])
            else:
                others.append(view[start:end])
            if end == len(data):
                return (b"".join(others), raw) if raw else (data, None)
    except IndexError:
        pass
    return data, None  # protobuf parses an unusual message, and refuses a broken one.


def join_response(head: bytes, raw: Iterable[Buffer], *, streamed: bool) -> bytes:
    """Adds raw outputs to a ModelInferResponse, and wraps it if it is for a stream."""
    parts: list[Buffer] = [head]
    for content in raw:
        parts += _prefix(_RAW_OUTPUT, len(content)), content
    if streamed:  # A ModelStreamInferResponse has the ModelInferResponse as a field.
        parts.insert(0, _prefix(_INFER_RESPONSE, sum(map(len, parts))))
    return b"".join(parts)


def parse_request(head: Buffer, raw: Sequence[Buffer] | None) -> tuple[Message, Sequence[Buffer]]:
    request = parse(service_pb2.ModelInferRequest, head)
    return request, request.raw_input_contents if raw is None else raw


def _read_varint(data: Received, start: int) -> tuple[int, int]:
    value = 0
    for index in range(5):
        value |= (data[start + index] & 0x7F) << 7 * index
        if data[start + index] < 0x80:
            return value, start + index + 1
    raise IndexError


def _prefix(tag: int, size: int) -> bytes:
    prefix = [tag]
    while size > 0x7F:
        prefix.append(size & 0x7F | 0x80)
        size >>= 7
    return bytes([*prefix, size])
