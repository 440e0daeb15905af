"""Turns one replica's metrics into Prometheus samples. `render` merges those of all replicas."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from itertools import accumulate

from inference.dataplane.metrics.replica import (
    Call,
    CallCounts,
    Health,
    ReplicaMetrics,
    ServableMetrics,
    TextCounts,
)
from inference.dataplane.records import INFERENCE_METHODS, TEXT_METHODS, UNVERSIONED_METHODS
from inference.engine.execution.meter import Durations, Meter
from registry.contract.latency import BOUNDS, FINENESS

Samples = Iterator[tuple[str, str, float]]  # The family, what follows its name, and the value.

_MICROSECONDS = BOUNDS[::FINENESS]
_SECONDS = [bound / 1e6 for bound in _MICROSECONDS]
_SIZES = [2**power for power in range(9)]
_ESCAPES = str.maketrans({"\\": r"\\", '"': r"\"", "\n": r"\n"})


def samples(replica: ReplicaMetrics) -> Samples:
    for call, counts in replica.calls:
        yield from _of_call(call, counts)
    for call, texts in replica.texts:
        yield from _of_texts(call, texts)
    for name, version, meter in replica.meters:
        yield from _of_meter(_labels(name=name, version=version), meter)
    for name, version, faults in replica.faults:
        for cause, count in faults.counts.items():
            labels = _labels(name=name, version=version, cause=cause)
            yield _sample("vinoteca_model_process_faults_total", labels, count)
    for name, count in replica.open_texts.items():
        yield _sample("ovms_current_graphs", _labels(name=name), count)
    for servable in replica.loaded:
        yield from _of_servable(servable)
    for name, versions in replica.models.items():
        yield _sample("vinoteca_wanted_versions", _labels(name=name), versions.wanted)
        yield _sample("vinoteca_loaded_versions", _labels(name=name), versions.loaded)
    if replica.health:
        yield from _of_health(replica.health)
    for part, count in replica.dropped.items():
        yield _sample("vinoteca_request_log_dropped_total", _labels(part=part), count)
    yield "vinoteca_replicas", "", int(replica.live)
    yield "vinoteca_memory_used_bytes", "", replica.memory_used
    yield "vinoteca_memory_budget_bytes", "", replica.memory_budget


def _of_health(health: Health) -> Samples:
    for folder, disk in health.disks.items():
        yield _sample("vinoteca_disk_free_bytes", _labels(folder=folder), disk.free)
        yield _sample("vinoteca_disk_size_bytes", _labels(folder=folder), disk.size)
    yield "vinoteca_database_up", "", int(health.counts is not None)
    if counts := health.counts:
        yield "vinoteca_revision_lag", "", counts.revision_lag
        for status, count in counts.workers.items():
            yield _sample("vinoteca_workers", _labels(status=status), count)
        for state, count in counts.jobs.items():
            yield _sample("vinoteca_jobs", _labels(state=state), count)


def _of_servable(servable: ServableMetrics) -> Samples:
    """A counter has to be seen at zero, or Prometheus's rates would miss its first requests."""
    name, version = servable.name, servable.version
    labels = _labels(name=name, version=version)
    yield _sample("vinoteca_model_replicas", f"{labels},{_labels(device=servable.device)}", 1)
    for family, value in servable.gauges.items():
        yield _sample(family, labels, value)
    for api, method, interface in servable.methods:
        yield from _of_call((api, method, name, version, interface), CallCounts())
        if method in TEXT_METHODS:
            yield from _of_texts((api, method, name, version, interface), TextCounts())
            yield _sample("ovms_current_graphs", _labels(name=name), 0)
        if method == "Stream":
            yield from _histogram("vinoteca_time_to_first_token_seconds", labels, _SECONDS, [], 0)


def _of_call(call: Call, counts: CallCounts) -> Samples:
    api, method, name, version, interface = call
    model = _labels(name=name, version=version or "")
    named = _labels(name=name) if method in UNVERSIONED_METHODS else model
    labels = f"{_labels(api=api, interface=interface, method=method)},{named}"
    totals = list(accumulate(counts.successes))
    yield _sample("ovms_requests_success", labels, totals[-1])
    yield _sample("ovms_requests_fail", labels, counts.failures)
    if not version or method not in INFERENCE_METHODS:
        return
    times = (_MICROSECONDS, [*totals[:-1:FINENESS], totals[-1]], round(counts.microseconds))
    yield from _histogram("ovms_request_time_us", f'interface="{interface}",{model}', *times)
    if method in TEXT_METHODS:
        graph = _labels(method=method, name=name)
        yield from _histogram("ovms_graph_processing_time_us", graph, *times)
        yield _sample("vinoteca_prompt_tokens_total", model, counts.prompt_tokens)
        yield _sample("vinoteca_generated_tokens_total", model, counts.generated_tokens)


def _of_texts(call: Call, texts: TextCounts) -> Samples:
    api, method, name, version, interface = call
    labels = _labels(api=api, interface=interface, method=method, name=name)
    yield _sample("ovms_requests_accepted", labels, texts.accepted)
    yield _sample("ovms_requests_rejected", labels, texts.rejected)
    yield _sample("ovms_graph_error", labels, texts.errors)
    yield _sample("ovms_responses", labels, texts.responses)
    if method == "Stream":
        graph = _labels(method=method, name=name)
        yield from _microseconds("ovms_graph_request_latency_us", graph, texts.events)
    if any((first := texts.first_tokens).counts):
        family, model = "vinoteca_time_to_first_token_seconds", _labels(name=name, version=version)
        yield from _histogram(family, model, _SECONDS, [*accumulate(first.counts)], first.seconds)


def _of_meter(labels: str, meter: Meter) -> Samples:
    yield from _microseconds("ovms_inference_time_us", labels, meter.runs)
    yield from _microseconds("ovms_wait_for_infer_req_time_us", labels, meter.waits)
    counts, requests = [0] * (len(_SIZES) + 1), 0
    for size, count in meter.batches.copy().items():  # The event loop may be adding a size.
        counts[bisect_left(_SIZES, size)] += count
        requests += size * count
    yield from _histogram("vinoteca_batch_size", labels, _SIZES, [*accumulate(counts)], requests)


def _microseconds(family: str, labels: str, durations: Durations) -> Samples:
    totals = [*accumulate(durations.counts)]
    return _histogram(family, labels, _MICROSECONDS, totals, round(durations.seconds * 1e6))


def _histogram(
    family: str, labels: str, bounds: Sequence[float], totals: list[int], amount: float
) -> Samples:
    """`totals` are cumulative counts, one for each bound and one for +Inf. Empty means zeros."""
    totals = totals or [0] * (len(bounds) + 1)
    for bound, total in zip([*bounds, "+Inf"], totals, strict=True):
        yield family, f'_bucket{{{labels},le="{bound}"}}', total
    yield family, f"_sum{{{labels}}}", amount
    yield family, f"_count{{{labels}}}", totals[-1]


def _sample(family: str, labels: str, value: float) -> tuple[str, str, float]:
    return family, f"{{{labels}}}", value


def _labels(**labels: object) -> str:
    return ",".join(f'{name}="{str(value).translate(_ESCAPES)}"' for name, value in labels.items())
