"""From a model's files to a compiled model. Every failure is a `LoadError` that says what to do."""

import re
from pathlib import Path

from inference.engine import cache, hazards
from inference.engine.errors import LoadError
from inference.engine.reshaping import apply_settings
from inference.engine.runtime import core, explain, ov
from registry.serving import Settings
from registry.specs import Source


def read_model(source: Source) -> ov.Model:
    path = Path(source.path)
    try:
        # By path, never from bytes: only then is ONNX external data kept inside the folder.
        model = core().read_model(path)
    except Exception as error:  # The frontends raise types of their own.
        raise LoadError(_unreadable(path, explain(error))) from None
    model = apply_settings(model, source.settings)
    hazards.clamp_indices(model)
    return model


def compile_model(model: ov.Model, source: Source, *, quick: bool = False) -> ov.CompiledModel:
    device = source.settings.target_device
    require_devices(device)
    with cache.entry(source) as cache_dir:
        properties = {**_properties(source.settings, quick), "CACHE_DIR": str(cache_dir)}
        try:
            return core().compile_model(model, device, properties)
        except RuntimeError as error:
            raise LoadError(
                f"OpenVINO could not compile the model for {device}: {explain(error)}"
            ) from None


def plugin_properties(settings: Settings) -> dict[str, str]:
    return {
        name: ("YES" if value else "NO") if isinstance(value, bool) else str(value)
        for name, value in settings.plugin_config.items()
    }


def _properties(settings: Settings, quick: bool) -> dict[str, str]:
    properties = plugin_properties(settings)
    if properties.keys().isdisjoint({"NUM_STREAMS", "PERFORMANCE_HINT"}):
        properties["PERFORMANCE_HINT"] = "LATENCY"
        if settings.target_device == "CPU":
            # The cores are shared with the event loop and other models, and pinning is paid for
            # at every inference.
            properties.setdefault("ENABLE_CPU_PINNING", "NO")
            if quick and "INFERENCE_NUM_THREADS" not in properties:
                # No stream: it runs on the caller's thread, and wakes no helpers to spin.
                properties["NUM_STREAMS"] = "0"
    return properties


def require_devices(target: str) -> None:
    if target in ("CPU", "AUTO"):
        return  # Listing devices loads every plugin, which costs time and memory.
    present = core().available_devices
    # A lone GPU is listed as GPU, and several as GPU.0 and so on; both spellings work for each.
    known = {name for device in present for name in (device, f"{device}.0", device.split(".")[0])}
    wanted = target.rpartition(":")[2].split(",")
    missing = [device for device in wanted if device not in known]
    # AUTO's list is one of preferences, so a single match is enough.
    if missing and not (target.startswith("AUTO") and missing != wanted):
        raise LoadError(f"There is no {missing[0]} here. The devices are: {', '.join(present)}.")


def _unreadable(path: Path, reason: str) -> str:
    name = "the SavedModel" if path.is_dir() else f"'{path.name}'"
    reason = reason.replace(f"{path.parent}/", "")
    if external := re.search(r"externally stored data in file \((.+?), offset", reason):
        return (
            f"{name} keeps its weights in '{external[1]}', which is missing, cut off or outside "
            "the model's folder. Upload the two files together."
        )
    if path.is_dir() and "VarHandleOp" in reason and not (path / "variables").exists():
        return "The SavedModel's variables/ folder is missing. Upload the model's whole folder."
    if "conversion" in reason.lower() or "unsupported" in reason.lower():
        return (
            f"OpenVINO cannot convert {name}. Export it without the operations named here: {reason}"
        )
    return (
        f"OpenVINO could not read {name}, so one of its files is probably missing, cut off or "
        f"damaged. Copy or export the model again, then upload all of it. OpenVINO said: {reason}"
    )
