"""Sizes of generated images, written as in 512x768."""

import re


def parse_resolutions(text: str) -> list[tuple[int, int]]:
    """Each width and height in a list with spaces between."""
    found = [
        re.fullmatch(r"([1-9]\d{0,4})x([1-9]\d{0,4})", word, re.I | re.A) for word in text.split()
    ]
    if not all(found):
        raise ValueError("Write a size as its width, an x and its height, as in 512x768.")
    return [(int(match[1]), int(match[2])) for match in found if match]


def parse_resolution(text: str) -> tuple[int, int]:
    if len(sizes := parse_resolutions(text)) != 1:
        raise ValueError("Give one size, as in 512x768.")
    return sizes[0]
