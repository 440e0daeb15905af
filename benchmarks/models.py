"""The IR files that both sides run. Each has one FP32 input and one FP32 output."""

import sys
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import openvino as ov
from openvino import opset13 as ops

from benchmarks import CACHE, processes

INPUT = "input"
OUTPUT = "output"


def prepare(name: str) -> Path:
    """Return the path of a workload's `.xml` file, which is built on first use."""
    folder = CACHE / "models" / name
    if not folder.exists():
        folder.parent.mkdir(parents=True, exist_ok=True)
        # The rename keeps an interrupted build from passing for a model.
        with TemporaryDirectory(dir=folder.parent) as scratch:
            draft = Path(scratch) / name
            draft.mkdir()
            _build(name, draft / "model.xml")
            draft.rename(folder)
    return folder / "model.xml"


def save(model: ov.Model, xml: Path) -> None:
    model.input().get_tensor().set_names({INPUT})
    model.output().get_tensor().set_names({OUTPUT})
    ov.save_model(model, xml, compress_to_fp16=False)


def _build(name: str, xml: Path) -> None:
    if name == "resnet":
        # A process of its own keeps PyTorch's threads and memory out of the measurements.
        command = [sys.executable, "-m", "benchmarks.export_resnet", str(xml)]
        processes.run(command, what="Exporting ResNet-50 with torch and transformers", timeout=1800)
    else:
        save({"tiny": _tiny, "mlp": _mlp, "binary": _channel_means}[name](), xml)


def _tiny() -> ov.Model:
    rows = ops.parameter([-1, 16], np.float32)
    return ov.Model(ops.add(rows, np.float32(1)), [rows])


def _mlp() -> ov.Model:
    random = np.random.default_rng(0)
    rows = ops.parameter([-1, 784], np.float32)
    layer: ov.Node = rows
    for inputs, outputs in pairwise((784, 2048, 2048, 10)):
        if layer is not rows:
            layer = ops.relu(layer)
        weights = random.normal(scale=(2 / inputs) ** 0.5, size=(outputs, inputs))
        bias = random.normal(scale=0.1, size=(1, outputs))
        layer = ops.matmul(layer, weights.astype(np.float32), transpose_a=False, transpose_b=True)
        layer = ops.add(layer, bias.astype(np.float32))
    return ov.Model(layer, [rows])


def _channel_means() -> ov.Model:
    images = ops.parameter([-1, 3, 224, 224], np.float32)
    return ov.Model(ops.reduce_mean(images, np.array([2, 3])), [images])
