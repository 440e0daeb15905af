"""Makes an input's tensor of encoded images, as OpenVINO Model Server does: BGR, 0 to 255."""

import asyncio
import math

import numpy as np

from inference.engine import quotas
from inference.engine.datatypes import DTYPES, Tensor
from inference.engine.errors import BadRequest, InvalidInput, TooLarge
from inference.engine.media import pictures
from inference.engine.media.image_axes import CHANNEL_COUNTS, image_axes
from inference.engine.media.pictures import Picture
from inference.engine.media.resizing import resize_into
from registry.contract.shapes import Dimension
from registry.contract.specs import TensorSpec

MAX_IMAGES = 10_000
MAX_TENSOR_BYTES = 1 << 30  # A tiny file may be stretched to any size that the model takes.
_AT_ONCE = 4  # So that a large request does not keep the shared threads to itself.


async def decode_images(spec: TensorSpec, files: Tensor) -> Tensor:
    axes = image_axes(spec.shape, spec.layout)
    sizes = dict(zip(axes, spec.shape or (), strict=True))
    # In their own order: a pipeline that splits the request puts its axis before the model's N.
    batch_axes = "".join(axis for axis in axes if axis not in "HWC")
    batch = _batch(spec, files, [sizes[axis] for axis in batch_axes])
    loop = asyncio.get_running_loop()
    try:
        admitted = await loop.run_in_executor(pictures.THREADS, pictures.admit_files, files.flat)
        image = _image_shape(spec, admitted, sizes)
        lengths = dict(zip(batch_axes + "HWC", batch + image, strict=True))
        tensor = _empty(spec, [lengths[axis] for axis in axes])
        view = tensor.transpose([axes.index(axis) for axis in lengths])
        for start in range(0, len(admitted), _AT_ONCE):
            await asyncio.gather(
                *(
                    loop.run_in_executor(picture.threads, _fill, view, picture)
                    for picture in admitted[start : start + _AT_ONCE]
                )
            )
    except InvalidInput:
        raise
    except BadRequest as error:
        raise InvalidInput(f"Input '{spec.name}' takes numbers or images. {error}") from None
    return tensor


def _batch(spec: TensorSpec, files: Tensor, allowed: list[Dimension]) -> tuple[int, ...]:
    count = files.size
    if count > MAX_IMAGES:
        raise TooLarge(f"Input '{spec.name}' has {count:,} images; send {MAX_IMAGES:,} at most.")
    batch = (*files.shape, 1, 1)[: len(allowed)]
    if not count or math.prod(batch) != count or not all(map(Dimension.allows, allowed, batch)):
        raise InvalidInput(
            f"Input '{spec.name}' has images in the shape {list(files.shape)}, but it is "
            f"{spec.shape_text}. Send one image for each item of the batch."
        )
    return batch


def _image_shape(
    spec: TensorSpec, admitted: list[Picture], sizes: dict[str, Dimension]
) -> tuple[int, int, int]:
    """The first image decides whatever the model leaves open."""
    first = admitted[0]
    for axis, edge in zip("WH", (0, 1), strict=True):
        unbounded = sizes[axis].high < 0
        if unbounded and (odd := [p for p in admitted if p.size[edge] != first.size[edge]]):
            raise InvalidInput(
                f"Input '{spec.name}' takes images of any size, so those of one request must have "
                f"the same. Image 0 is {first.size[0]} by {first.size[1]} pixels, and image "
                f"{odd[0].place} is {odd[0].size[0]} by {odd[0].size[1]}."
            )
    most = max(picture.channels for picture in admitted)
    channels = next(filter(sizes["C"].allows, (most, *CHANNEL_COUNTS)), 0)
    if not channels:
        raise InvalidInput(
            f"Input '{spec.name}' is {spec.shape_text}, read as "
            f"{image_axes(spec.shape, spec.layout)}, but an image has 1, 3 or 4 channels. If the "
            "order of the axes is wrong, set the model's layout."
        )
    return sizes["H"].nearest(first.size[1]), sizes["W"].nearest(first.size[0]), channels


def _empty(spec: TensorSpec, shape: list[int]) -> Tensor:
    dtype = DTYPES[spec.datatype]
    if math.prod(shape) * dtype.itemsize > MAX_TENSOR_BYTES:
        raise TooLarge(
            f"The images of input '{spec.name}' would make a tensor of {shape}, which is more "
            f"than {MAX_TENSOR_BYTES:,} bytes. Send fewer, or smaller ones."
        )
    quotas.count(math.prod(shape) * dtype.itemsize)
    return np.empty(shape, dtype)


def _fill(batch: Tensor, picture: Picture) -> None:
    target = batch[np.unravel_index(picture.place, batch.shape[:-3])]
    pixels = pictures.as_stored(picture, channels=target.shape[2])
    if target.shape[2] == 3:
        # Reversing the target's channels is cheaper, since the source is usually larger.
        target = target[..., ::-1]
    elif target.shape[2] == 4:
        pixels = pixels[..., [2, 1, 0, 3]]
    resize_into(target, pixels)
