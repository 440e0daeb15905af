"""Takes a finished request out of its record, for the log or for a shadow."""

import re
from typing import Any, NamedTuple

import msgspec

from inference.dataplane.chat.request import ChatRequest
from inference.dataplane.records import MAX_CAPTURED_BYTES, RequestRecord
from inference.dataplane.tensors import InferRequest
from inference.engine.datatypes import NAMES, Tensor
from registry.contract import examples
from registry.contract.examples import Array, Body

_PREFIX = re.compile("^/(v3/v1|v[123])/")


class Copy(NamedTuple):
    """It shares no memory that a later request could change."""

    path: str
    fields: dict[str, Any]
    chat: ChatRequest | None
    reply: bytes | bytearray | None
    inputs: dict[str, Tensor] | None  # These two are set for a tensor request.
    outputs: dict[str, Tensor] | None
    size: int

    @property
    def route(self) -> str:
        if self.inputs is not None:
            return examples.INFER
        route = _PREFIX.sub("", self.path).rstrip("/")
        return examples.TASK if route.startswith("tasks/") else route

    def body(self) -> Body:
        """It may take milliseconds, so call it on a thread."""
        if self.inputs is not None:
            return as_body(self.inputs)
        return Body(self.fields, self.route, msgspec.to_builtins(self.chat))


def take(record: RequestRecord) -> Copy | None:
    """None if the request was not decoded, or is too large."""
    request = record.request
    if isinstance(request, InferRequest):
        sizes = [_bytes(each or {}) for each in (request.tensors, record.outputs)]
        if max(sizes) > MAX_CAPTURED_BYTES:
            return None
        outputs = record.outputs and _copied(record.outputs)
        return Copy("", {}, None, None, _copied(request.tensors), outputs, sum(sizes))
    chat = request if isinstance(request, ChatRequest) else None
    if (record.fields is None and not chat) or record.body_bytes > MAX_CAPTURED_BYTES:
        return None
    reply = record.reply if len(record.reply or b"") <= MAX_CAPTURED_BYTES else None
    size = record.body_bytes + len(reply or b"")
    return Copy(record.path, record.fields or {}, chat, reply, None, None, size)


def as_body(tensors: dict[str, Tensor]) -> Body:
    stored = [
        examples.Tensor(name, NAMES[t.dtype], t.shape, _values(t)) for name, t in tensors.items()
    ]
    return Body({}, examples.INFER, tensors=stored)


def _values(tensor: Tensor) -> Array | list[bytes]:
    if tensor.dtype.hasobject:
        return list(tensor.flat)
    plain = tensor.astype("float32") if NAMES[tensor.dtype] == "BF16" else tensor  # NumPy lacks it.
    return Array(plain.dtype.str, plain.shape, plain.tobytes())


def _copied(tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    return {name: tensor.copy() for name, tensor in tensors.items()}


def _bytes(tensors: dict[str, Tensor]) -> int:
    size = sum(tensor.nbytes for tensor in tensors.values())
    texts = (t for t in tensors.values() if t.dtype.hasobject and size <= MAX_CAPTURED_BYTES)
    return size + sum(len(each) for tensor in texts for each in tensor.flat)
