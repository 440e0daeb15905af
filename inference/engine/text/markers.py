"""Finds where a marker may begin in a text that arrives in parts."""

from collections.abc import Iterable


def safe_length(text: str, markers: Iterable[str]) -> int:
    """How much of `text` is certain not to begin one of the markers."""
    end = len(text)
    for marker in markers:
        start = text.find(marker[0], max(0, len(text) - len(marker) + 1), end)
        while start >= 0 and not marker.startswith(text[start:]):
            start = text.find(marker[0], start + 1, end)
        if start >= 0:
            end = start
    return end
