"""Copies a save_pretrained folder for conversion, leaving out code, pickles and outside paths.

transformers opens whatever a configuration names, and builds what it finds into the result.
"""

import json
import re
from codecs import BOM_UTF8
from pathlib import Path
from typing import Any

from registry.errors import Rejected
from registry.importers.checkpoints import read_config
from registry.importers.folder import files_in
from registry.importers.text_files import is_needed_to_convert

_INDEX = "model.safetensors.index.json"
_CONFIGURATIONS = ("config.json", "special_tokens_map.json", "chat_template.json")  # Endings.
_TEXT_KEY = re.compile(
    r".*_(tokens?|prompt)|added_tokens_decoder|id2label|labels|chat_template|stop_strings|never_split"
)
_ELSEWHERE = re.compile(r"^[/~]|://|(^|/)\.\.(/|$)")


def make(folder: Path, clean: Path) -> list[str]:
    """Returns the copied files' names. Relative paths stay in the configurations, so the conversion
    must run in an empty working folder."""
    names = [path.relative_to(folder).as_posix() for path in files_in(folder)]
    names = [name for name in names if is_needed_to_convert(name)]
    for name in names:
        (copy := clean / name).parent.mkdir(parents=True, exist_ok=True)
        if name.endswith((".safetensors", ".model")):
            copy.symlink_to(folder / name)
        elif name.endswith(_CONFIGURATIONS):
            config = read_config(folder / name)
            _check_template_names(name, config.get("chat_template"))
            copy.write_text(json.dumps(_without_paths(config), indent=2), "utf-8")
        else:
            copy.write_bytes((folder / name).read_bytes().removeprefix(BOM_UTF8))
    _check_weights(clean, names)
    _check_vocabulary(clean, names)
    return names


def _without_paths(value: Any) -> Any:
    """Paths are dropped and not refused, since many models keep paths of their author's machine."""
    if isinstance(value, list):
        return [_without_paths(each) for each in value if not _leads_elsewhere(each)]
    if not isinstance(value, dict):
        return value
    return {
        key: each if _TEXT_KEY.fullmatch(key) else _without_paths(each)
        for key, each in value.items()
        if _TEXT_KEY.fullmatch(key) or not _leads_elsewhere(each)
    }


def _leads_elsewhere(value: object) -> bool:
    return isinstance(value, str) and bool(_ELSEWHERE.search(value))


def _check_template_names(file: str, templates: object) -> None:
    """transformers saves each named template under its name, so a name must not be a path."""
    if isinstance(templates, list):
        templates = {str(each.get("name")): each for each in templates if isinstance(each, dict)}
    for name in templates if isinstance(templates, dict) else ():
        if "/" in name:
            raise Rejected(f"'{file}' calls a chat template '{name[:200]}'. Leave out the '/'.")


def _check_weights(clean: Path, names: list[str]) -> None:
    if _INDEX in names:
        shards = read_config(clean / _INDEX).get("weight_map")
        for shard in shards.values() if isinstance(shards, dict) else ():
            if shard not in names or not shard.endswith(".safetensors"):
                raise Rejected(
                    f"'{_INDEX}' names '{str(shard)[:200]}', which did not come with it."
                )
    elif "model.safetensors" not in names:
        raise Rejected(f"The folder needs model.safetensors, or its parts and {_INDEX}.")


def _check_vocabulary(clean: Path, names: list[str]) -> None:
    """transformers would open a string that stands in place of the vocabulary as a path."""
    if "vocab.json" in names:
        read_config(clean / "vocab.json")
    model = read_config(clean / "tokenizer.json").get("model") if "tokenizer.json" in names else {}
    if isinstance(model, dict) and any(isinstance(model.get(k), str) for k in ("vocab", "merges")):
        raise Rejected("'tokenizer.json' names a file in place of its vocabulary. Save it again.")
