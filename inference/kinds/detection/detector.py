"""A loaded object detector. It still answers tensor requests, through the same queue."""

import asyncio
from functools import partial

import msgspec
import numpy as np

from inference.engine.check import Candidate
from inference.engine.errors import ServingError
from inference.engine.execution.servable import Servable
from inference.engine.interfaces import Detects
from inference.engine.kind import NO_HOST, Host
from inference.engine.media import pictures
from inference.engine.media.image_batches import ImageBatches, ImageOutputs
from inference.engine.task_check import check_task
from inference.engine.tasks import Detection, Images
from inference.kinds.detection import detr, ultralytics
from inference.kinds.detection.metadata import DetectorMetadata
from registry.contract.specs import ModelInfo, Spec


class Detector(Servable, Detects):
    def __init__(self, spec: Spec, host: Host = NO_HOST) -> None:
        self._metadata = metadata = msgspec.convert(spec.info.metadata, DetectorMetadata)
        is_detr = metadata.head in ("softmax", "sigmoid")
        outputs = detr.OUTPUTS if is_detr else (spec.info.signature.outputs[0].name,)
        self._boxes = detr.boxes if is_detr else ultralytics.boxes
        self._images = ImageBatches(spec, outputs, metadata.recipe)
        super().__init__(spec, host)

    async def detect(self, images: Images, threshold: float | None) -> list[list[Detection]]:
        if threshold is None:
            threshold = self.spec.source.settings.detection_threshold or self._metadata.threshold
        results = await self._images.run(self, images)
        return await asyncio.to_thread(lambda: [self._read(each, threshold) for each in results])

    def _read(self, result: ImageOutputs, threshold: float) -> list[Detection]:
        corners, scores, classes = self._boxes(
            self._metadata, result.outputs, result.size, threshold
        )
        labels = self._metadata.labels
        if not np.isfinite(corners).all() or not set(classes.tolist()) <= set(range(len(labels))):
            raise ServingError("The model gave a box that is not a number, or that has no label.")
        rows = zip(classes.tolist(), scores.tolist(), corners.tolist(), strict=True)
        return [Detection(labels[number], score, tuple(box)) for number, score, box in rows]


def check_detector(task: str, candidate: Candidate) -> ModelInfo:
    read = detr.read_metadata if detr.fits(candidate.signature) else ultralytics.read_metadata
    return check_task(
        task,
        candidate,
        partial(read, candidate.source),
        Detector,
        lambda detector: detector.detect([pictures.blank()], 0),
    )
