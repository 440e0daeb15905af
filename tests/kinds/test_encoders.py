"""What a check makes of an embedding model's files, and the vectors that follow."""

import asyncio

import numpy as np
import pytest
import safetensors.numpy

from inference.engine.errors import LoadError
from inference.engine.runtime import ops, ov
from inference.kinds.encoder.encoder import load_encoder
from registry.contract.specs import Spec
from tests import encoders, models
from tests.encoders import token_vectors, unit, write_json

TEXTS = ["a b c", "z"]


def load(folder, **settings):
    path = folder / "openvino_model.xml"
    source, info = models.source(path, **settings), models.inspect(path, **settings)
    return load_encoder(Spec(name="model", version=1, source=source, info=info, job=1))


def check(model, pool, texts=TEXTS):
    vectors = asyncio.run(model.embed(texts)).values
    np.testing.assert_allclose(vectors, [pool(token_vectors(text)) for text in TEXTS], atol=1e-5)


@pytest.mark.parametrize(
    ("files", "settings", "pool"),
    [
        ({"pooling": "cls_token"}, {}, lambda rows: unit(rows[0])),
        ({"pooling": "lasttoken"}, {}, lambda rows: unit(rows[-1])),
        ({"modules": ["Pooling"]}, {}, lambda rows: rows.mean(0)),
        ({"shape": (3, 10)}, {}, lambda rows: unit(rows.mean(0))),
        ({}, {"pooling": "CLS", "normalize_embeddings": False}, lambda rows: rows[0]),
    ],
    ids=["first", "last", "not normalized", "fixed shape", "overridden"],
)
def test_the_models_own_pooling_and_normalization_are_used(tmp_path, files, settings, pool):
    check(load(encoders.embedder(tmp_path, **files), **settings), pool)


def test_a_dense_layer_follows_the_pooling(tmp_path):
    encoders.embedder(tmp_path, modules=["Pooling", "Dense"])
    write_json(tmp_path / "2_Dense/config.json", {"activation_function": "torch.nn.Tanh"})
    weight, bias = encoders.TABLE[:3], np.float32([1, 0, -1])
    layer = {"linear.weight": weight, "linear.bias": bias}
    safetensors.numpy.save_file(layer, tmp_path / "2_Dense/model.safetensors")
    check(load(tmp_path), lambda rows: np.tanh(weight @ rows.mean(0) + bias))


def test_files_that_name_no_pooling_get_the_mean_and_a_warning(tmp_path):
    model = load(encoders.embedder(tmp_path, modules=()))
    check(model, lambda rows: unit(rows.mean(0)))
    assert "pooling" in model.spec.info.warning


def test_a_graph_that_pools_by_itself_is_taken_as_it_is(tmp_path):
    encoders.embedder(tmp_path, modules=())
    ids, mask = (models.parameter(n, [-1, -1], "INT64") for n in ("input_ids", "attention_mask"))
    first = ops.gather(ids, np.int64(0), np.int64(1))
    vector = ops.gather(ops.constant(encoders.TABLE), first, np.int64(0))
    graph = models.build([ids, mask], sentence_embedding=vector)
    ov.save_model(graph, tmp_path / "openvino_model.xml", compress_to_fp16=False)
    check(load(tmp_path), lambda rows: rows[0])
    with pytest.raises(LoadError, match="pools its output itself"):
        load(tmp_path, pooling="MEAN")


def test_the_models_settings_can_shorten_and_truncate(tmp_path):
    model = load(encoders.embedder(tmp_path), context_length=5, truncate=True)
    check(model, lambda rows: unit(rows.mean(0)), ["a b c d e", "z"])


def test_texts_of_different_requests_and_lengths_share_a_batch(tmp_path):
    model = load(encoders.embedder(tmp_path), batch_wait_ms=10_000, max_batch_size=2)

    async def together():  # Each would wait ten seconds for a partner.
        async with asyncio.timeout(9):
            return await asyncio.gather(*(model.embed([text]) for text in TEXTS))

    for text, encoded in zip(TEXTS, asyncio.run(together()), strict=True):
        np.testing.assert_allclose(encoded.values[0], unit(token_vectors(text).mean(0)), atol=1e-5)


def test_a_graph_without_its_tokenizer_or_with_the_kind_set_is_a_tensor_model(tmp_path):
    graph = encoders.embedder(tmp_path) / "openvino_model.xml"
    assert models.inspect(graph, kind="tensor").kind == "tensor"
    (tmp_path / "tokenizer.json").unlink()
    with pytest.raises(LoadError, match=r"'tokenizer\.json' is missing"):
        models.inspect(graph)
    (tmp_path / "modules.json").unlink()
    assert models.inspect(graph).kind == "tensor"


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("1_Pooling/config.json", '{"pooling_mode_max_tokens": true}', "pools by max_tokens"),
        ("1_Pooling/config.json", "{}", "with its subfolders"),
        ("modules.json", '[{"type": "os.system"}]', "system module"),
        ("modules.json", '[{"type": "Pooling", "path": "../other"}]', "is missing"),
        ("config.json", "{", "not valid JSON"),
        ("tokenizer.json", "{}", "damaged"),
    ],
)
def test_files_that_cannot_be_followed_fail_the_check(tmp_path, name, content, words):
    (encoders.embedder(tmp_path) / name).write_text(content)
    with pytest.raises(LoadError, match=words):
        load(tmp_path)
