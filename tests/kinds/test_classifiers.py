"""What a check makes of a classifier's files, and the probabilities that follow."""

import asyncio
import shutil
import subprocess
import sys

import numpy as np
import pytest

from inference.dataplane import capabilities
from inference.engine.check import check_model_files
from inference.engine.errors import QueueFull, TooLong, WrongKind
from inference.engine.execution.servable import Servable
from inference.engine.interfaces import Classifies
from inference.engine.runtime import ops
from registry.contract.serving import Settings
from registry.contract.specs import Source, Spec
from registry.importers import hub_files
from tests import encoders, models
from tests.classifiers import (
    COLOURS,
    classify,
    colours,
    inspect,
    letters,
    load,
    plain,
    save,
    softmax,
)
from tests.encoders import write_json

pytestmark = pytest.mark.full

ORANGE = np.array([255, 165, 0]) / 255
NHWC = {"shape": (-1, 8, 8, 3), "axes": (1, 2)}


def close(actual, wanted):
    np.testing.assert_allclose(actual, wanted, atol=1e-5)


@pytest.mark.parametrize(
    ("files", "settings", "logits"),
    [
        ({"image_mean": [1, 0, 0], "image_std": 0.5}, {}, (ORANGE - [1, 0, 0]) * 2),
        (NHWC, {}, ORANGE),
        ({"shape": (-1, -1, -1, -1)}, {}, ORANGE),
        ({}, {"layout": "NHWC:NCHW"}, ORANGE),
        ({"shape": (-1, 3, 3, 3), "axes": (1, 2), "size": 3}, {"layout": "NHWC"}, ORANGE),
        ({}, {"shape": "(-1,3,12,16)"}, ORANGE),
        ({"datatype": "UINT8", "image_mean": 0.5, **NHWC}, {}, ORANGE * 255),
        ({"do_flip_channel_order": True}, {}, ORANGE[::-1]),
        ({"last": lambda x: ops.unsqueeze(x, np.int64([2, 3]))}, {}, ORANGE),
        ({"last": lambda x: ops.unsqueeze(ops.softmax(x, 1), np.int64(1))}, {}, ORANGE),
        ({"last": lambda x: ops.log_softmax(x, 1)}, {}, ORANGE),
    ],
    ids=[
        *("normalized", "NHWC", "open shape", "layout", "ambiguous", "shape", "bytes", "BGR"),
        *("more axes", "own softmax", "log softmax"),
    ],
)
def test_an_image_reaches_the_graph_as_its_files_and_settings_say(
    tmp_path, files, settings, logits
):
    model = load(colours(tmp_path, **files), **settings)
    close(classify(model, plain("orange"))[0], softmax(logits))
    info = model.spec.info
    assert (info.kind, info.warning, info.memory > 0) == ("tensor", "", True)


@pytest.mark.parametrize("settings", [{}, {"batch_size": "4"}, {"max_queue_size": 1}], ids=str)
def test_many_images_keep_their_order(tmp_path, settings):
    images = [plain((level, 0, 0)) for level in range(0, 190, 10)]
    wanted = softmax(np.array([[level / 255, 0, 0] for level in range(0, 190, 10)]))
    close(classify(load(colours(tmp_path), **settings), *images), wanted)


def test_images_of_different_requests_share_a_batch(tmp_path):
    model = load(colours(tmp_path), batch_wait_ms=10_000, max_batch_size=2)

    async def together():  # Each would wait ten seconds for a partner.
        async with asyncio.timeout(9):
            return await asyncio.gather(*(model.classify_images([plain(c)]) for c in COLOURS[::2]))

    assert [result.probabilities.argmax() for result in asyncio.run(together())] == [0, 2]


def test_requests_that_wait_to_be_decoded_are_limited(tmp_path):
    model = load(colours(tmp_path), max_queue_size=1)

    async def crowd():
        calls = (model.classify_images([plain("red")]) for _ in range(3))
        return await asyncio.gather(*calls, return_exceptions=True)

    first, _, last = asyncio.run(crowd())
    assert (first.probabilities.argmax(), type(last)) == (0, QueueFull)


