"""Real classifiers from Hugging Face, against transformers' pipelines and image processors."""

import base64
import io
import json
import shutil

import numpy as np
import pytest
from PIL import Image, ImageDraw

from inference.engine.media import pictures
from inference.engine.media.recipes import read_recipe
from inference.engine.runtime import core
from inference.engine.side_files import SideFiles
from registry.contract.shapes import ANY
from registry.contract.specs import ModelInfo, Signature, TensorSpec
from tests import models
from tests.classifiers import encoded, noise
from tests.server import Server, run

pytestmark = pytest.mark.release

RESNET = "microsoft/resnet-50"
SST2 = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
TEXTS = [
    "A lovely wine.",
    "It tastes of cork, and I want my money back.",
    "It is a wine.",
    "",
    "Très bon ! 好酒 🙂",
    "The first glass was fine, but the second was not. " * 60,
]


@pytest.fixture(scope="module")
def real(tmp_path_factory):
    folder = tmp_path_factory.mktemp("data")
    for repository in (RESNET, SST2):
        pulled = run("pull", repository, "--data_dir", folder, seconds=900)
        assert pulled.returncode == 0, pulled.stderr
    with Server(folder) as server:
        for name in (RESNET, SST2):
            # As the reference computes. Some CPUs would otherwise use BF16.
            model = server.change(name, plugin_config={"INFERENCE_PRECISION_HINT": "f32"})
            assert model["serving"] == [1], model
        yield server
    shutil.rmtree(folder)


def still_life(width, height):
    image = Image.blend(Image.new("RGB", (width, height), "skyblue"), noise(width, height), 0.1)
    draw = ImageDraw.Draw(image)
    draw.rectangle((0, height * 0.7, width, height), "saddlebrown")
    draw.ellipse((width * 0.2, height * 0.35, width * 0.55, height * 0.8), "orange", "black", 2)
    draw.rectangle((width * 0.62, height * 0.4, width * 0.76, height * 0.8), "darkgreen")
    draw.rectangle((width * 0.67, height * 0.15, width * 0.71, height * 0.4), "darkgreen")
    return image


def compare(real, name, wanted, **fields):
    reply = real.http.post("/v1/classify", json={"model": name, "top_k": 1000, **fields}).json()
    for item, theirs in zip(reply["data"], wanted, strict=True):
        ours = item["labels"]
        assert ours[0]["label"] == theirs[0]["label"]
        # ImageNet has two cranes, so equal labels are told apart by their order.
        ours = sorted((entry["label"], entry["probability"]) for entry in ours)
        theirs = sorted((entry["label"], entry["score"]) for entry in theirs)
        assert [label for label, _ in ours] == [label for label, _ in theirs]
        difference = np.abs(np.subtract([p for _, p in ours], [p for _, p in theirs])).max()
        print(f"{name} {item['index']}: off by {difference:.6f}")
        assert difference < 0.01


def test_images_are_classified_as_by_the_pipeline(real):
    from transformers import pipeline

    sideways = Image.Exif()
    sideways[0x112] = 6
    images = [
        encoded(still_life(640, 480), "JPEG"),
        encoded(still_life(224, 224)),
        encoded(still_life(333, 517), "WEBP"),
        encoded(still_life(47, 31), "BMP"),
        encoded(still_life(3001, 2000), "JPEG", exif=sideways),
        encoded(still_life(2000, 25)),
        encoded(still_life(400, 300), "GIF"),
        encoded(still_life(301, 300).convert("CMYK"), "JPEG"),
        *(encoded(still_life(300, 401).convert(mode)) for mode in ("L", "P", "RGBA", "1")),
    ]
    opened = [Image.open(io.BytesIO(base64.b64decode(image))) for image in images]
    wanted = pipeline("image-classification", RESNET, device="cpu")(opened, top_k=1000)
    compare(real, RESNET, wanted, images=images)


