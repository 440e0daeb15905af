"""A captured request and its response, as values that strict JSON can carry.

A file becomes base64, and NaN becomes null.
"""

import json
from contextlib import suppress
from typing import Any

import msgspec

from registry.contract import examples
from registry.models import LoggedRequest


def request_of(entry: LoggedRequest) -> Any:
    if not (body := entry.body):
        return None
    return _plain({"inputs": _tensors(body)} if body.tensors else body.fields or body.chat)


def response_of(entry: LoggedRequest) -> Any:
    """A stream, or anything else that is not JSON, is one text."""
    if not (stored := entry.stored_response):
        return None
    if (body := entry.body) and body.route == examples.INFER:
        head = {"model_name": entry.name, "model_version": str(entry.version)}
        return _plain(head | {"outputs": _tensors(examples.decode_body(stored))})
    text = bytes(stored).decode(errors="replace")
    try:
        return json.loads(text, parse_constant=str)
    except (ValueError, RecursionError):
        return text


def _tensors(body: examples.Body) -> list[dict[str, Any]]:
    return [
        {"name": each.name, "datatype": each.datatype, "shape": each.shape, "data": _data(each)}
        for each in body.tensors
    ]


def _data(tensor: examples.Tensor) -> Any:
    if not isinstance(tensor.values, list):
        return tensor.values.read().ravel().tolist()
    with suppress(UnicodeDecodeError):
        return [each.decode() for each in tensor.values]
    return tensor.values


def _plain(value: object) -> Any:
    return msgspec.json.decode(msgspec.json.encode(value))
