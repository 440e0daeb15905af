"""`vinoteca add` on a folder of safetensors."""

import os

import pytest
from safetensors.numpy import load_file, save_file

from tests.server import run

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


def add(folder, **variables):
    return run("add", "m", folder, "--wait", "--data_dir", folder.with_name("data"), **variables)


def test_a_weight_that_only_training_uses_may_be_missing(fine_tuned):
    added = add(fine_tuned)
    assert added.returncode == 0, added.stderr


def test_a_failure_with_untested_versions_names_the_ones_that_work(fine_tuned, tmp_path):
    (newer := tmp_path / "newer/transformers-99.0.dist-info").mkdir(parents=True)
    (newer / "METADATA").write_text("Name: transformers\nVersion: 99.0\n")
    newer.with_name("transformers.py").write_text("raise ImportError('it has changed')")
    path = os.pathsep.join(filter(None, [str(newer.parent), os.environ.get("PYTHONPATH")]))
    error = " ".join(add(fine_tuned, PYTHONPATH=path).stderr.split())
    assert "it has changed. The likely cause is that the worker has transformers 99.0." in error
    assert "torch==2.14.1 torchvision==0.29.1 transformers==5.5.4`" in error
