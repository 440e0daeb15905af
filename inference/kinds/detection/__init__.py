"""Object detectors: DETR's family, and Ultralytics' ONNX exports. They report the kind tensor."""

from __future__ import annotations

from typing import TYPE_CHECKING

from inference.engine.kind import Host, TaskKind
from registry.contract.kinds import DETECTOR, TASK_ROUTE, TENSOR, Example, Panel

if TYPE_CHECKING:
    from inference.engine.check import Candidate
    from inference.engine.interfaces import Loaded
    from registry.contract.specs import ModelInfo, Spec

_EXAMPLE = Example(
    TASK_ROUTE, {}, 'print(client.object_detection("photo.jpg"))', upload="photo.jpg"
)


class DetectionKind(TaskKind):
    task = "object-detection"
    groups = (DETECTOR,)

    def summary(self, info: ModelInfo) -> str:
        return f"Finds objects in images, with {len(info.metadata['labels'])} labels."

    def example(self, info: ModelInfo) -> Example:
        return _EXAMPLE

    def panels(self, info: ModelInfo) -> list[Panel]:
        return [self.panel("Objects", "boxes.js", "detectionPanel"), *super().panels(info)]

    def recognizes(self, candidate: Candidate) -> bool:
        from inference.kinds.detection import detr, ultralytics

        if candidate.chosen_kind not in ("", TENSOR):
            return False
        return detr.fits(candidate.signature) or ultralytics.fits(candidate.source)

    def check(self, candidate: Candidate) -> ModelInfo:
        from inference.kinds.detection.detector import check_detector

        return check_detector(self.task, candidate)

    def load(self, spec: Spec, host: Host) -> Loaded:
        from inference.kinds.detection.detector import Detector

        return Detector(spec, host)


KIND = DetectionKind()
