"""Ranks a graph's quantizers by how far each, on its own, moves the graph's outputs."""

import time
from collections.abc import Sequence

import numpy as np

from inference.engine.datatypes import Tensor
from inference.engine.execution.slot import Inputs
from inference.engine.runtime import core, ops, ov
from inference.jobs.optimization.quantizers import Quantized, quantizers

_MOST_SAMPLES, _SECONDS = 16, 30


def most_sensitive_first(quantized: Quantized, samples: Sequence[Inputs]) -> list[int]:
    """Places in the list of `quantizers`."""
    count = len(quantizers(quantized.model))
    probe = core().compile_model(_switchable(quantized), "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
    errors, deadline = np.zeros(count), time.monotonic() + _SECONDS
    for sample in samples[:_MOST_SAMPLES]:
        exact = probe([*sample, np.zeros(count, np.float32)]).values()
        for place, switches in enumerate(np.eye(count, dtype=np.float32)):
            errors[place] += sum(map(_error, probe([*sample, switches]).values(), exact))
        if time.monotonic() > deadline:
            break
    return list(np.argsort(-errors, kind="stable").tolist())


def _switchable(quantized: Quantized) -> ov.Model:
    """A last input turns each quantizer on or off, so that the graph is compiled only once."""
    model, pairs = quantized.copy()
    model.add_parameters([switches := ops.parameter([len(pairs)], ov.Type.f32)])
    for place, (node, exact) in reversed(list(enumerate(pairs))):
        consumers = node.output(0).get_target_inputs()
        switch = ops.convert(ops.gather(switches, place, 0), exact.element_type)
        chosen = ops.add(exact, ops.multiply(ops.subtract(node, exact), switch))
        for consumer in consumers:
            consumer.replace_source_output(chosen.output(0))
    return model


def _error(new: Tensor, exact: Tensor) -> float:
    """Relative to the output's size, so that every output counts alike."""
    if new.shape != exact.shape or exact.dtype.kind != "f":
        return float(not np.array_equal(new, exact))
    new, exact = (
        np.nan_to_num(each.astype(np.float64), posinf=0, neginf=0) for each in (new, exact)
    )
    return float(np.square(new - exact).sum() / max(np.square(exact).sum(), 1e-30))
