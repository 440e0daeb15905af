"""The check of a graph that ONNX Runtime will serve."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from inference.engine.errors import InvalidInput
from inference.engine.graph import inlining, warmup
from inference.engine.onnx_runtime.safety import assess
from inference.engine.onnx_runtime.session import Session
from registry.contract.runtimes import ONNX_RUNTIME
from registry.contract.specs import ModelInfo, Source


def run_and_assess(session: Session, source: Source, guesses: Iterable[warmup.Shapes]) -> ModelInfo:
    signature, reason = session.signature, ""
    info = ModelInfo(signature=signature, runtime=ONNX_RUNTIME, output_labels=session.labels)
    for shapes in guesses:
        try:
            outputs = session.run([row := warmup.invent_inputs(signature, shapes)])
        except InvalidInput as error:
            reason = reason or str(error)
        else:
            nan = warmup.nan_outputs(signature, outputs)
            info = replace(info, warmup_shapes=shapes, nan_outputs=nan)
            break
    else:
        info = replace(
            info, warning=f"The model loads, but did not run on invented input. {reason}"
        )
    safety = assess(Path(source.path), session, info)
    if info.warmup_shapes is not None and not safety.risk:
        with suppress(InvalidInput):  # If a probe fails, its feature stays off.
            info = replace(info, batchable=warmup.rows_are_independent(session, signature, shapes))
            batch = [row] * info.max_rows(source.settings)
            quick = (
                info.batchable
                and inlining.within_limit(session, [row])
                and inlining.within_limit(Session(source, inline=True), batch)
            )
            info = replace(info, quick=quick)
    return replace(info, safety=safety)
