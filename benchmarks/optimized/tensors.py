"""The MLP and ResNet-50."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import openvino as ov

from benchmarks import models
from benchmarks.comparison import Comparison
from benchmarks.optimized import making, photos
from benchmarks.results.table import Progress, Table
from benchmarks.workloads import WORKLOADS


class Optimized(Comparison):
    def __init__(self, name: str, *, max_drop: float, target: float) -> None:
        work = WORKLOADS[name]
        summary = f"{work.summary}, optimized"
        super().__init__(replace(work, summary=summary, target=target, mlserver=()))
        self._name, self._max_drop = name, max_drop

    def our_model(self) -> Path:
        original = models.prepare(self._name).parent
        return making.optimized(self._name, original, self._test_set, self._max_drop) / "model.xml"

    def compare(self, *, rounds: int, seconds: int, progress: Progress) -> list[Table]:
        notes = [making.summary(self.our_model().parent)]
        if self._name == "resnet":
            notes.append(photos.labels_kept(models.prepare(self._name), self.our_model()))
        tables = super().compare(rounds=rounds, seconds=seconds, progress=progress)
        return [
            *tables,
            Table(f"{tables[0].title}: its answers", ("Found",), [(n,) for n in notes], {}),
        ]

    def _test_set(self, folder: Path) -> Path:
        """The original's own choices are the labels, so that answers are compared as classes."""
        if self._name == "resnet":
            rows = photos.crops(photos.CALIBRATION, 200)
        else:
            rows = np.random.default_rng(1).standard_normal((600, 784), dtype=np.float32)
        model = ov.Core().compile_model(models.prepare(self._name), "CPU")
        labels = np.array([model(row[None])[0].argmax() for row in rows])
        np.savez(path := folder / "examples.npz", x=rows, y=labels)
        return path
