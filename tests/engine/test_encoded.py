import asyncio
import base64

import numpy as np
import pytest
from PIL import Image

from inference.engine.datatypes import strings
from inference.engine.errors import DeadlineExceeded, InvalidInput, QueueFull, TooLarge
from inference.engine.execution.servable import Servable
from inference.engine.media.encoded import adapt, needs_adapting
from inference.engine.media.resizing import resize_into
from registry.contract.shapes import parse_shape
from registry.contract.specs import Signature, TensorSpec
from tests import models
from tests.classifiers import encoded, noise

GREY = np.uint8([[0, 37, 255, 90, 13], [200, 5, 77, 140, 251], [64, 180, 9, 222, 101]])


def file(image, format="PNG", **options):
    return base64.b64decode(encoded(image, format, **options))


def plain(size=(6, 4), mode="RGB", colour=(10, 20, 30)):
    return file(Image.new(mode, size, colour))


def adapted(shape, *items, datatype="FP32", layout=""):
    signature = Signature((TensorSpec("x", datatype, parse_shape(shape), layout),), ())
    tensors = {"x": strings(list(items))}
    assert needs_adapting(signature, tensors)
    return asyncio.run(adapt(signature, tensors))["x"]


# What cv2.resize of OpenCV 5.1 gives.
@pytest.mark.parametrize(
    "wanted",
    [
        np.uint8([[43, 211, 82], [111, 26, 159]]),
        np.float32([[43, 210.5, 82.5], [110.75, 26, 159.5]]),
        np.uint8(
            [
                [0, 21, 99, 255, 137, 57, 13],
                [125, 63, 53, 144, 128, 138, 162],
                [149, 104, 65, 51, 137, 181, 195],
                [64, 130, 131, 9, 161, 170, 101],
            ]
        ),
    ],
)
def test_resizing_is_opencvs(wanted):
    resize_into((ours := np.empty_like(wanted))[..., np.newaxis], GREY[..., np.newaxis])
    np.testing.assert_allclose(ours, wanted, atol=1e-4)


def test_halving_a_large_image_averages_each_four_pixels():
    pixels = np.asarray(noise(800, 600))
    resize_into(ours := np.empty((300, 400, 3), np.float32), pixels)
    np.testing.assert_array_equal(ours, pixels.reshape(300, 2, 400, 2, 3).mean(axis=(1, 3)))


@pytest.mark.parametrize(
    ("shape", "layout", "wanted", "channel_axis"),
    [
        ("(2,8,9,3)", "", (2, 8, 9, 3), 3),
        ("(-1,5:9,2:5,3)", "NHWC", (2, 5, 5, 3), 3),
        ("(-1,1:9,1:9,3)", "N...", (2, 4, 6, 3), 3),
        ("(-1,-1,-1,-1)", "", (2, 4, 6, 3), 3),
        ("(-1,3,8,9)", "", (2, 3, 8, 9), 1),
        ("(-1,3,-1,-1)", "", (2, 3, 4, 6), 1),
        ("(-1,3,8,3)", "NCHW", (2, 3, 8, 3), 1),
        ("(-1,-1,-1,-1)", "NC...", (2, 3, 4, 6), 1),
        ("(-1,-1,3,-1)", "WHCN", (6, 4, 3, 2), 2),
        ("(-1,1,8,9,3)", "", (2, 1, 8, 9, 3), 4),
        ("(2,1,3,8,9)", "N?CHW", (2, 1, 3, 8, 9), 2),
        ("(-1,1,8,9,3)", "?NHWC", (2, 1, 8, 9, 3), 4),  # As a pipeline that splits has it.
        ("(-1,-1,3,8,9)", "?NC...", (2, 1, 3, 8, 9), 2),
    ],
)
def test_images_take_the_inputs_size_and_order(shape, layout, wanted, channel_axis):
    tensor = adapted(shape, plain(), plain(), layout=layout)
    assert tensor.shape == wanted
    assert np.allclose(np.moveaxis(tensor, channel_axis, -1), [30, 20, 10])


