"""The steps of a check that all kinds with an ordinary graph share."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from inference.engine import memory
from inference.engine.check import Candidate
from inference.engine.errors import InvalidInput, LoadError, Unsupported
from inference.engine.execution.servable import Servable
from inference.engine.execution.slot import Slot
from inference.engine.graph import cache, hazards, loading, warmup
from inference.engine.graph.inlining import can_run_inline
from inference.engine.graph.onnx_files import outline, text_operations
from inference.engine.graph.safety.assessment import assess
from inference.engine.graph.triton_labels import with_labels
from inference.engine.labels import read_labels
from inference.engine.media.processors import FILE
from inference.engine.media.recipes import read_recipe, takes_images
from inference.engine.runtime import explain
from inference.engine.side_files import SideFiles
from registry.contract.specs import ModelInfo, Signature, Source

Probe = Callable[[Slot, ModelInfo], ModelInfo]  # Adds to the info by running the graph again.


def _probe_batching(slot: Slot, info: ModelInfo) -> ModelInfo:
    batchable = warmup.rows_are_independent(slot, info.signature, info.example_shapes)
    return replace(info, batchable=batchable)


def check_graph(candidate: Candidate, probe: Probe = _probe_batching) -> ModelInfo:
    """Compiles the graph into the cache, loads it back and runs it. Then it releases the graph."""
    if candidate.runtime_reason:
        from inference.engine.onnx_runtime.check import run_and_assess

        info = run_and_assess(candidate.session, candidate.source, _guesses(candidate))
        info = replace(info, runtime_reason=candidate.runtime_reason)
    else:
        info = _check_on_openvino(candidate, probe)
    candidate.release_graph()
    return with_labels(info, candidate.source)


def finish_as_tensor_model(candidate: Candidate, info: ModelInfo) -> ModelInfo:
    """Adds the memory that a plain servable takes, and any labels, which name its classes."""
    info = with_class_labels(info, candidate.source)
    candidate.report("Measuring its memory")
    before = memory.resident()
    servable = Servable(candidate.spec(info))
    return replace(info, memory=memory.taken_since(before, candidate.source, servable.device))


def with_class_labels(info: ModelInfo, source: Source) -> ModelInfo:
    try:
        labels = read_labels(SideFiles(source))[0]
    except LoadError:
        labels = ()
    return replace(info, labels=labels or next(iter(info.output_labels.values()), ()))


def _check_on_openvino(candidate: Candidate, probe: Probe) -> ModelInfo:
    source, model = candidate.source, candidate.graph
    info = _compile_and_run(candidate, probe)
    cache.drop_others(source)
    info = replace(info, stale_when_empty=hazards.stale_when_empty(model))
    if not outline.is_onnx(Path(source.path)):
        return info
    from inference.engine.onnx_runtime.comparison import disagreement

    candidate.report("Comparing its answers with ONNX Runtime's")
    slot = Slot(loading.compile_model(model, source), info.signature)
    warnings = info.warning, text_operations.warning(model), disagreement(slot, source, info)
    return replace(info, warning=" ".join(filter(None, warnings)))


def _compile_and_run(candidate: Candidate, probe: Probe) -> ModelInfo:
    source, report = candidate.source, candidate.report
    model, signature = candidate.graph, candidate.signature
    for spec in signature.inputs:
        if spec.shape is None:
            raise Unsupported(
                f"Input '{spec.name}' has no rank, so OpenVINO cannot compile it unless the "
                f'model\'s shape is set, as in {{"{spec.name}": "(-1,224,224,3)"}}.'
            )

    report(f"Compiling for {source.settings.target_device}")
    cache.clear(source)  # A damaged entry can give wrong results; this makes Reload the cure.
    try:
        loading.compile_model(model, source)
    except LoadError as error:
        is_plain = source.settings.target_device == "CPU" and not source.settings.plugin_config
        raise (Unsupported(str(error)) if is_plain else error) from None

    reason = ""
    for shapes in _guesses(candidate):
        # Compiled again for each guess, because a failed run corrupts the compiled graph.
        report("Loading from the compile cache")
        slot = Slot(loading.compile_model(model, source), signature)
        report(f"Running on invented input {' '.join(str(list(shape)) for shape in shapes)}")
        try:
            outputs = slot.run([warmup.invent_inputs(signature, shapes)])
        except (RuntimeError, InvalidInput) as error:
            reason = reason or explain(error)
            continue
        report("Testing whether rows are independent")
        nan = warmup.nan_outputs(signature, outputs)
        info = ModelInfo(signature=signature, warmup_shapes=shapes, nan_outputs=nan)
        with suppress(RuntimeError, InvalidInput):  # If a probe fails, its feature stays off.
            info = probe(slot, info)
        info = assess(model, info)
        with suppress(RuntimeError, InvalidInput):
            info = replace(info, quick=can_run_inline(model, slot, source, info))
        return info
    warning = (
        "The model compiles, but did not run on invented input, so it is served unbatched and its "
        f"first request may be slow. OpenVINO said: {reason}"
    )
    return assess(model, ModelInfo(signature=signature, warning=warning))


def _guesses(candidate: Candidate) -> Iterator[warmup.Shapes]:
    yield from warmup.likely_shapes(candidate.signature)
    yield from _stated_shapes(candidate.source, candidate.signature)


def _stated_shapes(source: Source, signature: Signature) -> Iterator[warmup.Shapes]:
    """A vision transformer claims any size, but runs only at the one that its files state."""
    files = SideFiles(source)
    if not (takes_images(signature) and files.find(FILE)):
        return
    try:
        recipe, _ = read_recipe(files, ModelInfo(signature=signature), source.settings)
    except LoadError:
        return  # If the model has labels, its warning will say why.
    rows = signature.inputs[0].shape[0].nearest(1) if signature.inputs[0].shape else 1
    sizes = {"N": rows, "C": len(recipe.scale), "H": recipe.size[0], "W": recipe.size[1]}
    yield (tuple(sizes[axis] for axis in recipe.layout),)
