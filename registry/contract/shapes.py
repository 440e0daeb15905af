"""Shapes, batch sizes and layouts, written as OpenVINO Model Server writes them."""

import re
from collections.abc import Callable
from typing import NamedTuple, TypeVar

T = TypeVar("T")

MAX_RANK = 32
_DIMENSION = re.compile(r"(\d{1,9})(?:\s*:\s*(\d{1,9}))?", re.ASCII)
_LAYOUT = re.compile(r"[NCHWD?]*(?:\.\.\.[NCHWD?]*)?")


class Dimension(NamedTuple):
    """The sizes that one axis takes; `high` is -1 where there is no upper bound."""

    low: int
    high: int

    @property
    def fixed(self) -> bool:
        return self.low == self.high

    def allows(self, size: int) -> bool:
        return size >= self.low and (self.high < 0 or size <= self.high)

    def nearest(self, size: int) -> int:
        return max(self.low, size if self.high < 0 else min(size, self.high))

    def describe(self) -> int | str:
        if self.fixed:
            return self.low
        return -1 if self.high < 0 else f"{self.low}:{self.high}"


ANY = Dimension(0, -1)
Shape = tuple[Dimension, ...]


class Layout(NamedTuple):
    client: str
    model: str


def format_shape(shape: Shape | None) -> str:
    if shape is None:
        return "[...]"
    return f"[{', '.join(str(dimension.describe()) for dimension in shape)}]"


def parse_dimension(text: str) -> Dimension:
    text = text.strip()
    if text.lower() in ("-1", "?", "auto"):
        return ANY
    match = _DIMENSION.fullmatch(text)
    if not match:
        raise ValueError(f"'{text}' is not a size. Write 8, -1 for any size, or a range like 1:8.")
    low, high = int(match[1]), int(match[2] or match[1])
    if low > high:
        raise ValueError(f"The range '{text}' runs backwards; write {high}:{low}.")
    if high == 0:
        raise ValueError("A size of 0 holds nothing. Write -1 for any size.")
    return Dimension(low, high)


def parse_shape(text: str) -> Shape | None:
    """None stands for `auto`: the input's own rank, with any size on every axis."""
    text = text.strip()
    if text.lower() == "auto":
        return None
    if text[:1] + text[-1:] not in ("()", "[]"):
        raise ValueError(f"'{text}' is not a shape. Write (1,3,224,224), (-1,3,200:500) or auto.")
    inner = text[1:-1].strip().removesuffix(",")
    parts = inner.split(",") if inner else []
    if len(parts) > MAX_RANK:
        raise ValueError(f"A shape has at most {MAX_RANK} dimensions.")
    return tuple(map(parse_dimension, parts))


def parse_layout(text: str) -> Layout:
    sides = [side.strip() for side in text.upper().split(":")]
    if len(sides) > 2 or not all(side and _LAYOUT.fullmatch(side) for side in sides):
        raise ValueError(
            f"'{text}' is not a layout. Write NCHW, or NHWC:NCHW for a client that sends NHWC "
            "to an NCHW model. The symbols are N, C, H, W, D, ? and '...'."
        )
    for side in sides:
        if len(side.replace("...", "")) > MAX_RANK:
            raise ValueError(f"A layout has at most {MAX_RANK} axes.")
        if repeated := [axis for axis in "NCHWD" if side.count(axis) > 1]:
            raise ValueError(f"The layout '{side}' names axis {repeated[0]} twice.")
    return Layout(client=sides[0], model=sides[-1])


def per_tensor(value: object, parse: Callable[[str], T]) -> dict[str | None, T]:
    """Parses a setting that has a text for each tensor name, or a single text, keyed as None."""
    if value in (None, ""):
        return {}
    if isinstance(value, str):
        return {None: parse(value)}
    if isinstance(value, dict) and all(isinstance(text, str) for text in value.values()):
        return {name: parse(text) for name, text in value.items()}
    raise ValueError('Give one text, or an object with a text for each tensor: {"name": "…"}.')
