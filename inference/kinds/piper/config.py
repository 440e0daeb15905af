"""The NAME.onnx.json that comes with each of Piper's voices."""

from pathlib import Path
from typing import Annotated, Literal

import msgspec
from msgspec import Meta

from inference.engine.errors import LoadError
from inference.engine.side_files import SideFiles
from registry.contract.specs import Source

_Scale = Annotated[float, Meta(ge=0, le=10)]


class _Audio(msgspec.Struct):
    sample_rate: Annotated[int, Meta(ge=4000, le=192_000)]


class _Espeak(msgspec.Struct):
    voice: Annotated[str, Meta(pattern=r"\A\w[\w+-]{0,40}\Z")] = "en-us"  # Never a path or a flag.


class _Inference(msgspec.Struct):
    noise_scale: _Scale = 0.667
    length_scale: _Scale = 1.0
    noise_w: _Scale = 0.8


class VoiceConfig(msgspec.Struct):
    audio: _Audio
    phoneme_id_map: dict[str, list[int]]
    phoneme_type: Literal["espeak", "text"] = "espeak"
    phoneme_map: dict[str, list[str]] = {}
    speaker_id_map: dict[str, int] = {}
    espeak: _Espeak = msgspec.field(default_factory=_Espeak)
    inference: _Inference = msgspec.field(default_factory=_Inference)


def read_config(source: Source) -> VoiceConfig:
    files, path = SideFiles(source), Path(source.path)
    # A browser may save the file under another name, so a lone JSON file is taken too.
    others = [each.name for each in path.parent.iterdir() if each.suffix.lower() == ".json"]
    name = files.spelling(f"{path.name}.json".lower()) or (others[0] if len(others) == 1 else "")
    if not name:
        raise LoadError(f"'{path.name}.json' is missing. Upload it together with the voice.")
    try:
        config = msgspec.convert(files.json(name), VoiceConfig)
    except msgspec.ValidationError as error:
        raise LoadError(f"'{name}' is not the configuration of a Piper voice: {error}.") from None
    if (chosen := source.settings.default_voice) not in ("", *config.speaker_id_map):
        raise LoadError(f"default_voice is '{chosen}', but '{name}' has no such speaker.")
    return config
