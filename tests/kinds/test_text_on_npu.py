"""Text models are given static shapes for an NPU. Here the CPU runs the graphs so shaped."""

import asyncio

import numpy as np
import pytest

from inference.engine import machine
from inference.engine.errors import LoadError
from tests import classifiers, encoders
from tests.encoders import LIMIT, unit
from tests.kinds.test_encoders import check, load


@pytest.fixture(autouse=True)
def on_the_cpu(monkeypatch):
    monkeypatch.setattr(machine, "placements", lambda target: ["CPU"])


def shapes(model):
    return {spec.shape_text for spec in model.signature.inputs}


@pytest.mark.parametrize(
    ("settings", "shape"),
    [
        ({}, f"[1, {LIMIT}]"),
        ({"context_length": 20, "target_device": "HETERO:NPU,CPU"}, "[1, 20]"),
        ({"batch_size": "4"}, f"[4, {LIMIT}]"),
        ({"shape": {"input_ids": "(2,30)"}}, "[2, 30]"),
        ({"target_device": "AUTO:NPU,CPU"}, "[-1, -1]"),
    ],
)
def test_an_embedding_model_is_shaped_from_its_length_limit(tmp_path, settings, shape):
    model = load(encoders.embedder(tmp_path), **{"target_device": "NPU"} | settings)
    assert shapes(model) == {shape}
    check(model, lambda rows: unit(rows.mean(0)))


def test_a_reranker_is_shaped_alike(tmp_path):
    model = load(encoders.reranker(tmp_path), target_device="NPU")
    scores = asyncio.run(model.rerank("a", ["b", "z", "b " * 20 + "z z"])).values
    assert shapes(model) == {f"[1, {LIMIT}]"}
    np.testing.assert_allclose(scores, 1 / (1 + np.exp([1, 0, -1])), atol=1e-5)


def test_a_text_classifier_is_shaped_only_if_it_knows_padding(tmp_path):
    model = classifiers.load(classifiers.letters(tmp_path, pad_token_id=0), target_device="NPU")
    assert shapes(model) == {f"[1, {LIMIT}]"}
    wanted = [classifiers.softmax([2, 1]), classifiers.softmax([0, 1])]
    np.testing.assert_allclose(classifiers.classify(model, "a a b", "b"), wanted, atol=1e-5)
    with pytest.raises(LoadError, match="An NPU needs static shapes"):
        classifiers.inspect(classifiers.letters(tmp_path), target_device="NPU")
