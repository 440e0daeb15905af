"""The figures of one side in one round."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Measurement:
    requests_per_second: float
    p50_ms: float
    p99_ms: float
