"""From an image as a client sent it to pixels. All of it blocks."""

import base64
import io
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple

import numpy as np
from PIL import ExifTags, Image, UnidentifiedImageError

from inference.engine.datatypes import Tensor
from inference.engine.errors import BadRequest, ServingError, TooLarge
from inference.engine.execution.executors import RestartableExecutor
from inference.engine.media.base64_files import from_base64
from inference.engine.media.fitting import MAX_RESIZED_PIXELS, fitted
from inference.engine.tasks import Images
from inference.process import cores
from registry.contract.classifier_metadata import ImageRecipe
from registry.contract.limits import IMAGE_PIXELS

MAX_EDGE = 20_000  # Resizing takes memory by the edge's length, however thin the image is.
# A request may have as many pixels as this many images of the largest size.
_LARGEST_IN_A_REQUEST = 8

MAX_CHAT_RATIO = 50
_FORMATS = ("JPEG", "PNG", "WEBP", "GIF", "BMP")  # Pillow knows many more, and less well.
_WEBP_WEIGHT = 4  # WebP's decoder needs this many times the memory of the others.
_LARGE_PIXELS = 16_000_000
_MODES = {1: "L", 3: "RGB", 4: "RGBA"}
_UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}

# All models share these, so the threads bound the memory that decoding takes.
THREADS = RestartableExecutor(min(4, cores.usable()), "image")
_THREAD_FOR_LARGE = RestartableExecutor(1, "large-image")


class Picture(NamedTuple):
    """Still compressed, and known to be within the limits."""

    place: int
    data: bytes
    pixels: int
    size: tuple[int, int]  # Width and height.
    channels: int  # As OpenCV counts them.

    @property
    def threads(self) -> RestartableExecutor:
        return _THREAD_FOR_LARGE if self.pixels > _LARGE_PIXELS else THREADS


def admit(images: Images) -> list[Picture]:
    return _admit(
        _from_base64(each, place) if isinstance(each, str) else each
        for place, each in enumerate(images)
    )


def admit_files(files: Iterable[bytes]) -> list[Picture]:
    """A file that is plain text is read as base64, since JSON has no other way to carry a file."""
    return _admit(
        _from_base64(data.decode(), place) if data.isascii() and b"\0" not in data else data
        for place, data in enumerate(files)
    )


def _admit(files: Iterable[bytes]) -> list[Picture]:
    """Reads only the headers, so that a request is refused before any of it is decoded."""
    pictures = []
    for place, data in enumerate(files):
        with _opened(data, place) as image:
            channels = _channels(image)
            width, height = image.size
            pixels = width * height * (_WEBP_WEIGHT if image.format == "WEBP" else 1)
        if pixels > IMAGE_PIXELS.value or max(width, height) > MAX_EDGE:
            raise _too_large(place, f"is {width:,} by {height:,} pixels")
        pictures.append(Picture(place, data, pixels, (width, height), channels))
    most = _LARGEST_IN_A_REQUEST * IMAGE_PIXELS.value
    if (total := sum(picture.pixels for picture in pictures)) > most:
        raise TooLarge(
            f"The images have {total:,} pixels in all, and a request may have "
            f"{most:,}. Send fewer, or scale them down."
        )
    return pictures


def prepare(
    picture: Picture, recipe: ImageRecipe, dtype: np.dtype
) -> tuple[Tensor, tuple[int, int]]:
    """One row of the model's input, and the upright image's width and height."""
    with _opened(picture.data, picture.place) as file:
        upright = _upright_rgb(file)
        image = fitted(upright, recipe)
        pixels = np.atleast_3d(np.asarray(image.convert("L") if len(recipe.scale) == 1 else image))
    values = pixels * np.array(recipe.scale, np.float32) + np.array(recipe.shift, np.float32)
    values = values[..., ::-1] if recipe.bgr else values
    row: Tensor = values.transpose(["HWC".index(axis) for axis in recipe.layout[1:]])
    return row.astype(dtype, order="C"), upright.size


