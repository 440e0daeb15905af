"""preprocessor_config.json, with what it leaves to the defaults of transformers' classes."""

import re
from typing import Annotated, Any

import msgspec
from msgspec import Meta

from inference.engine.errors import LoadError
from inference.engine.side_files import SideFiles

FILE = "preprocessor_config.json"
IMAGENET = {"image_mean": [0.485, 0.456, 0.406], "image_std": [0.229, 0.224, 0.225]}

_Edge = Annotated[int, Meta(ge=1, le=4096)]
# Not a tuple: in a union with a bounded number, that makes msgspec crash the garbage collector.
_Pair = Annotated[list[_Edge], Meta(min_length=2, max_length=2)]
_Number = Annotated[float, Meta(ge=-1e6, le=1e6)]
_Positive = Annotated[float, Meta(ge=1e-6, le=1e6)]


class Edges(msgspec.Struct, forbid_unknown_fields=True):
    height: _Edge | None = None
    width: _Edge | None = None
    shortest_edge: _Edge | None = None
    longest_edge: _Edge | None = None


class Processor(msgspec.Struct, kw_only=True):
    family: str = ""
    default_to_square: bool = True  # Whether a lone number as the size means both edges.
    do_resize: bool = True
    size: _Edge | _Pair | Edges | None = None
    max_size: _Edge | None = None  # In older files of detectors, the longest edge.
    resample: Annotated[int, Meta(ge=0, le=5)] = 2
    crop_pct: Annotated[float, Meta(ge=0.1, le=2)] | None = None
    do_center_crop: bool = False
    crop_size: _Edge | _Pair | Edges | None = None
    do_rescale: bool = True
    rescale_factor: _Positive = 1 / 255
    rescale_offset: bool = False
    do_normalize: bool = True
    image_mean: _Number | list[_Number] = 0.5
    image_std: _Positive | list[_Positive] = 0.5
    include_top: bool = False  # EfficientNet's: it divides by the deviation once more.
    do_flip_channel_order: bool = False


_BICUBIC = {"size": 224, "resample": 3}
_CROPPED = _BICUBIC | {"default_to_square": False, "do_center_crop": True, "crop_size": 224}
_CLIP = _CROPPED | {
    "image_mean": [0.48145466, 0.4578275, 0.40821073],
    "image_std": [0.26862954, 0.26130258, 0.27577711],
}
_BGR = {"do_normalize": False, "do_flip_channel_order": True}
_MOBILENET = _CROPPED | {"size": 256, "resample": 2}
_DETR = IMAGENET | {"size": 800, "max_size": 1333, "default_to_square": False}
_FAMILIES: dict[str, dict[str, Any]] = {
    **dict.fromkeys(("conditionaldetr", "deformabledetr", "detr", "yolos"), _DETR),
    "rtdetr": IMAGENET | {"size": 640, "do_normalize": False},
    "timm": _CROPPED,
    "beit": _BICUBIC | {"crop_size": 224},
    "bit": _CLIP,
    "clip": _CLIP,
    "convnext": _BICUBIC | {"size": 384, "default_to_square": False, "crop_pct": 0.875},
    "deit": _CROPPED | {"size": 256, "default_to_square": True},
    "efficientnet": _BICUBIC | {"size": 346, "crop_size": 289, "include_top": True},
    "levit": _CROPPED | IMAGENET | {"crop_pct": 0.875},
    "mobilenetv1": _MOBILENET,
    "mobilenetv2": _MOBILENET,
    "mobilevit": _CROPPED | _BGR | {"crop_size": 256},
    "poolformer": _CROPPED | IMAGENET | {"crop_pct": 0.9},
    "pvt": _BICUBIC | IMAGENET,
    "segformer": IMAGENET | {"size": 512},
    "siglip": _BICUBIC,
    "vit": {"size": 224},
}
# Older files name no class, and config.json's model_type decides.
_FAMILY_OF_MODEL_TYPE = {
    **dict.fromkeys(("convnextv2", "cvt", "regnet", "resnet"), "convnext"),
    **dict.fromkeys(("dinov2", "focalnet", "hiera"), "bit"),
    **dict.fromkeys(("dinat", "swiftformer", "swin", "swinv2", "vitmsn"), "vit"),
    "data2vecvision": "beit",
    "mobilevitv2": "mobilevit",
}


def read_processor(files: SideFiles) -> tuple[Processor, str]:
    """Also returns a warning, which may be empty."""
    given = _without_nulls(files.json(FILE))
    named = given.get("image_processor_type") or given.get("feature_extractor_type")
    name = str(named or files.json("config.json").get("model_type"))
    family = re.sub(r"(imageprocessor|featureextractor).*|[-_]", "", name.lower())
    family = _FAMILY_OF_MODEL_TYPE.get(family, family)
    # For an unknown processor class, only the steps that the file names are applied.
    plain = {
        "do_center_crop": "crop_size" in given,
        "do_normalize": "image_mean" in given or "image_std" in given,
    }
    defaults = _FAMILIES.get(family, plain)
    if family in _FAMILIES and "crop_pct" not in defaults:
        given.pop("crop_pct", None)  # Its class would not read it.
    try:
        processor = msgspec.convert(defaults | given | {"family": family}, Processor, strict=False)
    except (msgspec.ValidationError, UnicodeError) as error:
        raise LoadError(f"'{FILE}' cannot be followed: {str(error)[:200]!a}.") from None
    if named and family not in _FAMILIES:
        return processor, (
            f"'{FILE}' is for {name[:100]!a}, whose own steps are not known here. Only its sizes, "
            "scale, mean and deviation are applied."
        )
    return processor, ""


def _without_nulls(fields: dict[str, Any]) -> dict[str, Any]:
    """A null switches a step off, and otherwise leaves the choice to the class."""
    kept: dict[str, Any] = {}
    for name, value in fields.items():
        if isinstance(value, dict):
            kept[name] = {key: size for key, size in value.items() if size is not None}
        elif value is not None:
            kept[name] = value
        elif name.startswith("do_"):
            kept[name] = False
    return kept
