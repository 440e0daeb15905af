"""Finds the models that run in less time than it takes to hand them to a thread."""

import timeit

from inference.engine.runtime import ov
from inference.engine.slot import Slot
from inference.engine.warmup import invent_inputs
from registry.specs import Findings, Source

LIMIT_SECONDS = 200e-6


def quick_rows(model: ov.Model, slot: Slot, source: Source, findings: Findings) -> int:
    """The most rows that are sure to run within the limit; 0 if none are."""
    shapes = findings.warmup_shapes
    if source.settings.target_device != "CPU" or shapes is None or not _steady(model, findings):
        return 0
    row = invent_inputs(findings.signature, shapes)

    def is_quick(rows: int) -> bool:
        return (
            min(timeit.repeat(lambda: slot.run([row] * rows), number=1, repeat=3)) < LIMIT_SECONDS
        )

    if not is_quick(1):
        return 0
    most = findings.max_rows(source.settings)
    return most if is_quick(most) else 1


def _steady(model: ov.Model, findings: Findings) -> bool:
    """Whether the number of rows alone decides the cost, so that no request can inflate it."""
    open_axes = 1 if findings.batchable else 0
    for spec in findings.signature.inputs:
        if spec.datatype == "BYTES" or not all(d.fixed for d in (spec.shape or ())[open_axes:]):
            return False
    fixed = model.clone()
    fixed.reshape(
        {n: ov.PartialShape(shape) for n, shape in enumerate(findings.warmup_shapes or ())}
    )
    return not any(
        operation.get_type_name() in ("Loop", "If")
        or any(output.get_partial_shape().is_dynamic for output in operation.outputs())
        for operation in fixed.get_ops()
    )
