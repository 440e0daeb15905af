"""Images as clients send them, and the pixels that they become."""

import base64
import struct
import textwrap

import numpy as np
import pytest
from PIL import Image, ImageOps

from inference.engine.errors import BadRequest, TooLarge
from inference.engine.media import fitting, pictures
from registry.contract.classifier_metadata import ImageRecipe
from tests.classifiers import encoded, noise, plain

AS_IT_IS = ImageRecipe(size=(4, 6), layout="NHWC")


def pixels(text, recipe=AS_IT_IS):
    return pictures.prepare(*pictures.admit([text]), recipe, np.dtype(np.float32))[0]


def claiming(width, height):
    """A BMP with no pixels after its header, so that decoding it would fail."""
    header = base64.b64decode(encoded(noise(1, 1), "BMP"))[:54]
    return base64.b64encode(header[:18] + struct.pack("<ii", width, height) + header[26:]).decode()


@pytest.mark.parametrize(
    ("mode", "colour", "format", "wanted"),
    [
        *(("RGB", (200, 100, 0), f, (200, 100, 0)) for f in ("JPEG", "PNG", "WEBP", "GIF", "BMP")),
        ("1", 1, "PNG", 255),
        ("L", 90, "JPEG", 90),
        ("LA", (90, 10), "PNG", 90),
        ("P", (200, 100, 0), "PNG", (200, 100, 0)),
        ("RGBA", (200, 100, 0, 10), "PNG", (200, 100, 0)),
        ("CMYK", (55, 155, 255, 0), "JPEG", (200, 100, 0)),
        ("I;16", 90 * 257, "PNG", 90),
    ],
)
def test_every_format_and_mode_becomes_rgb(mode, colour, format, wanted):
    found = pixels(encoded(Image.new(mode, (6, 4), colour), format))
    np.testing.assert_allclose(found, np.full((4, 6, 3), wanted), atol=3)


@pytest.mark.parametrize("orientation", range(10))
def test_a_photo_is_turned_upright(orientation):
    image = noise(4, 6) if 5 <= orientation <= 8 else noise(6, 4)
    image.getexif()[0x112] = orientation
    sent = encoded(image, exif=image.getexif())
    np.testing.assert_array_equal(pixels(sent), ImageOps.exif_transpose(image))


def test_base64_is_taken_as_common_tools_write_it():
    text = encoded(noise(6, 4))
    wrapped, for_urls = textwrap.fill(text, 76), text.translate(str.maketrans("+/", "-_", "="))
    for form in (f"data:image/png;base64,{text}", f"{wrapped}\n", for_urls):
        np.testing.assert_array_equal(pixels(form), noise(6, 4))


@pytest.mark.parametrize("size", [(9, 2000), (2000, 9)])
def test_a_thin_image_gives_the_centre_of_its_full_resizing(size, monkeypatch):
    recipe = ImageRecipe(size=(14, 14), shortest_edge=16)
    wanted = pixels(text := encoded(noise(*size)), recipe)
    monkeypatch.setattr(fitting, "MAX_RESIZED_PIXELS", 0)
    np.testing.assert_allclose(pixels(text, recipe), wanted, atol=2)


@pytest.mark.parametrize(("round_crop", "first"), [(False, 1), (True, 2)])
def test_an_odd_margin_is_rounded_as_transformers_or_as_timm_does(round_crop, first):
    columns = Image.fromarray(np.arange(7, dtype=np.uint8)[None].repeat(4, 0))
    recipe = ImageRecipe(size=(4, 4), shortest_edge=4, round_crop=round_crop)
    assert fitting.fitted(columns, recipe).getpixel((0, 0)) == first


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("https://example.invalid/cat.png", "never fetched"),
        ("cat.png", "not base64"),
        ("é", "not base64"),
        ("", "not a JPEG"),
        (encoded(noise(6, 4), "TIFF"), "not a JPEG"),
        (encoded(noise(60, 40))[:400], "cut off or damaged"),
    ],
    ids=["URL", "file name", "not ASCII", "empty", "TIFF", "cut off"],
)
def test_what_is_no_image_is_refused_by_its_place(text, words):
    with pytest.raises(BadRequest, match=f"Image 1 .*{words}"):
        pictures.prepare(pictures.admit([plain("red"), text])[1], AS_IT_IS, np.dtype(np.float32))


@pytest.mark.parametrize(
    "sizes", [[(8001, 8000)], [(20_001, 1)], [(19_000, 19_000)], [(8000, 8000)] * 9], ids=str
)
def test_too_many_pixels_are_refused_before_decoding(sizes):
    with pytest.raises(TooLarge, match="pixels"):
        pictures.admit([claiming(*size) for size in sizes])
