"""The histogram of request times that replicas count in, and percentiles from it."""

from collections.abc import Mapping

# Upper bounds in microseconds, each 16% above the last. Every fourth bound is also one of OVMS's.
FINENESS = 4
BOUNDS = [int(10 * 1.8 ** (step / FINENESS)) for step in range(32 * FINENESS + 1)]


def percentile_ms(counts: Mapping[int, int], share: float) -> float | None:
    """`counts` maps an index of `BOUNDS` to the number of requests in that bucket."""
    rank = share * sum(counts.values())
    for index, count in sorted(counts.items()):
        if 0 < rank <= count:
            low = BOUNDS[index - 1] if index else 0
            high = BOUNDS[min(index, len(BOUNDS) - 1)]
            return float(f"{(low + (high - low) * rank / count) / 1000:.3g}")
        rank -= count
    return None
