"""Decodes JSON whose strings are prose, in which a damaged character is no reason to refuse."""

import re
from typing import Any

import msgspec

_LONE_SURROGATE = re.compile(
    rb"""\\u[dD](?:
        [89abAB][0-9a-fA-F]{2} (?!\\u[dD][c-fC-F])                # A first half with no second.
      | (?<!\\u[dD][89abAB]..\\u[dD]) [c-fC-F][0-9a-fA-F]{2}      # A second half with no first.
    )""",
    re.VERBOSE,
)
# Replacing holds the GIL. A text that needs more replacements than this is refused.
MAX_REPLACEMENTS = 10_000


def decode(text: bytes, kind: Any = Any) -> Any:
    """Half an emoji, which JavaScript's `slice` leaves behind, is read as U+FFFD."""
    try:
        return msgspec.json.decode(text, type=kind)
    except msgspec.DecodeError:
        if b"\\ud" not in text and b"\\uD" not in text:
            raise
        # Spelling out escaped backslashes keeps the text `\\ud83d` from looking like an escape.
        spelled = text.replace(b"\\\\", b"\\u005c")
        mended = _LONE_SURROGATE.sub(rb"\\ufffd", spelled, count=MAX_REPLACEMENTS)
    return msgspec.json.decode(mended, type=kind)
