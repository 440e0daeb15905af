"""The small files beside a model that say how to use it."""

import re
from pathlib import Path

from registry.importers.folder import files_in
from registry.importers.lfs import refuse_pointer

CONVERTED_TOKENIZERS = ("openvino_tokenizer.xml", "openvino_detokenizer.xml")
_SIDE_FILE = re.compile(
    r"(generation_|(pre|video_pre)?processor_|tokenizer_|sentence_bert_)?config\.json"
    r"|(tokenizer|special_tokens_map|added_tokens|normalizer|modules|chat_template)\.json"
    r"|(?i:labels\.(txt|json))"
    r"|chat_template\.jinja|additional_chat_templates/tool_use\.jinja"
    r"|\d+_\w+/(config\.json|model\.safetensors)"
)
_WEIGHTS = re.compile(r"model((\.safetensors)?-\d+-of-\d+)?\.safetensors")
_VOCABULARY = re.compile(
    r"vocab\.(txt|json)|merges\.txt|(tokenizer|spiece|sentencepiece\.bpe)\.model"
)
_OPENVINO = re.compile(
    r"openvino_(\w*model|(de)?tokenizer|postnet|vocoder)\.(xml|bin)|model_index\.json"
)


def is_side_file(name: str) -> bool:
    """`name` is a path below the model's folder."""
    return bool(_SIDE_FILE.fullmatch(name))


def is_weights(name: str) -> bool:
    return bool(_WEIGHTS.fullmatch(name))


def is_needed_to_convert(name: str) -> bool:
    """The allowed names include no code and no pickle."""
    known = any(pattern.fullmatch(name) for pattern in (_SIDE_FILE, _WEIGHTS, _VOCABULARY))
    return known or name == "model.safetensors.index.json"


def lower_case_names(root: Path) -> None:
    """Renames known files to lower case, since libraries find them by their exact names."""
    for path in files_in(root):
        name = path.name.lower()
        if (is_needed_to_convert(name) or _OPENVINO.fullmatch(name)) and (
            name != path.name and not path.with_name(name).exists()
        ):
            path.rename(path.with_name(name))


def refuse_pointers(root: Path, *, converting: bool) -> None:
    for path in files_in(root):
        if (is_needed_to_convert if converting else is_side_file)(path.name):
            refuse_pointer(path)
