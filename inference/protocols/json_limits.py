"""Limits JSON before it is parsed, since Python objects take up to thirty times its size."""

import numpy as np

from inference.engine.datatypes import Tensor
from inference.engine.errors import BadRequest, TooLarge
from registry.contract.limits import JSON_DEPTH, JSON_VALUES

_OTHERS = bytes(set(range(256)) - set(b'[]{},"'))
_STEPS = np.zeros(256, np.int8)
_STEPS[list(b"[{")], _STEPS[list(b"]}")] = 1, -1
_PIECE_BYTES = 1 << 18


def check(text: bytes) -> None:
    """Checks depth and number of values. Invalid JSON may pass; the parser refuses it next."""
    if len(text) <= JSON_VALUES.value and text.count(b"[") + text.count(b"{") <= JSON_DEPTH.value:
        return
    depth = values = in_string = 0
    if b"\\" in text:
        text = text.replace(b"\\\\", b"").replace(b'\\"', b"")
    for start in range(0, len(text), _PIECE_BYTES):
        marks = np.frombuffer(text[start : start + _PIECE_BYTES].translate(None, _OTHERS), np.uint8)
        quotes = marks == ord('"')
        outside = marks[(quotes.cumsum() + in_string) % 2 == 0]
        steps = _STEPS[outside]
        if depth + steps.cumsum().max(initial=0) > JSON_DEPTH.value:
            raise BadRequest(f"The request's JSON is nested too deeply: the limit is {JSON_DEPTH}.")
        in_string, depth = in_string + int(quotes.sum()), depth + int(steps.sum())
        values += int((outside == ord(",")).sum() + (steps > 0).sum())
        if values > JSON_VALUES.value:
            raise TooLarge(
                f"The request's JSON has more values than the limit of {JSON_VALUES}. Send "
                "tensors as bytes, or as flat arrays."
            )


def check_output(name: str, tensor: Tensor) -> None:
    if tensor.size > JSON_VALUES.value:
        raise TooLarge(
            f"Output '{name}' has {tensor.size:,} values, and the limit for JSON is {JSON_VALUES}. "
            "Ask for it over KServe, with the parameter binary_data."
        )
