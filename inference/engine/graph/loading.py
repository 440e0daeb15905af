"""From a model's files to a compiled model. Every failure is a `LoadError` that says what to do."""

import json

from msgspec.structs import replace

from inference.engine import machine
from inference.engine.errors import LoadError
from inference.engine.graph import cache, hazards
from inference.engine.graph.mapping import read_mapping
from inference.engine.graph.reading import core_that_read, read_graph
from inference.engine.graph.reshaping import apply_settings
from inference.engine.graph.safety.index_guards import guard_indices
from inference.engine.graph.signatures import signature_of
from inference.engine.graph.static_shapes import shape_for_npu
from inference.engine.graph.warmup import likely_shapes
from inference.engine.runtime import as_load_error, core, ov
from inference.process import cores
from registry.contract.devices import types
from registry.contract.serving import Settings
from registry.contract.specs import Source


def read_model(source: Source) -> ov.Model:
    model = apply_settings(read_graph(source), source.settings, read_mapping(source))
    shape_for_npu(model, source)
    guard_indices(model)
    hazards.copy_into_states(model)
    return model


def compile_model(model: ov.Model, source: Source, *, inline: bool = False) -> ov.CompiledModel:
    """For AUTO, the device is chosen here, once. OpenVINO's AUTO would move a running model between
    devices. `inline` compiles for inference on the caller's thread."""
    settings, refusals = source.settings, []
    if not settings.target_device.startswith("AUTO"):
        _require_static_shapes(model, settings.target_device)
    devices = machine.placements(settings.target_device)
    if settings.plugin_config.get("PERFORMANCE_HINT") == "CUMULATIVE_THROUGHPUT":
        devices = [f"AUTO:{','.join(devices)}"] if "AUTO" in settings.target_device else devices
    for device in devices:
        try:
            return _compile_for(device, model, source, inline)
        except LoadError as error:
            refusals.append(str(error))
    raise LoadError(" ".join(refusals))


def _compile_for(device: str, model: ov.Model, source: Source, inline: bool) -> ov.CompiledModel:
    _require_static_shapes(model, device)
    properties = _properties(source.settings, device, inline)
    compiler = core_that_read(model, source)
    if not hazards.survives_cache(model):
        source = replace(source, settings=replace(source.settings, allow_cache=False))
    failure = f"OpenVINO could not compile the model for {device}"
    with cache.entry(source, device) as cache_dir, as_load_error(failure):
        return compiler.compile_model(model, device, properties | {"CACHE_DIR": str(cache_dir)})


def _require_static_shapes(model: ov.Model, device: str) -> None:
    if "NPU" not in types(device):
        return
    inputs = signature_of(model).inputs
    if loose := [s for s in inputs if s.shape is None or not all(d.fixed for d in s.shape)]:
        found = ", ".join(f"'{spec.name}' is {spec.shape_text}" for spec in loose)
        guesses = dict(zip(inputs, next(likely_shapes(signature_of(model))), strict=True))
        example = {spec.name: f"({','.join(map(str, guesses[spec]))})" for spec in loose}
        raise LoadError(
            f"An NPU needs static shapes, but {found}. Set the model's shape to the sizes that "
            f"you will send, as in {json.dumps(example, ensure_ascii=False)}."
        )


def plugin_properties(settings: Settings, device: str) -> dict[str, str]:
    config = settings.plugin_config
    if settings.target_device.startswith("AUTO") and not device.startswith("AUTO"):
        # Some properties may be meant for another of AUTO's devices.
        known = core().get_property(device, "SUPPORTED_PROPERTIES")
        config = {name: value for name, value in config.items() if name in known}
    return {
        name: ("YES" if value else "NO") if isinstance(value, bool) else str(value)
        for name, value in config.items()
    }


def within_quota(properties: dict[str, str], device: str) -> dict[str, str]:
    """Limits OpenVINO's threads to the CPU quota. OpenVINO derives its streams from that limit."""
    if not (limit := cores.thread_limit()):
        return properties
    limits = {}
    streams = properties.get("NUM_STREAMS", "")
    if "CPU" in types(device) and streams != "0":
        # With fewer threads than streams, OpenVINO would drop streams that the user asked for.
        threads = max(limit, int(streams) if streams.isdecimal() else 1)
        # Every container on the machine would pin its threads to the same first cores.
        limits = {"INFERENCE_NUM_THREADS": str(threads), "ENABLE_CPU_PINNING": "NO"}
    if device.startswith("GPU"):
        limits["COMPILATION_NUM_THREADS"] = str(limit)
    return limits | properties


def _properties(settings: Settings, device: str, inline: bool) -> dict[str, str]:
    properties = plugin_properties(settings, device)
    if device == "CPU":
        # The plugin keeps a kernel for each shape of each layer. Its own limit, 5,000, lets even a
        # tiny model grow by a gigabyte.
        properties.setdefault("CPU_RUNTIME_CACHE_CAPACITY", "1000")
    if properties.keys().isdisjoint({"NUM_STREAMS", "PERFORMANCE_HINT"}):
        properties["PERFORMANCE_HINT"] = "LATENCY"
        if device == "CPU":
            # The cores are shared with the event loop and other models, and pinning is paid for
            # at every inference.
            properties.setdefault("ENABLE_CPU_PINNING", "NO")
            if inline and "INFERENCE_NUM_THREADS" not in properties:
                # With no stream, inference runs on the caller's thread and wakes no worker threads.
                properties["NUM_STREAMS"] = "0"
    return within_quota(properties, device)
