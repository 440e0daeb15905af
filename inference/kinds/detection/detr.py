"""DETR's family, which gives class scores and a box for each of a fixed number of queries.

With the head `softmax`, a last class means "no object". With `sigmoid`, each class scores alone.
"""

import numpy as np
from msgspec.structs import replace

from inference.engine.datatypes import Tensor
from inference.engine.errors import LoadError
from inference.engine.labels import read_labels
from inference.engine.media.processors import FILE
from inference.engine.media.recipes import read_recipe
from inference.engine.scores import sigmoid, softmax
from inference.engine.side_files import SideFiles
from inference.kinds.detection.metadata import Boxes, DetectorMetadata, corners_of
from registry.contract.specs import ModelInfo, Signature, Source

OUTPUTS = ("logits", "pred_boxes")
MASK = "pixel_mask"


def fits(signature: Signature) -> bool:
    pixels = [spec for spec in signature.inputs if spec.name != MASK]
    return (
        len(pixels) == 1 and len(pixels[0].shape or ()) == 4 and all(map(signature.output, OUTPUTS))
    )


def read_metadata(source: Source, info: ModelInfo) -> tuple[DetectorMetadata, str]:
    files, logits = SideFiles(source), info.signature.output("logits")
    labels, origin = read_labels(files)
    if not (labels and files.find(FILE)):
        raise LoadError(f"Upload it with '{FILE}', and a config.json that has id2label.")
    width = logits.shape[-1] if logits and logits.shape else None
    if width and width.fixed:
        has_none_class = width.low == len(labels) + 1
        if not has_none_class and width.low != len(labels):
            raise LoadError(f"'{origin}' has {len(labels)} labels, but it scores {width.low}.")
    else:
        has_none_class = files.json("config.json").get("model_type") in (
            "detr",
            "table-transformer",
            "yolos",
        )
    pixels = tuple(spec for spec in info.signature.inputs if spec.name != MASK)
    recipe, warning = read_recipe(
        files,
        ModelInfo(signature=replace(info.signature, inputs=pixels)),
        source.settings,
        whole=True,
    )
    metadata = DetectorMetadata(
        head="softmax" if has_none_class else "sigmoid", labels=labels, recipe=recipe, threshold=0.5
    )
    return metadata, warning


def boxes(
    metadata: DetectorMetadata, outputs: list[Tensor], size: tuple[int, int], threshold: float
) -> Boxes:
    logits, centred = outputs
    if metadata.head == "softmax":
        table = softmax(logits)[:, :-1]
        queries, classes = np.arange(len(table)), table.argmax(axis=1)
    else:
        table = sigmoid(logits)
        queries, classes = np.divmod(
            (-table.ravel()).argsort(kind="stable")[: len(table)], table.shape[1]
        )
    kept = (scores := table[queries, classes]) > threshold
    return Boxes(corners_of(centred[queries[kept]]) * np.tile(size, 2), scores[kept], classes[kept])
