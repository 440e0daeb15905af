"""Real models of Hugging Face's tasks, called with its client, against its pipelines and timm."""

import base64
import json
import shutil
import subprocess
import sys
from contextlib import contextmanager

import numpy as np
import pytest
from huggingface_hub import InferenceClient
from PIL import Image

from tests.classifiers import encoded
from tests.kinds.test_real_classifiers import still_life
from tests.server import Server, environment, run

pytestmark = pytest.mark.release

NER, SQUAD = "dslim/bert-base-NER", "distilbert/distilbert-base-cased-distilled-squad"
DETR, DINO, TIMM = "facebook/detr-resnet-50", "facebook/dinov2-small", "timm/resnet18.a1_in1k"
NLI = "facebook/bart-large-mnli"
TEXT = "Wolfgang Przybylski of Château Margaux flew from São Paulo to New York 🍷 with Air France."
CONTEXT = (
    "The cellar was cold and quiet, and nobody came on weekdays. " * 45
    + "The first vines were planted by Giuseppina Castellano in 1887. "
    + "Barrels stood in long rows under the vaulted roof. " * 40
)
IMAGES = [still_life(641, 427), still_life(300, 700)]
# transformers 5 has no pipeline for this task, so the last release of 4 is the reference.
ANSWER = """import json, sys, transformers
answer = transformers.pipeline("question-answering", sys.argv[1], device="cpu")
print(json.dumps([answer(**fields) for fields in json.load(sys.stdin)]))"""


@contextmanager
def pulled(tmp_path_factory, *repositories):
    folder = tmp_path_factory.mktemp("data")
    with Server(folder) as server:
        for name in repositories:
            # As the references compute. Some CPUs would otherwise use BF16.
            model = {"name": name, "plugin_config": {"INFERENCE_PRECISION_HINT": "f32"}}
            server.api.post("models/", json=model).raise_for_status()
            done = run("pull", name, "--data_dir", folder, seconds=900)
            assert done.returncode == 0, done.stderr
        for name in repositories:
            version = server.settled(f"models/{name}/versions/1/")
            assert (version["serving"], version["warning"]) == (True, ""), version
        yield lambda name: InferenceClient(f"{server.url}/v1/tasks/{name}", api_key="unused")
    shutil.rmtree(folder)


@pytest.fixture(scope="module")
def of_texts(tmp_path_factory):
    with pulled(tmp_path_factory, NER, SQUAD) as client:
        yield client


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    with pulled(tmp_path_factory, DETR, DINO, TIMM, NLI) as client:
        yield client


def pipeline(task, name):
    import transformers

    return transformers.pipeline(task, name, device="cpu")


def file_of(image):
    return base64.b64decode(encoded(image))


def assert_same(ours, theirs, *keys, tolerance=5e-3):
    """The weights are stored in 16 bits, which shows in the scores."""
    assert theirs
    assert [[each[key] for key in keys] for each in ours] == [
        [each[key] for key in keys] for each in theirs
    ]
    assert [each["score"] for each in ours] == pytest.approx(
        [each["score"] for each in theirs], abs=tolerance
    )


def test_entities(of_texts):
    reference = pipeline("token-classification", NER)
    for how in ("none", "simple", "first", "average", "max"):
        ours = of_texts(NER).token_classification(TEXT, aggregation_strategy=how)
        keys = ("entity", "index") if how == "none" else ("entity_group",)
        assert_same(ours, reference(TEXT, aggregation_strategy=how), *keys, "word", "start", "end")


def test_answers(of_texts, tmp_path):
    install = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--no-compile"]
    subprocess.run(
        [*install, "--target", tmp_path, "transformers==4.57.6", "huggingface-hub==0.36.0"],
        check=True,
    )
    asked = [
        {"question": "Who planted the first vines?", "context": CONTEXT, "top_k": 3},
        {"question": "When?", "context": CONTEXT, "top_k": 2, "max_seq_len": 200, "doc_stride": 30},
        {"question": "Who flew?", "context": TEXT, "top_k": 2, "align_to_words": False},
    ]
    command, variables = (
        [sys.executable, "-c", ANSWER, SQUAD],
        environment(PYTHONPATH=str(tmp_path)),
    )
    printed = subprocess.check_output(command, input=json.dumps(asked), text=True, env=variables)
    for fields, theirs in zip(asked, json.loads(printed), strict=True):
        assert_same(of_texts(SQUAD).question_answering(**fields), theirs, "answer", "start", "end")


def test_objects(large):
    reference = pipeline("object-detection", DETR)
    for image in IMAGES:
        ours = large(DETR).object_detection(file_of(image), threshold=0.3)
        assert_same(ours, theirs := reference(image, threshold=0.3), "label", tolerance=0.02)
        for a, b in zip(ours, theirs, strict=True):
            assert dict(a.box) == pytest.approx(b["box"], abs=1)


def test_image_features(large):
    reference = pipeline("image-feature-extraction", DINO)
    for image in IMAGES:
        ours, theirs = large(DINO).feature_extraction(encoded(image)), np.array(reference(image))
        assert ours.shape == theirs.shape
        assert np.linalg.norm(ours - theirs) < 0.02 * np.linalg.norm(theirs)


def test_timm(large):
    import timm
    import torch

    model = timm.create_model(f"hf-hub:{TIMM}", pretrained=True).eval()
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
    labels = timm.data.ImageNetInfo().label_descriptions()
    for image in (*IMAGES, Image.effect_mandelbrot((333, 222), (-2, -1, 1, 1), 50).convert("RGB")):
        with torch.no_grad():
            scores, places = model(transform(image)[None])[0].softmax(0).topk(3)
        theirs = [
            {"label": labels[n], "score": float(s)} for s, n in zip(scores, places, strict=True)
        ]
        assert_same(
            large(TIMM).image_classification(file_of(image), top_k=3),
            theirs,
            "label",
        )


@pytest.mark.parametrize("multi_label", [False, True])
def test_zero_shot(large, multi_label):
    labels = ["travel", "wine", "the history of mathematics"]
    found = pipeline("zero-shot-classification", NLI)(TEXT, labels, multi_label=multi_label)
    theirs = [
        {"label": a, "score": b} for a, b in zip(found["labels"], found["scores"], strict=True)
    ]
    assert_same(
        large(NLI).zero_shot_classification(TEXT, labels, multi_label=multi_label), theirs, "label"
    )
