"""Finds the files in which an ONNX model keeps its weights, without parsing the model."""

import re
from functools import lru_cache
from pathlib import Path, PurePosixPath

from registry.errors import Rejected
from registry.importers.folder import relative_path

# A tensor's external_data entry in protobuf: the key, then the length of the value.
_LOCATION = re.compile(rb"\x0a\x08location\x12([\x80-\xff]?[\x00-\x7f])")
_OVERLAP = 4096


@lru_cache(maxsize=1024)
def external_files(model: Path, change: object) -> frozenset[PurePosixPath]:
    """Paths relative to the model's folder. The model is read again only if `change` differs."""
    names, tail = set(), b""
    with model.open("rb") as file:
        while piece := file.read(1 << 20):
            piece = tail + piece
            for match in _LOCATION.finditer(piece):
                length = sum((byte & 127) << 7 * index for index, byte in enumerate(match[1]))
                if len(name := piece[match.end() : match.end() + length]) == length:
                    names.add(name.decode(errors="replace"))
            tail = piece[-_OVERLAP:]
    return frozenset(path for name in names if (path := _inside(name)))


def _inside(name: str) -> PurePosixPath | None:
    try:
        return relative_path(name)
    except Rejected:  # OpenVINO refuses it too, and the check will say so.
        return None
