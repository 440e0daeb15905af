import re

import pytest

from registry.errors import Rejected
from registry.importers.checkpoints import require_task
from registry.importers.hub_files import Refusal, select
from registry.importers.hub_links import parse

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


def test_what_is_left_is_taken_when_no_gguf_file_would_load():
    asked = []

    def refusal(path):
        asked.append(path)
        return Refusal("No.", whole_model=True)

    options = {"file": "", "generates": True, "weight_format": "", "gguf_refusal": refusal}
    assert select(SIDE + GGUF + TORCH, **options) == (SIDE + TORCH, True)
    assert asked == ["m-Q8_0.gguf"]


@pytest.mark.parametrize(
    ("source", "address"),
    [
        (" https://hub.example/team/model/ ", ("team/model", "", "")),
        ("team.ai/model", ("team.ai/model", "", "")),
        ("team/tree", ("team/tree", "", "")),
        ("huggingface.co/team/model", ("team/model", "", "")),
        ("HF.co/team/model.git", ("team/model", "", "")),
        ("https://huggingface.co/team/model?library=onnx#usage", ("team/model", "", "")),
        ("www.huggingface.co/team/model/tree/main", ("team/model", "main", "")),
        ("https://huggingface.co/gpt2/tree/v2/onnx", ("gpt2", "v2", "")),
        ("hf.co/team/model/blob/main/README.md", ("team/model", "main", "")),
        ("hf.co/team/model/blob/refs%2Fpr%2F3/a%20b.onnx", ("team/model", "refs/pr/3", "a b.onnx")),
        ("hf.co/team/model/resolve/v2/q/m.gguf?download=true", ("team/model", "v2", "q/m.gguf")),
        ("hf.co/team/model?show_file_info=m.gguf", ("team/model", "", "m.gguf")),
    ],
)
def test_a_repository_is_named_by_its_id_or_a_link(source, address):
    assert parse(source) == address


@pytest.mark.parametrize("source", ["", "..", "../x", "a/b/c", "a b", "a?b", "hf.co/datasets/a"])
def test_what_names_no_model_is_refused(source):
    with pytest.raises(Rejected, match="as owner/name"):
        parse(source)


def test_a_link_must_agree_with_the_options_beside_it():
    link = "hf.co/team/model/blob/main/a.gguf"
    assert parse(link, revision="v2", file="a.gguf") == ("team/model", "v2", "a.gguf")
    with pytest.raises(Rejected, match=r"names the file 'a\.gguf', but 'b\.gguf'"):
        parse(link, file="b.gguf")
    with pytest.raises(Rejected, match="is not a branch"):
        parse("team/model", revision="..")


def test_a_model_of_several_graphs_comes_whole_and_a_voice_with_its_configuration():
    whisper = [
        f"openvino_{part}_model.{end}" for part in ("encoder", "decoder") for end in ("xml", "bin")
    ]
    whisper += [*GENAI[2:], "config.json"]
    assert (
        select(
            [*whisper, *ONNX, *TORCH, "pytorch_model.bin"],
            file="",
            generates=True,
            weight_format="",
        ).paths
        == whisper
    )
    parts = [
        f"{part}/{name}"
        for part in ("text_encoder", "unet", "vae_decoder")
        for name in (*GENAI[:2], "config.json")
    ]
    parts += ["model_index.json", "tokenizer/openvino_tokenizer.xml"]
    assert (
        select([*parts, "unet/model.safetensors"], file="", generates=False, weight_format="").paths
        == parts
    )
    voices = [f"en/{name}.onnx{end}" for name in ("anna", "ben") for end in ("", ".json")]
    assert chosen(voices, file="en/ben.onnx").paths == voices[2:]
    with pytest.raises(Rejected, match="diffusers pipeline"):
        chosen(["model_index.json", "unet/diffusion_pytorch_model.safetensors"])


@pytest.mark.parametrize(
    ("name", "config", "outcome"),
    [
        ("WhisperForConditionalGeneration", {"model_type": "whisper"}, "recognition-with-past$"),
        ("BartForSequenceClassification", {"is_encoder_decoder": True}, "^text-classification$"),
        ("DetrForObjectDetection", {"is_encoder_decoder": True}, "^object-detection$"),
        ("Dinov2Model", {"patch_size": 14}, "^image-feature-extraction$"),
        ("LlavaForConditionalGeneration", {"model_type": "llava"}, "^image-text-to-text$"),
        ("T5ForConditionalGeneration", {"is_encoder_decoder": True}, "only Whisper and SpeechT5"),
        ("T5Model", {"is_encoder_decoder": True}, "only Whisper and SpeechT5"),
        (
            "Idefics3ForConditionalGeneration",
            {"model_type": "idefics3", "vision_config": {}},
            "the type 'idefics3'",
        ),
        ("SegformerForSemanticSegmentation", {}, "no route does its task"),
    ],
)
def test_a_configuration_tells_the_task_or_why_there_is_none(name, config, outcome):
    try:
        said = require_task({"architectures": [name], **config}, "")
    except Rejected as error:
        said = str(error)
    assert re.search(outcome, said)
