"""Validates a tuning's options, and fills in the defaults that suit the model."""

import math

from registry.contract.shapes import parse_shape, per_tensor
from registry.contract.specs import ModelInfo
from registry.errors import BadSetting
from registry.tuning.records import (
    ANSWER_TOKENS,
    BUDGET_SECONDS,
    CLIENTS,
    GENERATION_BUDGET_SECONDS,
    GOALS,
    LATENCY,
    TOKENS,
    TuningOptions,
)

_MAX_VALUES = 1 << 26


def make_options(
    info: ModelInfo,
    *,
    goal: str = LATENCY,
    p99_ms: float | None = None,
    clients: int | None = None,
    budget_seconds: int | None = None,
    shape: object = None,
    tokens: int | None = None,
) -> TuningOptions:
    if goal not in GOALS:
        raise BadSetting("goal", f"Give {' or '.join(GOALS)}.")
    if goal == LATENCY and p99_ms is not None:
        raise BadSetting("p99_ms", "A p99 limit belongs to the goal throughput.")
    for field, value, low, high in (
        ("p99_ms", p99_ms, 0.001, 3_600_000),
        ("clients", clients, 1, 1024),
        ("budget_seconds", budget_seconds, 1, 7200),
        ("tokens", tokens, 1, 1_000_000),
    ):
        if value is not None and not low <= value <= high:
            raise BadSetting(field, f"Give a number from {low:,} to {high:,}.")
    tensors = not info.context_length
    if tensors and tokens:
        raise BadSetting("tokens", "This model takes tensors. Give their shape instead.")
    if not tensors and shape:
        raise BadSetting("shape", "This model takes texts. Give their length in tokens instead.")
    metadata = info.generation
    most = info.context_length
    if metadata:  # A longer prompt would cut the answer short.
        room = max(1, metadata.context_length - ANSWER_TOKENS)
        most = min(metadata.prompt_length or room, room)
    if tokens and most and tokens > most:
        raise BadSetting("tokens", f"Give at most {most:,}, to fit this model's context.")
    try:
        shapes = _shapes(info, shape) if tensors else {}
    except ValueError as error:
        raise BadSetting("shape", str(error)) from None
    return TuningOptions(
        goal=goal,
        p99_ms=p99_ms,
        clients=clients or CLIENTS[goal],
        budget_seconds=budget_seconds
        or (GENERATION_BUDGET_SECONDS if metadata else BUDGET_SECONDS),
        shapes=shapes,
        tokens=tokens or min(TOKENS, most or TOKENS),
    )


def _shapes(info: ModelInfo, shape: object) -> dict[str, tuple[int, ...]]:
    inputs = {spec.name: spec for spec in info.signature.inputs}
    shapes = dict(zip(inputs, info.example_shapes, strict=True))
    for name, dimensions in per_tensor(shape, parse_shape).items():
        if name is not None and name not in inputs:
            raise ValueError(f"There is no input '{name[:100]}'. There are: {', '.join(inputs)}.")
        if dimensions is None or not all(each.fixed for each in dimensions):
            raise ValueError("Give the sizes that you will send, such as (1,3,224,224).")
        sizes = tuple(each.low for each in dimensions)
        if math.prod(sizes) > _MAX_VALUES:
            raise ValueError(f"An invented input has at most {_MAX_VALUES:,} values.")
        for spec in inputs.values() if name is None else [inputs[name]]:
            allowed = spec.shape or ()
            if len(allowed) != len(sizes) or not all(
                dimension.allows(size) for dimension, size in zip(allowed, sizes, strict=True)
            ):
                raise ValueError(f"Input '{spec.name}' takes {spec.shape_text}, not {list(sizes)}.")
            shapes[spec.name] = sizes
    return shapes