def test_without_preprocessing_files_imagenets_is_used_with_a_warning(tmp_path):
    (colours(tmp_path) / "preprocessor_config.json").unlink()
    model = load(tmp_path)
    logits = (ORANGE - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    close(classify(model, plain("orange"))[0], softmax(logits))
    assert "'preprocessor_config.json' is missing" in model.spec.info.warning


def test_a_model_with_one_channel_gets_grey(tmp_path):
    (colours(tmp_path, shape=(-1, 1, 8, 8)) / "labels.txt").write_text("bright")
    close(classify(load(tmp_path), plain("red")), [[1 / (1 + np.exp(-76 / 255))]])


def test_a_file_that_names_no_class_gets_the_defaults_of_the_models_type(tmp_path):
    colours(tmp_path)
    write_json(tmp_path / "config.json", {"id2label": COLOURS, "model_type": "vit"})
    close(classify(load(tmp_path), plain("orange"))[0], softmax(ORANGE * 2 - 1))


def test_a_graph_that_runs_only_at_its_files_size_is_warmed_and_batched(tmp_path):
    x = models.parameter("x", [-1, 3, -1, -1])
    placed = ops.add(ops.reshape(x, np.int64([0, 3, -1]), True), np.arange(64, dtype=np.float32))
    save(colours(tmp_path), models.build([x], logits=ops.reduce_mean(placed, np.int64([2]))))
    info = inspect(tmp_path)
    assert (info.warmup_shapes, info.batchable) == (((1, 3, 8, 8),), True)


def test_the_graphs_size_overrules_the_files_with_a_warning(tmp_path):
    info = inspect(colours(tmp_path, size=16, crop_pct=0.5))
    recipe = info.classifier.recipe
    assert (recipe.size, recipe.shortest_edge) == ((8, 8), 16)
    assert "asks for images of 16 by 16" in info.warning


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("Labels.TXT", "\ufeffrosé\r\nb b \r\n3\r\n\r\n"),
        ("labels.json", '["rosé", "b b", 3]'),
        ("labels.json", '{"2": "3", "0": "rosé", "1": "b b"}'),
    ],
)
def test_labels_given_with_the_model_overrule_its_config(tmp_path, name, content):
    (colours(tmp_path) / name).write_bytes(content.encode())
    assert inspect(tmp_path).classifier.labels == ("rosé", "b b", "3")


def test_labels_are_found_inside_a_saved_model(tmp_path):
    folder = shutil.copytree(models.FIXTURES / "saved_model", tmp_path / "model")
    (folder / "labels.txt").write_text("one")
    source = Source(
        path=str(folder), root=str(folder), settings=Settings(), cache_dir=f"{folder}.c"
    )
    assert "'labels.txt' has 1 label," in check_model_files(source, lambda step: None).warning


@pytest.mark.parametrize("model", ["model.onnx", "model.safetensors"])
def test_a_pull_keeps_labels_and_preprocessing(model):
    paths = [model, "config.json", "preprocessor_config.json", "Labels.txt", "labels.json"]
    chosen = hub_files.select([*paths, "README.md"], file="", generates=False, weight_format="")
    assert chosen.paths == paths


