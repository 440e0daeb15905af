"""OpenCV's bilinear resize, which OpenVINO Model Server applies to encoded images.

Pillow's averages over a wider area when it shrinks, and so gives a model other pixels.
"""

import numpy as np

from inference.engine.datatypes import Tensor

_ONE = 2048  # OpenCV weighs bytes in fixed point, with 11 bits after it.
_VALUES_AT_ONCE = 1 << 18


def resize_into(target: Tensor, image: Tensor) -> None:
    """Both are height by width by channels. Values are cast, and saturate, before they mix."""
    height, width, channels = target.shape
    if image.shape == target.shape:
        target[...] = _saturated(image, target.dtype)
        return
    top, bottom, down = _neighbours(image.shape[0], height)
    left, right, across = _neighbours(image.shape[1], width)
    across = np.where(left == right, np.float32(0), across)[:, np.newaxis]
    mix = _mix_bytes if target.dtype == np.uint8 else _mix_floats
    # A band at a time, so that the sums take little memory beside the result.
    step = max(1, _VALUES_AT_ONCE // (max(width, image.shape[1]) * channels))
    for band in (slice(start, start + step) for start in range(0, height, step)):
        corners = [
            _saturated(rows.take(columns, axis=1), target.dtype)
            for rows in (image[top[band]], image[bottom[band]])
            for columns in (left, right)
        ]
        mixed = mix(corners, across, down[band, np.newaxis, np.newaxis])
        target[band] = np.rint(mixed) if mix is _mix_floats and target.dtype.kind in "iu" else mixed


def letterbox_place(size: tuple[int, int], canvas: tuple[int, int]) -> tuple[float, int, int]:
    """The scale at which a width and height fit the canvas's height and width, and the margins
    to the left and on top."""
    (width, height), (rows, columns) = size, canvas
    scale = min(columns / width, rows / height)
    return scale, (columns - round(width * scale)) // 2, (rows - round(height * scale)) // 2


def _neighbours(old: int, new: int) -> tuple[Tensor, Tensor, Tensor]:
    """For each new pixel, the two old ones around its centre, and the share of the second."""
    centres = ((np.arange(new) + 0.5) * (1 / (new / old)) - 0.5).astype(np.float32)
    before = np.floor(centres)
    first = before.astype(np.intp)
    return first.clip(0, old - 1), (first + 1).clip(0, old - 1), centres - before


def _mix_floats(corners: list[Tensor], across: Tensor, down: Tensor) -> Tensor:
    a, b, c, d = (corner.astype(np.float32) for corner in corners)
    upper, lower = a * (1 - across) + b * across, c * (1 - across) + d * across
    mixed: Tensor = upper * (1 - down) + lower * down
    return mixed


def _mix_bytes(corners: list[Tensor], across: Tensor, down: Tensor) -> Tensor:
    """The shifts drop the bits that OpenCV drops, so every byte comes out the same."""
    a, b, c, d = corners
    west, east, north, south = (
        np.rint(share * _ONE).astype(np.int32) for share in (1 - across, across, 1 - down, down)
    )
    upper, lower = (a * west + b * east) >> 4, (c * west + d * east) >> 4
    mixed: Tensor = ((upper * north >> 16) + (lower * south >> 16) + 2) >> 2
    return mixed


def _saturated(pixels: Tensor, dtype: np.dtype) -> Tensor:
    if dtype.kind in "iu" and (most := np.iinfo(dtype).max) < np.iinfo(pixels.dtype).max:
        return pixels.clip(None, most)
    return pixels
