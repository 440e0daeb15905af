"""Prometheus's text format. Its own client would add `_total` to OVMS's names for counters."""

from collections import defaultdict
from collections.abc import Collection

from inference.dataplane.metrics.replica import ReplicaMetrics
from inference.protocols.metrics.families import FAMILIES, SHARED
from inference.protocols.metrics.samples import samples
from registry.ovms.metrics import NAMES


def render(readings: list[ReplicaMetrics], chosen: Collection[str] | None = None) -> bytes:
    """`chosen` picks among OVMS's families. Ours are always shown."""
    values: dict[str, dict[str, list[float]]] = {family: defaultdict(list) for family in FAMILIES}
    for reading in readings:
        for family, series, value in samples(reading):
            values[family][series].append(value)
    lines = []
    for family, (kind, text) in FAMILIES.items():
        if chosen is None or family in chosen or family not in NAMES:
            lines += [f"# HELP {family} {text}", f"# TYPE {family} {kind}"]
            merge = SHARED.get(family, sum)
            lines += [f"{family}{series} {merge(each)}" for series, each in values[family].items()]
    return "\n".join([*lines, ""]).encode()
