"""Formats the details of a history entry as rows of text."""

import json
from datetime import UTC, datetime
from typing import Any, NamedTuple

from django.utils import formats
from django.utils.text import Truncator

from registry.contract import releases

_CONTEXT = 10  # The characters that are shown ahead of the first difference of two long texts.


class Row(NamedTuple):
    name: str
    before: str | None  # None where the entry gives just one value.
    after: str


def rows(details: dict[str, Any], width: int = 200_000) -> list[Row]:
    """Values longer than `width` are cut to the part that has changed."""
    return [row for name, value in details.items() for row in _rows(name, value, width)]


def _rows(name: str, value: Any, width: int) -> list[Row]:
    def cut(text: str) -> str:
        return Truncator(text).chars(width)

    if not (isinstance(value, dict) and value.keys() == {"before", "after"}):
        return [Row(name, None, cut(_text(name, value)))]
    old, new = value["before"], value["after"]
    before, after = _text(name, old), _text(name, new)
    if max(len(before), len(after)) <= width:
        return [Row(name, before, after)]
    if _are_names(old) and _are_names(new):
        removed, added = sorted({*old} - {*new}), sorted({*new} - {*old})
        sides = {f"{name} removed": removed, f"{name} added": added}
        return [Row(label, None, cut(", ".join(names))) for label, names in sides.items() if names]
    pairs = enumerate(zip(before, after, strict=False))
    common = next((index for index, (a, b) in pairs if a != b), min(len(before), len(after)))
    start = common - _CONTEXT
    if start > 0:
        before, after = f"…{before[start:]}", f"…{after[start:]}"
    return [Row(name, cut(before), cut(after))]


def _text(name: str, value: Any) -> str:
    if value in (None, "", [], {}):
        return "none"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, dict) and (name == "live" or name.startswith("alias ")):
        return releases.describe(releases.read(value))
    if isinstance(value, str) and name.endswith("_at") and " " not in name:  # Not a tag.
        return str(formats.localize(datetime.fromisoformat(value).astimezone(UTC)))
    if _are_names(value):
        return ", ".join(value)
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _are_names(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(each, str) for each in value)
