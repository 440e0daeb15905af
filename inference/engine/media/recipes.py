"""Fits the preprocessing that a model's files ask for to the input that its graph has."""

from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from inference.engine.datatypes import FLOATS
from inference.engine.errors import LoadError
from inference.engine.media.processors import FILE, IMAGENET, Edges, Processor, read_processor
from inference.engine.side_files import SideFiles
from registry.contract import preprocessing, shapes
from registry.contract.classifier_metadata import ImageRecipe, Size
from registry.contract.serving import Settings
from registry.contract.specs import ModelInfo, Signature

_USUAL_EDGE = 224
_CONVNEXT_STRETCHES_FROM = 384


def takes_images(signature: Signature) -> bool:
    return len(signature.inputs) == 1 and len(signature.inputs[0].shape or ()) == 4


def read_recipe(
    files: SideFiles, info: ModelInfo, settings: Settings, *, whole: bool = False
) -> tuple[ImageRecipe, str]:
    """Also returns a warning, which may be empty. With `whole`, nothing is cropped away."""
    (spec,) = info.signature.inputs
    layout = _layout(info, settings)
    axes = dict(zip(layout, spec.shape or (), strict=True))
    channels = axes["C"].nearest(3)
    if channels not in (1, 3) or spec.datatype not in (*FLOATS, "UINT8"):
        raise LoadError(
            f"Input '{spec.name}' is {spec.datatype} {spec.shape_text}, read as {layout}. Images "
            "need 1 or 3 channels, of UINT8 or floating point. If the order is wrong, set layout."
        )

    def allowed(size: Size) -> Size:
        return axes["H"].nearest(size[0]), axes["W"].nearest(size[1])

    usual = allowed((_USUAL_EDGE, _USUAL_EDGE))
    # A graph that takes bytes does its own arithmetic on them, as does one with these settings.
    as_bytes = spec.datatype == "UINT8" or bool(settings.mean or settings.scale)
    if files.find(FILE):
        processor, warning = read_processor(files)
    else:
        processor, warning = _guess(usual, channels, as_bytes)
    is_fixed = axes["H"].fixed and axes["W"].fixed
    recipe, remark = (
        (_whole(processor, usual, is_fixed), "") if whole else _geometry(processor, usual)
    )
    warnings = [warning, "" if is_fixed else remark]
    if (size := allowed(recipe.size)) != recipe.size:
        if not settings.shape:
            warnings.append(
                f"'{FILE}' asks for images of {_text(recipe.size)}, but they are made "
                f"{_text(size)}, as the graph demands."
            )
        recipe = _rescaled(recipe, size)
    if as_bytes and settings.precision and not (settings.mean or settings.scale):
        warnings.append("Images reach the model as 0 to 255, unless you set mean and scale too.")
    scale, shift = ((1,) * channels, (0,) * channels) if as_bytes else _colours(processor, channels)
    recipe = replace(recipe, scale=scale, shift=shift, layout=layout)
    colours = preprocessing.parse_color_format(settings.color_format)
    bgr = colours.client == "BGR" if colours else processor.do_flip_channel_order
    recipe = replace(
        recipe, resample=processor.resample, bgr=bgr, round_crop=processor.family == "timm"
    )
    return recipe, " ".join(filter(None, warnings))


def _layout(info: ModelInfo, settings: Settings) -> str:
    (spec,) = info.signature.inputs
    layouts = shapes.per_tensor(settings.layout, shapes.parse_layout)
    # The setting may use the name from before mapping_config.json; the signature then has it.
    renamed = shapes.Layout(spec.layout, "") if layouts and spec.layout else None
    if chosen := layouts.get(spec.name) or layouts.get(None) or renamed:
        if sorted(chosen.client) != sorted("NCHW"):
            if "C" in chosen.client:
                return "NHWC" if chosen.client.endswith("C") else "NCHW"
        elif chosen.client.startswith("N"):
            return chosen.client
        else:
            raise LoadError(f"Its layout is {chosen.client}, but the batch axis must come first.")
    # Where the graph leaves its axes open, the shape that ran tells them apart.
    ran = info.warmup_shapes[0] if info.warmup_shapes else ()
    for sizes in ([axis.low if axis.fixed else 0 for axis in spec.shape or ()], ran):
        for channels in (3, 1):
            if sizes and channels in (sizes[1], sizes[3]):
                return "NCHW" if sizes[1] == channels else "NHWC"
    return "NCHW"