@pytest.mark.parametrize(
    ("mode", "colour", "channels", "wanted"),
    [
        ("L", 7, 3, [7, 7, 7]),
        ("L", 7, -1, [7]),
        ("RGB", (255, 0, 0), 1, [76]),
        ("RGB", (1, 2, 3), 4, [3, 2, 1, 255]),
        ("RGBA", (1, 2, 3, 4), 3, [3, 2, 1]),
        ("RGBA", (1, 2, 3, 4), -1, [3, 2, 1, 4]),
        ("P", (1, 2, 3), 3, [3, 2, 1]),
        ("I;16", 1024, 1, [1024]),
        ("I;16", 1024, 3, [4, 4, 4]),
    ],
)
def test_channels_become_the_models(mode, colour, channels, wanted):
    tensor = adapted(f"(1,2,2,{channels})", plain(mode=mode, colour=colour))
    assert tensor[0, 0, 0].tolist() == wanted


@pytest.mark.parametrize(("datatype", "wanted"), [("INT8", 127), ("INT32", 200), ("BF16", 200)])
def test_pixels_are_cast_and_saturate(datatype, wanted):
    tensor = adapted("(1,3,3,1)", plain(mode="L", colour=200), datatype=datatype, layout="NHWC")
    assert (tensor == wanted).all()


def test_each_image_keeps_its_place_and_exif_turns_none():
    (sideways := Image.Exif())[0x112] = 6
    files = [file(Image.new("L", (6, 2), 20 * n), "JPEG", exif=sideways) for n in range(9)]
    tensor = adapted("(-1,-1,-1,1)", *files)
    assert tensor.shape == (9, 2, 6, 1)
    assert tensor[:, 0, 0, 0].tolist() == list(range(0, 180, 20))


@pytest.mark.parametrize(
    ("shape", "files", "error", "says"),
    [
        ("(1,8,8,3)", [plain()] * 2, InvalidInput, "one image for each item"),
        ("(-1,8,8,3)", [], InvalidInput, "one image for each item"),
        ("(-1,-1,8,3)", [plain(), plain((6, 5))], InvalidInput, "image 1 is 6 by 5"),
        ("(1,8,8,5)", [plain()], InvalidInput, "set the model's layout"),
        ("(1,8,8,3)", [b""], InvalidInput, "Input 'x'.*Image 0 is not a JPEG"),
        ("(1,8,8,3)", [b"https://example.com/a.png"], InvalidInput, "never fetched"),
        ("(1,8,8,3)", [file(noise(50, 50))[:900]], InvalidInput, "cut off or damaged"),
        ("(1,8,8,3)", [plain((20_001, 1))], TooLarge, "along an edge"),
        ("(-1,8,8,3)", [plain()] * 10_001, TooLarge, "10,000 at most"),
        ("(-1,4000,4000,3)", [plain()] * 6, TooLarge, "would make a tensor"),
        ("(-1,3)", [b"abc"], InvalidInput, "room for 2"),
        ("(-1,-1)", [b"a" * 2**20] + [b""] * 300, TooLarge, "Send the long ones separately"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_be_adapted_says_why(shape, files, error, says):
    with pytest.raises(error, match=says):
        adapted(shape, *files, datatype="UINT8" if shape.count(",") == 1 else "FP32")


def test_texts_are_padded_to_a_width_that_the_model_takes():
    assert adapted("(-1,-1)", b"ab", b"", datatype="UINT8").tolist() == [[97, 98, 0], [0, 0, 0]]
    assert adapted("(1,4)", b"a", datatype="UINT8").tolist() == [[97, 0, 0, 0]]


def test_decoding_counts_towards_the_queue_and_the_deadline(tmp_path):
    settings = {"max_queue_size": 1, "nireq": 1, "dynamic_batching": False}
    servable = Servable(models.spec(models.adder(1, (1, 2, 2, 3)), tmp_path, **settings))
    request = {"x": strings([plain()])}

    async def scenario():
        patient, hasty = servable.submit(request), servable.submit(request, 1e-9)
        assert not servable.idle
        with pytest.raises(QueueFull):
            servable.submit(request)
        with pytest.raises(DeadlineExceeded):
            await hasty
        assert (await patient)[0][0, 0, 0].tolist() == [31, 21, 11]
        assert servable.idle

    asyncio.run(scenario())
