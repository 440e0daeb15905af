"""Prometheus's text format. Its own client would add `_total` to OVMS's names for counters."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import accumulate

from inference.protocols.metrics.tally import Reading
from registry.latency import BOUNDS, FINENESS

_FAMILIES = {
    "ovms_requests_success": ("counter", "Inference requests that were answered."),
    "ovms_requests_fail": ("counter", "Inference requests to a known model that failed."),
    "ovms_request_time_us": ("histogram", "From a request's arrival to the end of its answer."),
    "vinoteca_model_replicas": ("gauge", "Replicas that have this version loaded."),
    "vinoteca_replicas": ("gauge", "Replicas on this port."),
    "vinoteca_memory_used_bytes": ("gauge", "What the loaded models took in their checks."),
    "vinoteca_memory_budget_bytes": ("gauge", "What loaded models may take."),
}


def render(readings: list[Reading]) -> bytes:
    sums: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for reading in readings:
        for family, series, value in _samples(reading):
            sums[family][series] += value
    lines = []
    for family, (kind, text) in _FAMILIES.items():
        lines += [f"# HELP {family} {text}", f"# TYPE {family} {kind}"]
        lines += [f"{family}{series} {value}" for series, value in sums[family].items()]
    return "\n".join([*lines, ""]).encode()


def _samples(reading: Reading) -> Iterator[tuple[str, str, int]]:
    """Labels need no escaping: a model's name holds no quote, backslash or line end."""
    for (api, method, name, version), counts in reading.calls:
        model = f'interface="REST",name="{name}",version="{version or ""}"'
        call = f'{{api="{api}",method="{method}",{model}}}'
        totals = list(accumulate(counts.successes))
        yield "ovms_requests_success", call, totals[-1]
        yield "ovms_requests_fail", call, counts.failures
        if version:
            buckets = [*zip(BOUNDS, totals, strict=False)][::FINENESS]
            for bound, total in [*buckets, ("+Inf", totals[-1])]:
                yield "ovms_request_time_us", f'_bucket{{{model},le="{bound}"}}', total
            yield "ovms_request_time_us", f"_sum{{{model}}}", round(counts.microseconds)
            yield "ovms_request_time_us", f"_count{{{model}}}", totals[-1]
    for name, version, device in reading.loaded:
        labels = f'{{name="{name}",version="{version}",device="{device}"}}'
        yield "vinoteca_model_replicas", labels, 1
    yield "vinoteca_replicas", "", int(reading.memory_budget > 0)
    yield "vinoteca_memory_used_bytes", "", reading.memory_used
    yield "vinoteca_memory_budget_bytes", "", reading.memory_budget