def for_chat(picture: Picture) -> Tensor:
    """Upright RGB. A vision-language model scales it again, often until its short side fits."""
    with _opened(picture.data, picture.place) as file:
        if max(file.size) > MAX_CHAT_RATIO * min(file.size):
            size = "{} by {}".format(*file.size)
            message = (
                f"Image {picture.place} is {size}. Its sides may differ {MAX_CHAT_RATIO}-fold."
            )
            raise BadRequest(message, "messages")
        image = _upright_rgb(file)
        if (excess := (image.width * image.height / MAX_RESIZED_PIXELS) ** 0.5) > 1:
            image = image.resize((int(image.width / excess), int(image.height / excess)))
        return np.asarray(image)


def to_file(rgb: Tensor, file_format: str) -> bytes:
    Image.fromarray(rgb).save(file := io.BytesIO(), file_format, quality=95)
    return file.getvalue()


def as_stored(picture: Picture, channels: int) -> Tensor:
    """Grey, RGB or RGBA. Like OpenCV's unchanged reading, it ignores the EXIF orientation."""
    with _opened(picture.data, picture.place) as image:
        if image.mode.startswith("I"):
            if channels == 1:
                return np.atleast_3d(np.asarray(image))
            image = _eight_bits(image)
        if channels < 4:
            image.load()
            image.info.pop("transparency", None)
        mode = _MODES[channels]
        return np.atleast_3d(np.asarray(image if image.mode == mode else image.convert(mode)))


def blank() -> str:
    return base64.b64encode(to_file(np.full((8, 8, 3), 128, np.uint8), "png")).decode()


def _from_base64(text: str, place: int) -> bytes:
    if re.match(r"\s*\w{1,20}://", text):
        raise BadRequest(
            f"Image {place} is a URL, which is never fetched. Send the file's bytes as base64.",
            "images",
        )
    try:
        return from_base64(text)
    except ValueError:
        raise BadRequest(
            f"Image {place} is not base64. Send the file's bytes as base64, or as a data: URL "
            "that holds base64.",
            "images",
        ) from None


@contextmanager
def _opened(data: bytes, place: int) -> Iterator[Image.Image]:
    try:
        with Image.open(io.BytesIO(data), formats=_FORMATS) as image:
            yield image
    except UnidentifiedImageError:
        raise BadRequest(
            f"Image {place} is not a JPEG, PNG, WebP, GIF or BMP file. Save it as one.", "images"
        ) from None
    except (Image.DecompressionBombError, Image.DecompressionBombWarning):
        raise _too_large(place, "has too many pixels") from None
    except MemoryError:
        raise ServingError(f"There is not enough memory to decode image {place}.") from None
    except Exception as error:  # Each decoder raises what it likes.
        raise BadRequest(f"Image {place} is cut off or damaged: {error}.", "images") from None


def _too_large(place: int, fault: str) -> TooLarge:
    return TooLarge(
        f"Image {place} {fault}. The limits are {IMAGE_PIXELS} pixels, a quarter of that for "
        f"WebP, and {MAX_EDGE:,} along an edge. Scale it down."
    )


def _channels(image: Image.Image) -> int:
    if image.mode in ("1", "L") or image.mode.startswith("I"):
        return 1
    return 4 if image.has_transparency_data else 3


def _eight_bits(grey: Image.Image) -> Image.Image:
    """Pillow would make all but the darkest of 16-bit grey white."""
    return Image.fromarray((np.asarray(grey) >> 8).astype(np.uint8))


def _upright_rgb(image: Image.Image) -> Image.Image:
    """Transparency is dropped, not blended, as in transformers' pipeline."""
    image.load()
    turn = None
    with suppress(Exception):  # Damaged metadata is no reason to refuse good pixels.
        turn = _UPRIGHT.get(image.getexif().get(ExifTags.Base.Orientation, 1))
    image.info.pop("transparency", None)
    if image.mode.startswith("I"):
        image = _eight_bits(image)
    image = image if image.mode == "RGB" else image.convert("RGB")
    return image if turn is None else image.transpose(turn)
