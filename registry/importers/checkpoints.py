"""Recognizes PyTorch checkpoints. Only a folder from `save_pretrained` can be converted."""

import json
from pathlib import Path
from typing import Any

from registry.errors import Rejected

WEIGHT_FORMATS = ("fp16", "int8", "int4")
GENERATION_TASK = "text-generation-with-past"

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
    if config.get("is_encoder_decoder"):
        return None
    if "Pooling" in modules:
        return TASKS["Model"]
    name = architecture(config)
    return next((task for ending, task in TASKS.items() if name.endswith(ending)), None)


def require_task(config: dict[str, Any], modules: str) -> str:
    if task := task_of(config, modules):
        return task
    raise Rejected(
        f"The model is a {architecture(config)[:100]}, which cannot be converted here. Language "
        "models, text encoders, and classifiers of text, images and audio can."
    )


def architecture(config: dict[str, Any]) -> str:
    names = config.get("architectures")
    return str(names[0]) if names and isinstance(names, list) else "Model"
