"""The settings mean, scale, color_format and precision, as OpenVINO Model Server writes them."""

import math
from collections.abc import Collection
from typing import NamedTuple

# Maps each format to OpenVINO's name for it.
COLOR_FORMATS = {
    "RGB": "RGB",
    "BGR": "BGR",
    "GRAY": "GRAY",
    "NV12": "NV12_SINGLE_PLANE",
    "NV12_2": "NV12_TWO_PLANES",
    "I420": "I420_SINGLE_PLANE",
    "I420_3": "I420_THREE_PLANES",
}
PRECISIONS = {
    "BF16": "bf16",
    **{f"FP{bits}": f"f{bits}" for bits in (16, 32, 64)},
    **{f"INT{bits}": f"i{bits}" for bits in (8, 16, 32, 64)},
    **{f"UINT{bits}": f"u{bits}" for bits in (8, 16, 32, 64)},
}
_SMALLEST_FP32, _LARGEST_FP32 = 1.2e-38, 3.4e38


class Conversion(NamedTuple):
    client: str
    model: str


def parse_mean(text: str) -> tuple[float, ...]:
    """Returns one number for all channels, a number for each channel, or () for an empty text."""
    if not (inner := text.strip()):
        return ()
    if inner[0] + inner[-1] in ("[]", "()"):
        inner = inner[1:-1]
    elif "," in inner:  # Without brackets, the comma may be a decimal comma, so refuse it.
        inner = ""
    try:
        numbers = tuple(map(float, inner.split(",")))
    except ValueError:
        numbers = (math.nan,)
    if not all(abs(number) < _LARGEST_FP32 for number in numbers):
        raise ValueError(
            f"'{text}' is not a number or a list of numbers. Write 127.5, or one for each channel, "
            "as in [123.675,116.28,103.53]."
        )
    return numbers


def parse_scale(text: str) -> tuple[float, ...]:
    numbers = parse_mean(text)
    if any(abs(number) < _SMALLEST_FP32 for number in numbers):
        raise ValueError("The input is divided by the scale, so it cannot be 0, or next to it.")
    return numbers


def parse_color_format(text: str) -> Conversion | None:
    return _conversion(text, COLOR_FORMATS, "BGR:RGB")


def parse_precision(text: str) -> Conversion | None:
    return _conversion(text, PRECISIONS, "uint8:fp32")


def _conversion(text: str, known: Collection[str], example: str) -> Conversion | None:
    if not text.strip():
        return None
    sides = [side.strip() for side in text.upper().split(":")]
    if len(sides) != 2 or not all(side in known for side in sides):
        raise ValueError(
            f"'{text}' is not understood. Write what clients send and what the model takes, as in "
            f"{example}. Each is one of {', '.join(known)}."
        )
    return Conversion(*sides)
