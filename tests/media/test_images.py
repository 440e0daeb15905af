import base64
import io

import numpy as np
import openai
import pytest
from PIL import Image

from inference.engine.runtime import genai


def opened(text):
    return Image.open(io.BytesIO(base64.b64decode(text)))


def test_the_images_are_those_of_the_bare_pipeline(client, folders):
    extra = {
        "rng_seed": 7,
        "num_inference_steps": 3,
        "guidance_scale": 4,
        "negative_prompt": "corks",
    }
    reply = client.images.generate(
        model="stable_diffusion", prompt="Vines", n=2, size="32x16", extra_body=extra
    )
    bare = genai().Text2ImagePipeline(folders["stable_diffusion"], "CPU")
    first, second = (np.asarray(opened(each.b64_json)) for each in reply.data)
    for seed, ours in ((7, first), (8, second)):
        theirs = bare.generate("Vines", width=32, height=16, **extra | {"rng_seed": seed})
        np.testing.assert_array_equal(ours, theirs.data[0])
    assert (first != second).any()


def test_a_url_holds_the_image_itself(client):
    reply = client.images.generate(
        model="stable_diffusion", prompt="Vines", response_format="url", output_format="webp"
    )
    head, _, content = reply.data[0].url.partition(",")
    assert head == "data:image/webp;base64"
    assert (opened(content).format, opened(content).size) == ("WEBP", (16, 16))


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"size": "big"}, "as in 512x768"),
        ({"size": "4096x16"}, "max_resolution is 2048x2048"),
        ({"size": "15x16"}, "must be divisible by 2"),
        ({"n": 11}, "max_num_images_per_prompt is 10"),
        ({"extra_body": {"num_inference_steps": 101}}, "max_num_inference_steps is 100"),
    ],
)
def test_a_bad_request_is_explained(client, fields, words):
    with pytest.raises(openai.BadRequestError, match=words):
        client.images.generate(model="stable_diffusion", prompt="Vines", **fields)
