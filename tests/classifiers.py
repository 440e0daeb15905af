"""Tiny real classifiers, and images drawn for them."""

import asyncio
import base64
import io

import numpy as np
from PIL import Image

from inference.engine.runtime import ops, ov
from inference.kinds.classifier.classifier import Classifier
from registry.contract.specs import Spec
from tests import encoders, models
from tests.encoders import write_json

COLOURS = ["red", "green", "blue"]


def colours(folder, shape=(-1, 3, 8, 8), datatype="FP32", axes=(2, 3), last=None, **processor):
    """Each logit is the mean of a channel."""
    x = models.parameter("x", list(shape), datatype)
    logits = ops.reduce_mean(ops.convert(x, np.float32), np.int64(axes))
    save(folder, models.build([x], logits=last(logits) if last else logits))
    write_json(folder / "config.json", {"id2label": dict(enumerate(COLOURS))})
    write_json(folder / "preprocessor_config.json", {"size": 8} | processor)
    return folder


def letters(folder, labels=("a", "b"), shape=(-1, -1), **config):
    """The logits are how often a text says a, b and so on."""
    encoders.reranker(folder)
    ids, mask = (models.parameter(n, list(shape), "INT64") for n in ("input_ids", "attention_mask"))
    wanted = np.arange(len(labels)) + encoders.WORDS.index("a")
    hits = ops.equal(ops.unsqueeze(ops.multiply(ids, mask), np.int64(2)), wanted)
    logits = ops.reduce_sum(ops.convert(hits, np.float32), np.int64([1]))
    save(folder, models.build([ids, mask], logits=logits))
    write_json(folder / "config.json", {"id2label": dict(enumerate(labels))} | config)
    return folder


def save(folder, model):
    folder.mkdir(exist_ok=True)
    ov.save_model(model, folder / "openvino_model.xml", compress_to_fp16=False)


def inspect(folder, **settings):
    return models.inspect(folder / "openvino_model.xml", **settings)


def load(folder, **settings):
    source = models.source(folder / "openvino_model.xml", **settings)
    info = inspect(folder, **settings)
    assert info.classifier, info.warning
    return Classifier(Spec(name="model", version=1, source=source, info=info, job=1))


def classify(model, *items):
    method = model.classify_images if model.metadata.takes == "images" else model.classify_texts
    return asyncio.run(method(list(items))).probabilities


def encoded(image, format="PNG", **options):
    image.save(file := io.BytesIO(), format, **options)
    return base64.b64encode(file.getvalue()).decode()


def plain(colour, size=(20, 10)):
    return encoded(Image.new("RGB", size, colour))


def noise(width, height):
    return Image.fromarray(
        np.random.default_rng(0).integers(256, size=(height, width, 3), dtype="B")
    )


def softmax(logits):
    return np.exp(logits) / np.exp(logits).sum(axis=-1, keepdims=True)