def test_a_jpeg_in_place_of_a_tensor_gives_the_reference_class(real, tmp_path):
    import torch
    from transformers import AutoModelForImageClassification

    (graph,) = (
        config.with_name("openvino_model.xml")
        for config in real.data_dir.rglob("preprocessor_config.json")
    )
    fixed = core().read_model(graph)
    fixed.reshape([1, 3, 224, 224])  # As most exports are.
    mean, scale = [123.675, 116.28, 103.53], [58.395, 57.12, 57.375]
    settings = {"layout": "NHWC:NCHW", "color_format": "BGR:RGB", "precision": "uint8:fp32"}
    files = models.save(fixed, tmp_path)
    real.serve("jpeg", files, mean=str(mean), scale=str(scale), batch_size="auto", **settings)

    def agree(jpegs, size):
        instances = [{"b64": jpeg} for jpeg in jpegs]
        reply = real.http.post("/v1/models/jpeg:predict", json={"instances": instances})
        ours = np.array(reply.json()["predictions"])
        photos = [Image.open(io.BytesIO(base64.b64decode(jpeg))) for jpeg in jpegs]
        pixels = torch.tensor(np.float32(photos)).permute(0, 3, 1, 2)
        pixels = torch.nn.functional.interpolate(pixels, size, mode="bilinear")
        pixels = (pixels - torch.tensor(mean).view(3, 1, 1)) / torch.tensor(scale).view(3, 1, 1)
        theirs = reference(pixels).logits.detach().numpy()
        assert ours.argmax(axis=1).tolist() == theirs.argmax(axis=1).tolist()
        print(f"{size}: classes {ours.argmax(axis=1)}, off by {np.abs(ours - theirs).max():.4f}")
        assert np.abs(ours - theirs).max() < 0.5

    reference = AutoModelForImageClassification.from_pretrained(RESNET).eval()
    photos = still_life(400, 300), still_life(400, 300).crop((60, 90, 240, 260)).resize((400, 300))
    jpegs = [encoded(photo, "JPEG") for photo in photos]
    agree(jpegs, (224, 224))
    assert real.change("jpeg", shape="auto")["serving"] == [1]
    agree(jpegs, (300, 400))


def test_texts_are_classified_as_by_the_pipeline(real):
    from transformers import pipeline

    wanted = pipeline("text-classification", SST2, device="cpu")(TEXTS, top_k=2, truncation=True)
    compare(real, SST2, wanted, texts=TEXTS, truncate=True)


@pytest.mark.parametrize(
    ("family", "options"),
    [
        *((family, {}) for family in ("Beit", "Bit", "CLIP", "ConvNext", "DeiT", "EfficientNet")),
        *((family, {}) for family in ("Levit", "MobileNetV2", "MobileViT", "PoolFormer", "Pvt")),
        *((family, {}) for family in ("Siglip", "ViT")),
        ("ConvNext", {"size": 224, "crop_pct": 0.9}),
        ("ViT", {"size": {"height": 30, "width": 50}, "do_normalize": False, "resample": 0}),
        ("Bit", {"do_resize": False, "crop_size": {"height": 201, "width": 250}}),
        ("EfficientNet", {"rescale_offset": True, "rescale_factor": 1 / 127.5}),
    ],
    ids=str,
)
def test_pixels_are_those_of_transformers_processors(tmp_path, family, options):
    import transformers

    processor = getattr(transformers, f"{family}ImageProcessorPil")(**options)
    source = models.source(tmp_path / "model.xml")
    info = ModelInfo(signature=Signature((TensorSpec("x", "FP32", (ANY,) * 4),), ()))
    # As transformers saves it, and with all that can be left to the class left out.
    least = json.dumps({"image_processor_type": f"{family}ImageProcessor", **options})
    for config in (processor.to_json_string(), least):
        (tmp_path / "preprocessor_config.json").write_text(config)
        recipe, warning = read_recipe(SideFiles(source), info, source.settings)
        assert not warning
        for image in (noise(301, 200), noise(97, 410)):
            ours, _ = pictures.prepare(*pictures.admit([encoded(image)]), recipe, np.dtype("f4"))
            np.testing.assert_allclose(ours, processor(image)["pixel_values"][0], atol=1e-5)