@pytest.mark.parametrize(
    ("make", "name", "content", "words"),
    [
        (colours, "labels.txt", "a\nb", "has 2 labels, but it gives 'logits' FP32 [-1, 3]"),
        (colours, "labels.txt", "", "does not list labels"),
        (colours, "labels.json", '{"1": "a", "2": "b", "3": "c"}', "counted from 0"),
        (colours, "labels.json", r'["a", "b", "\u0000"]', "not text"),
        (colours, "labels.json", r'["a", "b", "\ud800"]', "not text"),
        (colours, "preprocessor_config.json", '{"image_std": 0}', "image_std"),
        (colours, "preprocessor_config.json", '{"image_mean": [1, 2]}', "each channel"),
        (colours, "preprocessor_config.json", '{"size": {"height": 8}}', "height and width"),
        (letters, "config.json", "{", "not valid JSON"),
        (letters, "tokenizer.json", "{}", "damaged"),
        (letters, "tokenizer_config.json", '{"model_max_length": "long"}', "A trial"),
    ],
)
def test_files_that_do_not_suit_leave_a_tensor_model_and_say_why(
    tmp_path, make, name, content, words
):
    (make(tmp_path) / name).write_text(content)
    info = inspect(tmp_path)
    assert (info.kind, info.classifier, info.memory > 0) == ("tensor", None, True)
    assert "cannot classify" in info.warning
    assert words in info.warning


@pytest.mark.parametrize("shape", [(-1, -1), (2, 12)], ids=str)
def test_texts_of_mixed_lengths_get_their_own_probabilities(tmp_path, shape):
    model = load(letters(tmp_path, shape=shape, pad_token_id=0))
    wanted = softmax(np.array([[2, 1], [0, 0], [0, 10]]))
    close(classify(model, "a b a", "", "b " * 10), wanted)
    with pytest.raises(TooLong, match="Input 0 has 13 tokens"):
        classify(model, "b " * 11)
    close(asyncio.run(model.classify_texts(["b " * 11], truncate=True)).probabilities, wanted[2:])


@pytest.mark.parametrize(
    ("labels", "problem", "wanted"),
    [
        (["a", "b"], "multi_label_classification", 1 / (1 + np.exp([-2, -1]))),
        (["toxic"], None, 1 / (1 + np.exp([-2]))),
        (["a", "b"], "regression", [2, 1]),
    ],
)
def test_the_activation_is_the_one_that_transformers_picks(tmp_path, labels, problem, wanted):
    close(classify(load(letters(tmp_path, labels, problem_type=problem)), "a b a")[0], wanted)


def test_one_logit_is_a_reranker_unless_its_label_has_a_name(tmp_path):
    assert inspect(letters(tmp_path, ["toxic"], sentence_transformers={})).kind == "rerank"
    assert inspect(letters(tmp_path, ["LABEL_0"])).kind == "rerank"
    assert inspect(tmp_path, kind="tensor").classifier.labels == ("LABEL_0",)
    (tmp_path / "labels.txt").write_text("score")
    assert inspect(tmp_path).classifier.labels == ("score",)


def test_two_labels_can_still_be_made_to_rerank(tmp_path):
    info = inspect(letters(tmp_path), kind="rerank")
    assert (info.kind, info.classifier) == ("rerank", None)


def test_a_classifier_saved_with_default_labels_gets_them(tmp_path):
    config = {"architectures": ["BertForSequenceClassification"]}
    write_json(letters(tmp_path) / "config.json", config)
    assert inspect(tmp_path).classifier.labels == ("LABEL_0", "LABEL_1")


def test_a_model_without_labels_is_not_warned_about(tmp_path):
    info = inspect(encoders.embedder(tmp_path), kind="tensor")
    assert (info.classifier, info.warning) == (None, "")


def test_pillow_is_not_imported_until_an_image_classifier_needs_it():
    code = "import sys, inference.protocols.openai.routes; sys.exit('PIL' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], timeout=120).returncode == 0


def test_a_model_that_is_no_classifier_says_what_it_lacks(tmp_path):
    def refusal():
        source = models.source(tmp_path / "openvino_model.xml")
        spec = Spec(name="model", version=1, source=source, info=inspect(tmp_path), job=1)
        with pytest.raises(WrongKind) as raised:
            capabilities.require(Servable(spec), Classifies)
        return str(raised.value)

    (letters(tmp_path) / "tokenizer.json").unlink()
    assert "'tokenizer.json' is missing" in refusal()
    (tmp_path / "config.json").unlink()
    assert "labels.txt" in refusal()
