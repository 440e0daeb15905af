"""Models that turn an image into vectors, such as DINOv2. They report the kind tensor."""

from __future__ import annotations

from typing import TYPE_CHECKING

from inference.engine.kind import Host, TaskKind
from registry.contract.kinds import TASK_ROUTE, TENSOR, Example, Panel

if TYPE_CHECKING:
    from inference.engine.check import Candidate
    from inference.engine.interfaces import Loaded
    from registry.contract.specs import ModelInfo, Spec

_EXAMPLE = Example(
    TASK_ROUTE,
    {},
    'image = base64.b64encode(open("photo.jpg", "rb").read()).decode()\n'
    "print(client.feature_extraction(image).shape)",
    imports=("import base64",),
    upload="photo.jpg",
)


class ImageFeatureKind(TaskKind):
    task = "image-feature-extraction"

    def summary(self, info: ModelInfo) -> str:
        height, width = info.metadata["recipe"]["size"]
        return f"Turns images into vectors, at {width} by {height} pixels."

    def example(self, info: ModelInfo) -> Example:
        return _EXAMPLE

    def panels(self, info: ModelInfo) -> list[Panel]:
        return [self.panel("Similarity", "similarity.js", "similarityPanel"), *super().panels(info)]

    def recognizes(self, candidate: Candidate) -> bool:
        from inference.kinds.image_features.extractor import gives_features

        return candidate.chosen_kind in ("", TENSOR) and gives_features(candidate.signature)

    def check(self, candidate: Candidate) -> ModelInfo:
        from inference.kinds.image_features.extractor import check_extractor

        return check_extractor(self.task, candidate)

    def load(self, spec: Spec, host: Host) -> Loaded:
        from inference.kinds.image_features.extractor import Extractor

        return Extractor(spec, host)


KIND = ImageFeatureKind()
