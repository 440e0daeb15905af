"""A captured request and its response, as values that strict JSON can carry."""

import json
from typing import Any

import msgspec

from registry.models import LoggedRequest


def request_of(entry: LoggedRequest) -> Any:
    """A file becomes base64, and NaN becomes null."""
    body = entry.body
    return body and msgspec.json.decode(msgspec.json.encode(body.fields or body.chat))


def response_of(entry: LoggedRequest) -> Any:
    """A stream, or anything else that is not JSON, is one text."""
    try:
        return json.loads(entry.response_text, parse_constant=str)
    except (ValueError, RecursionError):
        return entry.response_text or None
