"""Ultralytics' ONNX exports, which describe themselves in the file's metadata.

With the head `anchors`, a column holds a box and class scores, and overlaps remain to be removed.
With `finished`, a row holds a box's corners, its score and its class.
"""

import ast
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from inference.engine.datatypes import Tensor
from inference.engine.errors import LoadError
from inference.engine.graph.onnx_files import outline
from inference.engine.labels import in_order, label_file, read_labels
from inference.engine.media.recipes import takes_images
from inference.engine.media.resizing import letterbox_place
from inference.engine.side_files import ONNX_METADATA, SideFiles
from inference.kinds.detection.metadata import Boxes, DetectorMetadata, corners_of
from registry.contract import runtimes
from registry.contract.classifier_metadata import ImageRecipe
from registry.contract.specs import ModelInfo, Source

_WITH_BOXES = ("detect", "segment", "pose")  # Their outputs begin alike.
# Ultralytics' own defaults.
_THRESHOLD, _MAX_OVERLAP, _MAX_BOXES = 0.25, 0.7, 300


def fits(source: Source) -> bool:
    stated = _stated(source)
    return stated.keys() >= {"names", "task", "imgsz"} and stated["task"] != "classify"


def read_metadata(source: Source, info: ModelInfo) -> tuple[DetectorMetadata, str]:
    stated, files = _stated(source), SideFiles(source)
    if stated["task"] not in _WITH_BOXES:
        raise LoadError(
            f"It was exported for '{stated['task'][:50]}', which gives no upright boxes."
        )
    if "detr" in stated.get("description", "").lower():
        raise LoadError("Ultralytics' RT-DETR is not known here. Use the one from transformers.")
    if not takes_images(info.signature) or set(runtimes.graph_edits(source.settings)) - {
        "shape",
        "batch_size",
    }:
        raise LoadError(
            "It must take its images as it was exported. Clear its layout and preprocessing."
        )
    names = {str(number): name for number, name in _literal(stated, "names", dict).items()}
    labels = read_labels(files)[0] if label_file(files) else in_order(names, "names")
    (height, width), axes = _literal(stated, "imgsz", list), info.signature.inputs[0].shape or ()
    size = axes[2].nearest(int(height)), axes[3].nearest(int(width))
    recipe = ImageRecipe(
        size=size,
        letterbox=True,
        scale=(1 / 255,) * axes[1].nearest(3),
        shift=(0,) * axes[1].nearest(3),
    )
    finished = stated.get("end2end") == "True" or "'nms': True" in stated.get("args", "")
    # Older exports do not say that they need no suppression, but their shape does.
    finished |= (info.signature.outputs[0].shape or ())[1:] == ((_MAX_BOXES,) * 2, (6, 6))
    return DetectorMetadata(
        head="finished" if finished else "anchors",
        labels=labels,
        recipe=recipe,
        threshold=_THRESHOLD,
    ), ""


def boxes(
    metadata: DetectorMetadata, outputs: list[Tensor], size: tuple[int, int], threshold: float
) -> Boxes:
    output = outputs[0].astype(np.float32)
    if metadata.head == "finished":
        rows = output[output[:, 4] > threshold]
        found = Boxes(rows[:, :4], rows[:, 4], rows[:, 5].astype(int))
    else:
        table = output[4 : 4 + len(metadata.labels)]
        kept = (scores := table.max(axis=0)) > threshold
        found = _without_overlaps(
            Boxes(corners_of(output[:4, kept].T), scores[kept], table[:, kept].argmax(axis=0))
        )
    scale, left, top = letterbox_place(size, metadata.recipe.size)
    corners = (found.corners - (left, top, left, top)) / scale
    return found._replace(corners=corners.clip(0, np.tile(size, 2)))


def _without_overlaps(found: Boxes) -> Boxes:
    """Non-maximum suppression, within each class."""
    corners, areas = found.corners, (found.corners[:, 2:] - found.corners[:, :2]).prod(axis=1)
    rest = (-found.scores).argsort(kind="stable")
    kept: list[int] = []
    while rest.size and len(kept) < _MAX_BOXES:
        best, rest = rest[0], rest[1:]
        kept.append(best)
        edges = np.minimum(corners[best, 2:], corners[rest, 2:]) - np.maximum(
            corners[best, :2], corners[rest, :2]
        )
        shared = edges.clip(0).prod(axis=1)
        overlaps = shared > _MAX_OVERLAP * (areas[best] + areas[rest] - shared)
        rest = rest[~(overlaps & (found.classes[rest] == found.classes[best]))]
    return Boxes(*(each[np.array(kept, int)] for each in found))


def _stated(source: Source) -> dict[str, str]:
    if outline.is_onnx(path := Path(source.path)):
        with suppress(OSError, ValueError), outline.opened(path) as graph:
            return graph.metadata()
    return {key: str(value) for key, value in SideFiles(source).json(ONNX_METADATA).items()}


def _literal(stated: dict[str, str], key: str, expected: type) -> Any:
    with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        if isinstance(value := ast.literal_eval(stated[key]), expected):
            return value
    raise LoadError(f"'{key}' in the file's metadata cannot be read. Export the model again.")