def _guess(size: Size, channels: int, as_bytes: bool) -> tuple[Processor, str]:
    processor, values = Processor(size=list(size), do_normalize=False), "scaled to between 0 and 1"
    if as_bytes:
        values = "passed on as bytes"
    elif channels == 3:
        processor = replace(processor, do_normalize=True, **IMAGENET)
        values = "normalized as for ImageNet"
    return processor, (
        f"'{FILE}' is missing, so images are stretched to {_text(size)} and {values}. If the "
        "model was trained otherwise, its answers will be wrong: upload it with that file."
    )


def _whole(processor: Processor, usual: Size, is_fixed: bool) -> ImageRecipe:
    size, edge = _size(processor.size or usual, processor.default_to_square)
    if is_fixed or not edge:
        return ImageRecipe(size=usual if is_fixed else size, stretch_to=usual if is_fixed else size)
    stated = processor.size.longest_edge if isinstance(processor.size, Edges) else None
    longest = stated or processor.max_size or 2 * edge
    return ImageRecipe(size=(edge, longest), shortest_edge=edge, longest_edge=longest)


def _geometry(processor: Processor, usual: Size) -> tuple[ImageRecipe, str]:
    """Also says so if transformers would give the model images of varying sizes."""
    size, edge = _size(processor.size or usual, processor.default_to_square)
    crop = _size(processor.crop_size or size, True)[0] if processor.do_center_crop else None
    if not processor.do_resize:
        if crop:
            return ImageRecipe(size=crop), ""
        remark = f"'{FILE}' fixes no size, so images are stretched to {_text(size)}."
        return ImageRecipe(size=size, stretch_to=size), remark
    if processor.family == "convnext" and edge >= _CONVNEXT_STRETCHES_FROM:
        return ImageRecipe(size=crop or size, stretch_to=size), ""
    if share := processor.crop_pct:
        if size[0] == size[1]:
            return ImageRecipe(size=crop or size, shortest_edge=int(size[0] / share)), ""
        larger = int(size[0] / share), int(size[1] / share)
        return ImageRecipe(size=crop or size, stretch_to=larger), ""
    if not edge:
        return ImageRecipe(size=crop or size, stretch_to=size), ""
    remark = f"'{FILE}' fixes only the shorter edge, so the central {_text(size)} are cut out."
    return ImageRecipe(size=crop or size, shortest_edge=edge), "" if crop else remark


def _size(given: int | Sequence[int] | Edges, square: bool) -> tuple[Size, int]:
    """The size, and the shortest edge if that is all that was given."""
    if isinstance(given, int):
        return (given, given), 0 if square else given
    if not isinstance(given, Edges):
        return (given[0], given[1]), 0
    if given.shortest_edge:
        return _size(given.shortest_edge, square=False)
    if not (given.height and given.width):
        raise LoadError(f"A size in '{FILE}' needs height and width, or shortest_edge.")
    return (given.height, given.width), 0


def _rescaled(recipe: ImageRecipe, size: Size) -> ImageRecipe:
    """For another size of input, with the same share of the picture cut away."""
    down, across = size[0] / recipe.size[0], size[1] / recipe.size[1]
    stretch = recipe.stretch_to
    if stretch:
        stretch = max(1, round(stretch[0] * down)), max(1, round(stretch[1] * across))
    edge = round(recipe.shortest_edge * max(down, across))
    return replace(recipe, size=size, stretch_to=stretch, shortest_edge=edge)


def _colours(processor: Processor, channels: int) -> tuple[tuple[float, ...], tuple[float, ...]]:
    """Rescaling and normalizing, folded into one product and one sum."""
    scale, shift = np.ones(channels), np.zeros(channels)
    mean, deviation = np.array(processor.image_mean), np.array(processor.image_std)
    if processor.do_rescale:
        scale, shift = scale * processor.rescale_factor, shift - processor.rescale_offset
    if processor.do_normalize:
        if not {mean.size, deviation.size} <= {1, channels}:
            raise LoadError(
                f"image_mean and image_std in '{FILE}' need one number for each channel, and the "
                f"model's input has {channels}."
            )
        scale, shift = scale / deviation, (shift - mean) / deviation
    if processor.include_top:
        scale, shift = scale / deviation, shift / deviation
    return tuple(scale.tolist()), tuple(shift.tolist())


def _text(size: Size) -> str:
    return f"{size[1]} by {size[0]} pixels"
