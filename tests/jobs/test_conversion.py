"""Uploaded safetensors, and the libraries that convert them."""

import os

import pytest
from safetensors.numpy import load_file, save_file

from tests.server import Server, tensor

pytestmark = pytest.mark.full


@pytest.fixture
def fine_tuned(tmp_path):
    """A tiny wav2vec2, saved without the weight that only training uses."""
    from transformers import Wav2Vec2Config, Wav2Vec2ForCTC

    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_attention_heads": 2}
    front = {"conv_dim": [8], "conv_kernel": [10], "conv_stride": [5]}
    folder = tmp_path / "saved"
    Wav2Vec2ForCTC(Wav2Vec2Config(num_hidden_layers=1, **sizes, **front)).save_pretrained(folder)
    weights = load_file(folder / "model.safetensors")
    del weights["wav2vec2.masked_spec_embed"]
    save_file(weights, folder / "model.safetensors", {"format": "pt"})
    return folder


def test_a_weight_that_only_training_uses_may_be_missing(fine_tuned, tmp_path):
    with Server(tmp_path / "data") as server:
        server.serve("m", fine_tuned)
        reply = server.infer("m", tensor("input_values", [[0.0] * 100]))
        assert reply.json()["outputs"][0]["shape"] == [1, 19, 32]


def test_a_failure_with_untested_versions_names_the_ones_that_work(fine_tuned, tmp_path):
    (newer := tmp_path / "newer/transformers-99.0.dist-info").mkdir(parents=True)
    (newer / "METADATA").write_text("Name: transformers\nVersion: 99.0\n")
    newer.with_name("transformers.py").write_text("raise ImportError('it has changed')")
    path = os.pathsep.join(filter(None, [str(newer.parent), os.environ.get("PYTHONPATH")]))
    with Server(tmp_path / "data", PYTHONPATH=path) as server:
        error = server.add("m", fine_tuned)["error"]
    assert "it has changed. The likely cause is that the worker has transformers 99.0." in error
    assert "torch==2.14.1 torchvision==0.29.1 transformers==5.5.4`" in error
