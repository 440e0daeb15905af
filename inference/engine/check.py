"""Checks a model as a replica will use it. A bad file can crash OpenVINO, so jobs run this in a
process of its own."""

from collections.abc import Callable
from contextlib import suppress
from itertools import chain
from pathlib import Path

from msgspec.structs import replace

from inference.engine import memory
from inference.engine.errors import LoadError
from inference.engine.execution.servable import Servable
from inference.engine.execution.slot import Slot
from inference.engine.graph import cache, hazards, loading, warmup
from inference.engine.graph.onnx_files import outline, text_operations
from inference.engine.graph.quickness import is_quick
from inference.engine.graph.signatures import signature_of
from inference.engine.graph.triton_labels import with_labels
from inference.engine.labels import read_labels
from inference.engine.runtime import explain, ov
from inference.engine.side_files import SideFiles
from inference.kinds.classifier.check import check_classifier, stated_shapes
from inference.kinds.classifier.graph import finished_outputs
from inference.kinds.encoder.metadata import detect_kind
from inference.kinds.stateful.sequences import SPECIAL_INPUTS
from registry.contract.serving import GENERATION, TENSOR
from registry.contract.specs import ModelInfo, Source, Spec

_NOTHING_TO_KEEP = (
    "The model is set to be stateful, but its graph has no state, so its sequences remember "
    "nothing. If it has an LSTM or a loop, set low_latency_transformation."
)


def check_model_files(source: Source, report: Callable[[str], None]) -> ModelInfo:
    """`report` is told of each step before it starts, so that a crash can be placed."""
    kind = source.settings.kind or (TENSOR if source.settings.stateful else "")
    if source.path.endswith(".gguf") and kind not in ("", GENERATION):
        raise LoadError(f"A GGUF file can only generate text, but the model's kind is {kind}.")
    if source.path.endswith(".gguf") or kind == GENERATION:
        return _check_language_model(source, report)

    report("Reading the model")
    model = loading.read_model(source)
    if not kind and _is_language_model(model):
        del model
        return _check_language_model(source, report)
    info = _check_graph(model, source, report)
    kind = kind or detect_kind(info.signature, SideFiles(source))
    finished = finished_outputs(model)
    if outline.is_onnx(Path(source.path)) and (caveat := text_operations.warning(model)):
        info = replace(info, warning=f"{info.warning} {caveat}".strip())
    info = with_labels(info, source)
    del model
    if kind != TENSOR:
        from inference.kinds.encoder.check import check_encoder

        report("Running on a text")
        return check_encoder(kind, source, info)
    if not source.settings.stateful:
        info = check_classifier(source, info, finished, report)
    if info.classifier:
        return info
    with suppress(LoadError):  # They still name a tensor's classes.
        info = replace(info, labels=read_labels(SideFiles(source))[0])
    report("Measuring its memory")
    before = memory.resident()
    servable = Servable(Spec(name=kind, version=1, source=source, info=info, job=0))
    return replace(info, memory=memory.taken_since(before, source, servable.device))


def _check_language_model(source: Source, report: Callable[[str], None]) -> ModelInfo:
    # Every job starts a new process, so it imports only what its kind of model needs.
    from inference.kinds.generation.check import check_language_model

    return check_language_model(source, report)


def _is_language_model(model: ov.Model) -> bool:
    """Exports for generation keep their cache inside, and take this input to reorder it."""
    return {"beam_idx", "input_ids"} <= {name for port in model.inputs for name in port.names}


def _check_graph(model: ov.Model, source: Source, report: Callable[[str], None]) -> ModelInfo:
    signature = signature_of(model)
    for spec in signature.inputs:
        if spec.shape is None:
            raise LoadError(
                f"Input '{spec.name}' has no rank, so it cannot be compiled. Set the model's "
                f'shape, as in {{"{spec.name}": "(-1,224,224,3)"}}.'
            )

    stateful = source.settings.stateful
    for spec in signature.inputs + signature.outputs:
        if stateful and spec.name in SPECIAL_INPUTS:
            raise LoadError(
                f"A stateful model cannot have a tensor named '{spec.name}', since requests use "
                "that name for their sequence. Rename it in mapping_config.json."
            )

    report(f"Compiling for {source.settings.target_device}")
    cache.clear(source)  # A damaged entry can give wrong results; this makes Reload the cure.
    loading.compile_model(model, source)

    reason = ""
    for shapes in chain(warmup.likely_shapes(signature), stated_shapes(source, signature)):
        report("Loading from the compile cache")  # Anew each time: a failed run spoils the graph.
        slot = Slot(loading.compile_model(model, source), signature)
        report(f"Running on invented input {' '.join(str(list(shape)) for shape in shapes)}")
        try:
            slot.run([warmup.invent_inputs(signature, shapes)])
        except RuntimeError as error:
            reason = reason or explain(error)
            continue
        report("Testing whether rows are independent")
        info = ModelInfo(signature=signature, warmup_shapes=shapes)
        if stateful and not slot.stateful:
            info = replace(info, warning=_NOTHING_TO_KEEP)
        with suppress(RuntimeError):  # What a probe cannot show stays switched off.
            batchable = not stateful and warmup.rows_are_independent(slot, signature, shapes)
            info = replace(info, batchable=batchable)
            info = replace(info, quick=is_quick(model, slot, source, info))
        break
    else:
        info = ModelInfo(
            signature=signature,
            warning="The model compiles, but did not run on invented input, so it is served "
            f"unbatched and its first request may be slow. OpenVINO said: {reason}",
        )
    cache.drop_others(source)
    return replace(info, stale_when_empty=hazards.stale_when_empty(model))
