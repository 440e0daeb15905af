"""The settings that a tuning varies. Each knob offers other values, given the best so far."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from msgspec.structs import replace

from registry.contract import devices
from registry.contract.serving import FIELDS, Settings
from registry.contract.specs import ModelInfo
from registry.tuning.records import Changes, TuningOptions

_STREAMS, _THREADS, _KV_CACHE = "NUM_STREAMS", "INFERENCE_NUM_THREADS", "KV_CACHE_PRECISION"
_HINTS = ("PERFORMANCE_HINT", "PERFORMANCE_HINT_NUM_REQUESTS")
_PINNING = "ENABLE_CPU_PINNING"
_FOR_CPUS = (_THREADS, _PINNING, "ENABLE_HYPER_THREADING", "SCHEDULING_CORE_TYPE")
_LABELS = {
    "target_device": "device",
    "nireq": "infer slots",
    "max_batch_size": "batch size",
    "dynamic_batching": "batching",
    "batch_wait_ms": "batch wait (ms)",
    "max_num_seqs": "sequences",
    "max_num_batched_tokens": "tokens per step",
    "draft_tokens": "draft length",
    _STREAMS: "streams",
    _THREADS: "threads",
    _KV_CACHE: "KV cache",
    _PINNING: "pinning",
}


class Space(NamedTuple):
    """The search space: everything that decides which trials are possible."""

    options: TuningOptions
    baseline: Settings
    info: ModelInfo
    devices: tuple[str, ...]
    cores: int


Knob = Callable[[Space, Settings], Iterator[Settings]]


def knobs(space: Space) -> list[Knob]:
    """The knobs that tend to matter most come first, as the budget may not cover them all."""
    concurrent = space.options.clients > 1
    if metadata := space.info.generation:
        batching = [_tokens_per_step, _sequences] if concurrent else [_tokens_per_step]
        if metadata.one_at_a_time:
            return [_device, _kv_cache, _threads]
        return [_draft_length, _device, _kv_cache, _threads, *batching]
    if concurrent:
        return [_batch_wait, _device, _streams, _batch, _threads, _slots]
    return [_batch_wait, _device, _streams, _threads]


def difference(baseline: Settings, other: Settings) -> Changes:
    return {f: getattr(other, f) for f in FIELDS if getattr(other, f) != getattr(baseline, f)}


def describe(baseline: Settings, changes: Changes) -> str:
    values = {field: value for field, value in changes.items() if field != "plugin_config"}
    old, new = baseline.plugin_config, changes.get("plugin_config", baseline.plugin_config)
    values |= {n: new.get(n, "default") for n in {**new, **old} if new.get(n) != old.get(n)}
    if values.get("nireq") == 0:
        values["nireq"] = "default"
    if values.get("draft_tokens") == 0:
        values["draft_tokens"] = "none"
    words = (f"{_LABELS.get(name, name)} {_word(value)}" for name, value in values.items())
    return ", ".join(sorted(words, key=str.lower)) or "the baseline"


def _word(value: object) -> str:
    if isinstance(value, bool) or value in ("YES", "NO"):
        return "on" if value in (True, "YES") else "off"
    return f"{value:g}" if isinstance(value, float) else str(value)


def _with(settings: Settings, properties: dict[str, Any]) -> Settings:
    """Sets plugin properties; None removes one. An unchanged value keeps its type, 2 or "2"."""
    old = settings.plugin_config
    merged = old | {name: new for name, new in properties.items() if str(old.get(name)) != str(new)}
    return replace(settings, plugin_config={k: v for k, v in merged.items() if v is not None})


def _batch_wait(space: Space, best: Settings) -> Iterator[Settings]:
    yield replace(best, batch_wait_ms=0.0)


def _device(space: Space, best: Settings) -> Iterator[Settings]:
    bare = _with(best, dict.fromkeys((_STREAMS, *_FOR_CPUS)))
    for device in space.devices:
        if not devices.placements(best.target_device, [device]) or "AUTO" in best.target_device:
            yield replace(bare, target_device=device, nireq=0)


def _streams(space: Space, best: Settings) -> Iterator[Settings]:
    bare = replace(_with(best, dict.fromkeys((_STREAMS, *_HINTS))), nireq=0)
    if _STREAMS not in space.baseline.plugin_config:
        bare = _with(bare, {_PINNING: space.baseline.plugin_config.get(_PINNING)})
    yield bare
    if space.options.clients == 1 or devices.types(best.target_device) == {"NPU"}:
        return
    if best.target_device != "CPU":
        yield _with(bare, {"PERFORMANCE_HINT": "THROUGHPUT"})
        return
    # With a number of streams, OpenVINO would pin threads, which suits only a model that has the
    # machine to itself, as in a trial.
    pinning = best.plugin_config.get(_PINNING, "NO")
    for count in sorted({2, space.cores // 4, space.cores // 2, space.cores}):
        if 1 < count <= min(space.cores, space.options.clients):
            yield _with(bare, {_STREAMS: count, _PINNING: pinning})


def _threads(space: Space, best: Settings) -> Iterator[Settings]:
    if best.target_device == "CPU":
        yield _with(best, {_THREADS: None})
        for count in sorted({space.cores // 4, space.cores // 2, space.cores - 1}, reverse=True):
            if count >= _stream_count(best):
                yield _with(best, {_THREADS: count})


def _slots(space: Space, best: Settings) -> Iterator[Settings]:
    yield replace(best, nireq=0)
    yield replace(best, nireq=min(2 * _stream_count(best), 256))


def _stream_count(settings: Settings) -> int:
    text = str(settings.plugin_config.get(_STREAMS))
    return max(1, int(text)) if text.isdecimal() else 1


def _batch(space: Space, best: Settings) -> Iterator[Settings]:
    """Batch sizes that would join the same number of requests share one trial."""

    def joined(settings: Settings) -> int:
        return min(space.info.max_rows(settings), space.options.clients * rows)

    rows = max((shape[0] for shape in space.options.shapes.values() if shape), default=1)
    seen = {joined(best)}
    for size in (8, 32, 128, 1):
        other = replace(best, dynamic_batching=True, max_batch_size=size)
        if joined(other) not in seen:
            seen.add(joined(other))
            yield other


def _draft_length(space: Space, best: Settings) -> Iterator[Settings]:
    """Only an answer that runs alone uses the draft, so with more clients the length is moot."""
    if space.info.draft or best.draft_folder:
        for length in (0, 2, 4, 1, 3, 6) if space.options.clients == 1 else (0,):
            yield replace(best, draft_tokens=length)


def _kv_cache(space: Space, best: Settings) -> Iterator[Settings]:
    if "NPU" not in devices.types(best.target_device):
        for precision in ("f16", "u8"):
            yield _with(best, {_KV_CACHE: precision})


def _tokens_per_step(space: Space, best: Settings) -> Iterator[Settings]:
    demand = space.options.tokens * space.options.clients
    for size in (256, 1024):
        if min(size, demand) != min(best.max_num_batched_tokens, demand):
            yield replace(best, max_num_batched_tokens=size)


def _sequences(space: Space, best: Settings) -> Iterator[Settings]:
    for size in (256, 16):
        if min(size, space.options.clients) != min(best.max_num_seqs, space.options.clients):
            yield replace(best, max_num_seqs=size)
