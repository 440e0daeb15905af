"""Amounts of memory and disk, as people write and read them."""

import re

_UNITS = "KMGT"


def parse_size(text: str) -> int:
    """Units are binary however they are spelled, as in Docker: 1G, 1GB, 1Gi and 1GiB agree."""
    match = re.fullmatch(r"(\d{1,18}(?:\.\d+)?) *(?:([KMGT])I?)?B?", text.strip().upper(), re.ASCII)
    size = int(float(match[1]) * 1024 ** (_UNITS.find(match[2] or "B") + 1)) if match else 0
    if not 0 < size < 1 << 62:
        raise ValueError(f"'{text}' is not a size. Write bytes, or a unit, as in 512M or 8G.")
    return size


def format_size(size: int) -> str:
    power = min(max(size.bit_length() - 1, 0) // 10, len(_UNITS))
    return f"{size / 1024**power:.1f} {_UNITS[power - 1]}iB" if power else f"{size} bytes"
