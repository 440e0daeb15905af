"""Converts the models of images that optimum-intel does not: detectors, encoders and timm's."""

import json
import math
from pathlib import Path
from typing import Any

from inference.engine.runtime import ov
from registry.errors import Rejected
from registry.importers import checkpoints

_FILTERS = {"nearest": 0, "lanczos": 1, "bilinear": 2, "bicubic": 3}  # Pillow's numbers.
_OUTPUTS = {
    checkpoints.DETECTION_TASK: ("logits", "pred_boxes"),
    checkpoints.IMAGE_FEATURES_TASK: ("last_hidden_state", "pooler_output", "image_embeds"),
}


def export_transformers(model: Any, task: str, folder: Path, output: Path, weights: str) -> None:
    import torch
    import transformers
    from PIL import Image

    processor = transformers.AutoImageProcessor.from_pretrained(folder, trust_remote_code=False)
    pixels = processor([Image.new("RGB", (640, 480))] * 2, return_tensors="pt")["pixel_values"]
    model.float().set_attn_implementation("eager")
    with torch.no_grad():
        given = model(pixel_values=pixels[:1])
    names = [name for name in _OUTPUTS[task] if given.get(name) is not None]
    # A detector sees each image in its own proportions.
    varies = task == checkpoints.DETECTION_TASK and pixels.shape[2] != pixels.shape[3]
    open_axes = (0, 2, 3) if varies else (0,)
    _export(
        model,
        lambda x: [*map(model(pixel_values=x).get, names)],
        pixels,
        open_axes,
        names,
        output,
        weights,
    )


def export_timm(config: dict[str, Any], folder: Path, output: Path, weights: str) -> None:
    import safetensors.torch
    import timm
    import torch

    name, arguments = str(config["architecture"]), config.get("model_args") or {}
    # Other names and arguments would make timm open a file or the hub.
    if not (name.isidentifier() and timm.is_model(name)):
        raise Rejected(f"timm does not know the architecture '{name[:100]}'.")
    if unsafe := [
        key for key in arguments if key.startswith(("pretrained", "checkpoint", "cache"))
    ]:
        raise Rejected(f"model_args in config.json has '{unsafe[0][:100]}'. Remove it.")
    stated = config["pretrained_cfg"]
    own = {key: config[key] for key in ("num_classes", "global_pool") if key in config}
    model = timm.create_model(name, pretrained=False, **(own | arguments))
    model.load_state_dict(safetensors.torch.load_file(folder / "model.safetensors"))
    pixels = torch.zeros(2, *stated["input_size"])
    _export(
        model,
        lambda x: [model(x)],
        pixels,
        (0,),
        ["logits" if model.num_classes else "pooler_output"],
        output,
        weights,
    )
    written = {"preprocessor_config.json": _timm_processor(stated)}
    if model.num_classes:
        written["config.json"] = config | {
            "id2label": dict(enumerate(_timm_labels(config, model.num_classes)))
        }
    for file, content in written.items():
        (output / file).write_text(json.dumps(content, indent=2), "utf-8")


def _export(
    model: Any,
    run: Any,
    pixels: Any,
    open_axes: tuple[int, ...],
    names: list[str],
    output: Path,
    weights: str,
) -> None:
    """With torch.export, since tracing fails on the attention masks of transformers 5."""
    import torch

    class Wrapper(torch.nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.model = model.float().eval()

        def forward(self, pixel_values: Any) -> Any:
            return tuple(run(pixel_values))

    axes = dict.fromkeys(open_axes, torch.export.Dim.AUTO)
    with torch.no_grad():
        graph = ov.convert_model(torch.export.export(Wrapper(), (pixels,), dynamic_shapes=(axes,)))
    for port, name in zip(graph.outputs, names, strict=True):
        port.get_tensor().set_names({name})
    if weights != "fp16":
        import nncf

        options = (
            {"mode": nncf.CompressWeightsMode.INT4_ASYM, "group_size": -1}
            if weights == "int4"
            else {}
        )
        graph = nncf.compress_weights(graph, **options)
    ov.save_model(graph, output / "openvino_model.xml")


def _timm_processor(stated: dict[str, Any]) -> dict[str, Any]:
    """timm's own preprocessing, in the terms of preprocessor_config.json."""
    _, height, width = stated["input_size"]
    mode, share = stated.get("crop_mode") or "center", stated.get("crop_pct") or 0.875
    rows, columns = math.floor(height / share), math.floor(width / share)
    if mode != "squash" and (mode != "center" or height != width):
        raise Rejected(
            f"timm's crop_mode '{str(mode)[:50]}' cannot be followed at {width} by {height}."
        )
    return {
        "image_processor_type": "TimmImageProcessor",
        "size": {"height": rows, "width": columns} if mode == "squash" else {"shortest_edge": rows},
        "crop_size": {"height": height, "width": width},
        "resample": _FILTERS[stated.get("interpolation", "bicubic")],
        "image_mean": stated["mean"],
        "image_std": stated["std"],
    }


def _timm_labels(config: dict[str, Any], count: int) -> list[str]:
    import timm.data

    if names := config.get("label_names") or config["pretrained_cfg"].get("label_names"):
        return list(names)
    if subset := timm.data.infer_imagenet_subset({"num_classes": count}):
        return list(timm.data.ImageNetInfo(subset).label_descriptions())
    return [f"LABEL_{number}" for number in range(count)]
