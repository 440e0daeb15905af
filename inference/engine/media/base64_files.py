"""Files that are sent as text."""

import base64
import re


def from_base64(text: str) -> bytes:
    """Takes a data: URL too. Raises `ValueError`."""
    text = re.sub(r"(?i)\A\s*data:[^,]{0,200};base64,", "", text, count=1)
    # Tools differ in wrapping lines, in padding, and in two letters of the alphabet.
    letters = text.encode("ascii").translate(None, b" \t\r\n").rstrip(b"=")
    return base64.b64decode(letters + b"=" * (-len(letters) % 4), altchars=b"-_", validate=True)
