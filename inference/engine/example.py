"""The model that a first start serves: small, and easy to check by eye."""

from pathlib import Path

import numpy as np

from inference.engine.runtime import ops, ov


def write_example(folder: Path) -> list[Path]:
    celsius = ops.parameter([-1], np.float32, name="celsius")
    fahrenheit = ops.add(ops.multiply(celsius, np.float32(1.8)), np.float32(32))
    celsius.output(0).set_names({"celsius"})
    fahrenheit.output(0).set_names({"fahrenheit"})
    graph = folder / "example.xml"
    ov.save_model(ov.Model([fahrenheit], [celsius]), graph, compress_to_fp16=False)
    return [graph, graph.with_suffix(".bin")]
