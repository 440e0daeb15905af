"""Rewords msgspec's validation errors for people who send JSON and know no Python types."""

import re

import msgspec

from inference.engine.errors import BadRequest

_TYPES = {
    "array": "a list",
    "bool": "true or false",
    "float": "a number",
    "int": "a whole number",
    "null": "null",
    "object": "an object",
    "str": "a text",
}
_BOUNDS = {">=": "at least", "<=": "at most"}


def bad_field(error: msgspec.ValidationError, place: str) -> BadRequest:
    """`place` is the path of the converted value within the request, such as `tools`."""
    fault, _, inner = str(error)[:500].partition(" - at `$")
    place = (place + inner.rstrip("`")).lstrip(".")
    if missing := re.fullmatch(r"Object missing required field `(.+)`", fault):
        place = f"{place}.{missing[1]}".lstrip(".")
        return BadRequest(f"'{place}' is required.", place)
    return BadRequest(f"'{place}' is not valid: {_reason(fault)}.", place)


def _reason(fault: str) -> str:
    if match := re.fullmatch(r"Expected `(.+)`, got `.+`", fault):
        wanted = (_TYPES.get(name, name) for name in match[1].split(" | ") if name != "null")
        return f"it must be {' or '.join(wanted)}"
    if match := re.fullmatch(r"Expected `(\w+)` (of length )?([<>]=) (\S+)", fault):
        bound = f"{_BOUNDS[match[3]]} {match[4].removesuffix('.0')}"
        return f"its length must be {bound}" if match[2] else f"it must be {bound}"
    if match := re.fullmatch(r"Invalid enum value (.+)", fault):
        return f"{match[1]} is not one of its values"
    if match := re.fullmatch(r"Expected `str` matching regex (.+)", fault):
        return f"it must match the pattern {match[1]}"
    return fault
