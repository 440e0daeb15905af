"""Recognizes PyTorch checkpoints. Only a folder from `save_pretrained` can be converted."""

import json
from pathlib import Path
from typing import Any

from registry.errors import Rejected

WEIGHT_FORMATS = ("fp16", "int8", "int4")
GENERATION_TASK = "text-generation-with-past"

WHISPER_TASK = "automatic-speech-recognition-with-past"
VISION_CHAT_TASK = "image-text-to-text"
# optimum-intel does not export these three.
DETECTION_TASK, IMAGE_FEATURES_TASK, TIMM_TASK = (
    "object-detection",
    "image-feature-extraction",
    "timm",
)

# The vision-language models that GenAI runs, and that transformers has the code for.
_VISION_CHAT_TYPES = (
    *("gemma3", "gemma3n", "gemma4", "llava", "llava_next", "llava_next_video"),
    *("qwen2_vl", "qwen2_5_vl", "qwen3_vl", "qwen3_5", "qwen3_5_moe"),
)
_SUFFIXES = (".pt", ".pth", ".pth.tar", ".ckpt", ".safetensors")
# Maps the end of an architecture's name to the export task.
TASKS = {
    "ForCausalLM": GENERATION_TASK,
    "LMHeadModel": GENERATION_TASK,
    "ForSequenceClassification": "text-classification",
    "ForTokenClassification": "token-classification",
    "ForQuestionAnswering": "question-answering",
    "ForMaskedLM": "fill-mask",
    "ForImageClassification": "image-classification",
    "ForAudioClassification": "audio-classification",
    "ForObjectDetection": DETECTION_TASK,
    "ForCTC": "automatic-speech-recognition",
    "Model": "feature-extraction",
}


def is_checkpoint(path: Path) -> bool:
    name = path.name.lower()
    if name.endswith(_SUFFIXES) or name.startswith("pytorch_model"):
        return True
    # Under any name, torch.save writes a zip that begins with this member.
    with path.open("rb") as file:
        start = file.read(512)
    return start.startswith(b"PK\3\4") and b"/data.pkl" in start


def pretrained_configs(files: list[Path]) -> list[Path]:
    """The outermost config.json files with safetensors beside them. Deeper ones belong to a
    model's extra layers, or to the steps of its training."""
    folders = {path.parent for path in files if path.suffix.lower() == ".safetensors"}
    configs = [p for p in files if p.name.lower() == "config.json" and p.parent in folders]
    depth = min((len(path.parts) for path in configs), default=0)
    return [path for path in configs if len(path.parts) == depth]


def read_config(path: Path) -> dict[str, Any]:
    return parse_config(path.name, path.read_bytes())


def parse_config(name: str, content: bytes) -> dict[str, Any]:
    try:
        return dict(json.loads(content.decode("utf-8-sig")))
    except (ValueError, TypeError, RecursionError) as error:
        raise Rejected(f"'{name}' is not a JSON object: {error}.") from None


def task_of(config: dict[str, Any], modules: str) -> str | None:
    """The export task, if any. `modules` is the text of modules.json, or empty."""
    name, family = architecture(config), config.get("model_type")
    if "pretrained_cfg" in config and "architecture" in config:
        return TIMM_TASK
    if name.endswith("ForConditionalGeneration"):
        is_vision = family in _VISION_CHAT_TYPES
        return WHISPER_TASK if family == "whisper" else VISION_CHAT_TASK if is_vision else None
    task = next((task for ending, task in TASKS.items() if name.endswith(ending)), None)
    if config.get("is_encoder_decoder"):  # These two run their decoder once, like an encoder.
        return task if task in (DETECTION_TASK, "text-classification") else None
    if "Pooling" in modules:
        return TASKS["Model"]
    if "vision_config" in config:
        return None if task == DETECTION_TASK else task
    takes_images = not config.keys().isdisjoint(("image_size", "num_channels", "patch_size"))
    if (
        takes_images
        and "vocab_size" not in config
        and "num_mel_bins" not in config
        and name.endswith(("Model", "WithProjection"))
    ):
        return IMAGE_FEATURES_TASK
    return task


def require_task(config: dict[str, Any], modules: str) -> str:
    if task := task_of(config, modules):
        return task
    raise Rejected(f"The model is a {architecture(config)[:100]}. {_why_not(config)}")


def _why_not(config: dict[str, Any]) -> str:
    family = str(config.get("model_type"))[:100]
    if family == "speecht5":
        return (
            "It needs a vocoder from another repository. Export the two with `optimum-cli export "
            "openvino`, and upload the result."
        )
    if config.get("is_encoder_decoder"):
        return (
            "It generates with an encoder and a decoder, and of such models OpenVINO GenAI runs "
            "only Whisper and SpeechT5."
        )
    if "vision_config" in config and architecture(config).endswith("Generation"):
        return (
            f"OpenVINO GenAI cannot run vision-language models of the type '{family}'. It runs "
            f"{', '.join(_VISION_CHAT_TYPES)}."
        )
    return "It cannot be converted here, as no route does its task. An ONNX export serves tensors."


def architecture(config: dict[str, Any]) -> str:
    names = config.get("architectures")
    return str(names[0]) if names and isinstance(names, list) else "Model"
