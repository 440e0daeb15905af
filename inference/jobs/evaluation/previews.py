"""An example's input as a short text, or as a small picture."""

import base64
import io
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import msgspec
import numpy as np
from PIL import Image

from inference.engine.errors import ServingError
from inference.engine.media import pictures
from inference.engine.media.base64_files import from_base64
from registry.contract.examples import Array, Arrays, Body, File, Input, Row

_LETTERS, _SIDE = 600, 160
_SHORTEST_IMAGE = 60  # In letters of base64.


def short(text: str) -> str:
    text = text.replace("\0", "").encode(errors="replace").decode()
    return text if len(text) <= _LETTERS else f"{text[:_LETTERS]}…"


def preview(given: Input) -> tuple[str, str]:
    """A text, and a data: URL that may be empty."""
    match given:
        case File():
            picture = _of_file(given.content)
            return "" if picture else f"A file of {len(given.content):,} bytes", picture
        case Row() if len(given.cells) == 1:
            return short(*given.cells.values()), ""
        case Row():
            return short(", ".join(f"{name}: {cell}" for name, cell in given.cells.items())), ""
        case Arrays():
            return _of_arrays(given.arrays)
        case Body() if given.tensors and isinstance(texts := given.tensors[0].values, list):
            picture = _of_file(texts[0]) if texts else ""
            return "" if picture else short(
                b", ".join(texts[:16]).decode(errors="replace")
            ), picture
        case Body() if given.tensors:
            return _of_arrays(
                {t.name: t.values for t in given.tensors if isinstance(t.values, Array)}
            )
    return _of_body(given)


def _of_arrays(arrays: dict[str, Array]) -> tuple[str, str]:
    if picture := _of_array(next(iter(arrays.values()))):
        return "", picture
    return short(str({name: a.read().ravel()[:16].tolist() for name, a in arrays.items()})), ""


def _of_body(body: Body) -> tuple[str, str]:
    texts = []
    for value in _leaves(body.fields or body.chat):
        if isinstance(value, bytes) or len(value) > _SHORTEST_IMAGE:
            with suppress(ValueError):
                if picture := _of_file(value if isinstance(value, bytes) else from_base64(value)):
                    return "", picture
        texts.append(value if isinstance(value, str) else f"A file of {len(value):,} bytes")
    return short(texts[0] if len(texts) == 1 else msgspec.json.encode(body.fields).decode()), ""


def _leaves(value: Any) -> Iterator[str | bytes]:
    if isinstance(value, str | bytes):
        yield value
    elif isinstance(value, dict | list):
        for inner in [*(value.values() if isinstance(value, dict) else value[:16])]:
            yield from _leaves(inner)


def _of_file(content: bytes) -> str:
    try:
        return _url(Image.fromarray(pictures.for_chat(pictures.admit([content])[0])))
    except ServingError:
        return ""


def _of_array(array: Array) -> str:
    """For values that look like an image, which are stretched from black to white."""
    if np.dtype(array.dtype).kind not in "iuf":
        return ""
    values = array.read().squeeze()
    if values.ndim == 3 and values.shape[0] == 3:
        values = values.transpose(1, 2, 0)
    if not ((values.ndim == 2 or values.shape[2:] == (3,)) and min(values.shape[:2]) >= 8):
        return ""
    values = np.nan_to_num(values.astype(np.float64), posinf=0, neginf=0)
    stretched = (values - values.min()) * 255 / (np.ptp(values) or 1)
    return _url(Image.fromarray(stretched.astype(np.uint8)))


def _url(image: Image.Image) -> str:
    image.thumbnail((_SIDE, _SIDE))
    image.save(file := io.BytesIO(), "JPEG", quality=80)
    return f"data:image/jpeg;base64,{base64.b64encode(file.getvalue()).decode()}"
