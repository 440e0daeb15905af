"""What one replica has counted. It is plain numbers, since every request pays for it."""

import time
from bisect import bisect_left
from collections import defaultdict

import msgspec

from inference.engine.pool import Pool

BUCKETS = [int(10 * 1.8**power) for power in range(33)]  # In microseconds, as in OVMS.

Call = tuple[str, str, str, int]  # The API, the method, the model, and its version or else 0.


class Counts(msgspec.Struct):
    successes: list[int] = msgspec.field(default_factory=lambda: [0] * (len(BUCKETS) + 1))
    microseconds: float = 0.0
    failures: int = 0


class Reading(msgspec.Struct):
    calls: list[tuple[Call, Counts]]
    loaded: list[tuple[str, int, str]]  # Each servable's model, version and device.
    memory_used: int
    memory_budget: int


class Tally:
    """Only the event loop counts. Any thread may read."""

    def __init__(self, pool: Pool) -> None:
        self._pool = pool
        self._calls: defaultdict[Call, Counts] = defaultdict(Counts)

    def succeeded(self, call: Call, started: float) -> None:
        """`started` is from `time.monotonic`."""
        microseconds = (time.monotonic() - started) * 1e6
        counts = self._calls[call]
        counts.successes[bisect_left(BUCKETS, microseconds)] += 1
        counts.microseconds += microseconds

    def failed(self, call: Call) -> None:
        if call[2] in self._pool.snapshot.routes:  # Or any client could invent series.
            self._calls[call].failures += 1

    def read(self) -> Reading:
        servables = list(self._pool.catalogue.servables())
        return Reading(
            calls=list(self._calls.copy().items()),
            loaded=[(each.spec.name, each.spec.version, each.device) for each in servables],
            memory_used=sum(each.spec.findings.memory for each in servables),
            memory_budget=self._pool.options.memory_budget,
        )
