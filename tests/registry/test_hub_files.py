import pytest

from registry.errors import Rejected
from registry.importers.hub import repository_id
from registry.importers.hub_files import select

SIDE = ["config.json", "tokenizer.json", "modules.json", "1_Pooling/config.json"]
NEVER = ["README.md", "pytorch_model.bin", "modeling.py", "tf_model.h5", "runs/config.json"]
IR = ["openvino/openvino_model.xml", "openvino/openvino_model.bin"]
GENAI = [
    f"openvino_{part}.{end}"
    for part in ("model", "tokenizer", "detokenizer")
    for end in ("xml", "bin")
]
ONNX = ["onnx/model.onnx", "onnx/model.onnx_data"]
SMALL = ["onnx/model_quantized.onnx", "openvino/openvino_model_qint8.xml"]
TORCH = ["model.safetensors", "vocab.txt"]
SHARDS = ["model.safetensors-00001-of-00001.safetensors", "model.safetensors.index.json"]
GGUF = ["m-bf16.gguf", "m-f16.gguf", "m-IQ4_0.gguf", "m-Q8_0.gguf", "mmproj-Q8_0.gguf"]
SPLIT = ["m-q4_k_m-00001-of-00002.gguf", "m-q4_k_m-00002-of-00002.gguf"]


def chosen(paths, file="", generates=False, weight_format=""):
    return select(paths + NEVER, file=file, generates=generates, weight_format=weight_format)


@pytest.mark.parametrize(
    ("offered", "options", "fetched"),
    [
        (SIDE + IR + ONNX + SMALL + TORCH, {}, SIDE + IR),
        (SIDE + GENAI, {"generates": True}, SIDE + GENAI),
        (SIDE + ONNX + SMALL + TORCH, {}, SIDE + ONNX),
        (SIDE + ONNX + SMALL, {"file": SMALL[0]}, SIDE + SMALL[:1]),
        (SIDE + ONNX + TORCH, {"generates": True}, SIDE + TORCH),
        (SIDE + IR + TORCH, {"weight_format": "int4"}, SIDE + TORCH),
        (SIDE + GGUF + ONNX, {}, SIDE + ONNX),
        ([*ONNX, "onnx/Constant_7_attr__value"], {}, [*ONNX, "onnx/Constant_7_attr__value"]),
        (SIDE + SHARDS, {}, SIDE + SHARDS),
        (SIDE + GGUF, {}, ["m-Q8_0.gguf"]),
        (GGUF + SPLIT, {}, SPLIT),
        (["yolo.onnx"], {}, ["yolo.onnx"]),
    ],
)
def test_only_one_models_files_are_fetched(offered, options, fetched):
    assert chosen(offered, **options) == (
        fetched,
        any(path.endswith(".safetensors") for path in fetched),
    )


@pytest.mark.parametrize(
    ("offered", "options", "words"),
    [
        (SIDE, {}, "pickle"),
        (SIDE + ONNX, {"generates": True}, "only as ONNX"),
        (["a.onnx", "b.onnx"], {}, "a.onnx, b.onnx"),
        (GGUF, {"file": "other.gguf"}, "m-Q8_0.gguf"),
        (GGUF, {"weight_format": "int8"}, "only when safetensors"),
    ],
)
def test_an_unclear_choice_is_refused(offered, options, words):
    with pytest.raises(Rejected, match=words):
        chosen(offered, **options)


def test_a_repository_is_named_by_its_id_or_its_page():
    assert repository_id(" https://hub.example/team/model/ ") == "team/model"
    for text in ("", "../x", "a/b/c", "a b", "a?b"):
        with pytest.raises(Rejected):
            repository_id(text)
