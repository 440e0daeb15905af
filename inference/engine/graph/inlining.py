"""Finds the models that run in less time than it takes to hand a request to a thread. They run
inline, on the event loop, and `ModelInfo.quick` marks them."""

import timeit

from inference.engine.datatypes import Tensor
from inference.engine.execution.slot import AnySlot, Slot
from inference.engine.graph.loading import compile_model
from inference.engine.graph.warmup import invent_inputs
from inference.engine.runtime import ov
from registry.contract.specs import ModelInfo, Source

LIMIT_SECONDS = 300e-6  # For one row.
# Each further row adds 25 µs to the limit, since its request costs the event loop several times
# that anyway. The event loop is still held for only about a millisecond.
_ROWS_A_LIMIT, _MOST_LIMITS = 12, 4


def can_run_inline(model: ov.Model, slot: Slot, source: Source, info: ModelInfo) -> bool:
    """Whether a full batch is sure to run within the limit."""
    shapes, signature = info.warmup_shapes, info.signature
    if source.settings.target_device != "CPU" or shapes is None:
        return False
    row = invent_inputs(signature, shapes)
    if not within_limit(slot, [row]) or not _cost_is_fixed(model, info):
        return False  # Most models stop here, and are spared another compilation.
    alone = Slot(compile_model(model, source, inline=True), signature)
    return within_limit(alone, [row] * info.max_rows(source.settings))


def within_limit(slot: AnySlot, batch: list[list[Tensor]]) -> bool:
    times: list[float] = []
    # The best of a few, as the machine may be busy.
    while len(times) < 10 and sum(times[1:]) < 0.01:
        times.append(timeit.timeit(lambda: slot.run(batch), number=1))
    return min(times) < LIMIT_SECONDS * min(1 + (len(batch) - 1) / _ROWS_A_LIMIT, _MOST_LIMITS)


def _cost_is_fixed(model: ov.Model, info: ModelInfo) -> bool:
    """Whether the number of rows alone decides the cost, so that no request can inflate it."""
    open_axes = 1 if info.batchable else 0
    for spec in info.signature.inputs:
        if spec.datatype == "BYTES" or not all(d.fixed for d in (spec.shape or ())[open_axes:]):
            return False
    fixed = model.clone()
    fixed.reshape({n: ov.PartialShape(shape) for n, shape in enumerate(info.warmup_shapes or ())})
    return not any(
        operation.get_type_name() in ("Loop", "If")
        or any(output.get_partial_shape().is_dynamic for output in operation.outputs())
        for operation in fixed.get_ops()
    )
