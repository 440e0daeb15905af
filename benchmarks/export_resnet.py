"""Writes microsoft/resnet-50 as IR, with a static shape, to the `.xml` path that it is given."""

import sys
from pathlib import Path

import openvino as ov
import torch
from transformers import ResNetForImageClassification

from benchmarks import models
from benchmarks.workloads import IMAGE


def export(xml: Path) -> None:
    network = ResNetForImageClassification.from_pretrained(
        "microsoft/resnet-50", use_safetensors=True
    )
    model = ov.convert_model(network, example_input=torch.zeros(IMAGE), input=list(IMAGE))
    models.save(model, xml)


if __name__ == "__main__":
    export(Path(sys.argv[1]))
