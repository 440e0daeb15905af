"""Triton's statistics extension, computed from the metrics."""

import time
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from inference.dataplane.metrics.replica import CallCounts, ReplicaMetrics
from inference.dataplane.records import INFERENCE_METHODS
from inference.engine.execution.meter import Batches, Meter
from inference.engine.lifecycle.reconcile import Key


def model_statistics(keys: Iterable[Key], replicas: list[ReplicaMetrics]) -> list[dict[str, Any]]:
    """For each model and version, the sums over all replicas, protocols and interfaces."""
    calls: defaultdict[Key, list[CallCounts]] = defaultdict(list)
    meters: defaultdict[Key, list[Meter]] = defaultdict(list)
    for replica in replicas:
        for (_, method, name, version, _), counts in replica.calls:
            if method in INFERENCE_METHODS:
                calls[name, version].append(counts)
        for name, version, meter in replica.meters:
            meters[name, version].append(meter)
    return [_of_version(key, calls[key], meters[key]) for key in keys]


def _of_version(key: Key, calls: list[CallCounts], meters: list[Meter]) -> dict[str, Any]:
    """Pipelines and language models have no meter, so each of their requests counts as a run."""
    answered = sum(sum(each.successes) for each in calls)
    sizes = _by_size(meters)
    ran = sum(size * each.count for size, each in sizes.items())
    last = max((meter.last_started for meter in meters), default=0.0)
    return {
        "name": key[0],
        "version": str(key[1]),
        "last_inference": round((time.time() - time.monotonic() + last) * 1000) if last else 0,
        "inference_count": ran if meters else answered,
        "execution_count": sum(each.count for each in sizes.values()) if meters else answered,
        "inference_stats": {
            "success": _duration(answered, sum(each.microseconds for each in calls) / 1e6),
            "fail": _duration(sum(each.failures for each in calls)),
            "queue": _duration(ran, sum(meter.waits.seconds for meter in meters)),
            **_computing(ran, sum(size * each.seconds for size, each in sizes.items())),
            "cache_hit": _duration(0),
            "cache_miss": _duration(0),
        },
        "batch_stats": [
            {"batch_size": size, **_computing(each.count, each.seconds)}
            for size, each in sorted(sizes.items())
        ],
        "response_stats": {},
        "memory_usage": [],
    }


def _by_size(meters: list[Meter]) -> dict[int, Batches]:
    sums: defaultdict[int, Batches] = defaultdict(Batches)
    for meter in meters:
        for size, each in meter.by_size.copy().items():  # The event loop may be adding a size.
            sums[size].count += each.count
            sums[size].seconds += each.seconds
    return sums


def _computing(count: int, seconds: float) -> dict[str, dict[str, int]]:
    """A run is timed as a whole, so copying inputs and outputs counts as `compute_infer`."""
    return {
        "compute_input": _duration(count),
        "compute_infer": _duration(count, seconds),
        "compute_output": _duration(count),
    }


def _duration(count: int, seconds: float = 0.0) -> dict[str, int]:
    return {"count": count, "ns": round(seconds * 1e9)}
