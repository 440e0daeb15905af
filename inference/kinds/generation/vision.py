"""What is particular to a vision-language model, whose prompt GenAI tokenizes by itself."""

import re
from pathlib import Path
from typing import Any

import numpy as np

from inference.engine.errors import BadRequest, LoadError
from inference.engine.genai.opening import require_files
from inference.engine.runtime import ov
from inference.engine.side_files import SideFiles
from inference.engine.text.types import IMAGE_MARK, Chat, Json, Pixels
from inference.kinds.generation import templates
from inference.kinds.generation.vocabulary import Vocabulary
from registry.contract.specs import GenerationMetadata, Source

_FILES = (
    *("openvino_tokenizer.xml", "openvino_detokenizer.xml", "openvino_text_embeddings_model.xml"),
    *("openvino_vision_embeddings_model.xml", "config.json"),
)
_PROCESSOR = "preprocessor_config.json"
TRIAL = Chat(
    [{"role": "user", "content": IMAGE_MARK.format(0)}], images=[Pixels(64, 64, bytes(3 * 64 * 64))]
)


def is_vision_model(source: Source) -> bool:
    return Path(source.path).stem.lower() == "openvino_language_model"


def require_vision_files(source: Source) -> None:
    require_files(Path(source.path).parent, _FILES, "A vision-language model")
    if not (files := SideFiles(source)).find(_PROCESSOR):
        inside = "image_processor" in files.json("processor_config.json")
        advice = (
            "Save the image_processor object of processor_config.json under that name."
            if inside
            else "Copy it from the original model."
        )
        raise LoadError(f"'{_PROCESSOR}' is missing, so images would get the wrong size. {advice}")
    if source.settings.prompt_lookup:
        raise LoadError("A vision-language model cannot use prompt_lookup. Turn it off.")


def needs_parts(template: str, special_tokens: dict[str, str]) -> bool:
    """Some templates, such as LLaVA's, leave out a message whose content is plain text."""
    values = special_tokens | {"messages": [{"role": "user", "content": "Chianti"}]}
    try:
        return "Chianti" not in templates.render(template, values)
    except BadRequest:
        return True


def without_marks(text: str) -> str:
    return re.sub(IMAGE_MARK.format(r"\d+"), "", text)


def as_parts(messages: list[Json]) -> list[Json]:
    return [each | {"content": [{"type": "text", "text": each["content"]}]} for each in messages]


def pipeline_inputs(
    text: str, images: list[Pixels], metadata: GenerationMetadata, vocabulary: Vocabulary
) -> tuple[str, list[Any]]:
    """GenAI adds the tokenizer's start token to every prompt, so the template's own is removed."""
    if (start := metadata.special_tokens.get("bos_token", "")) and vocabulary.encode("", True)[
        :1
    ] == vocabulary.encode(start, False):
        text = text.removeprefix(start)
    arrays = (
        np.frombuffer(each.rgb, np.uint8).reshape(1, each.height, each.width, 3) for each in images
    )
    return text, [ov.Tensor(array.copy()) for array in arrays]
