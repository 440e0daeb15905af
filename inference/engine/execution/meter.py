"""Queue times, run times and batch sizes of a version. Any thread may read them."""

import time
from bisect import bisect_left
from collections.abc import Sequence

import msgspec

from inference.engine.execution.batching import QueuedRequest
from registry.contract.latency import BOUNDS, FINENESS

_BOUNDS = [bound / 1e6 for bound in BOUNDS[::FINENESS]]


class Durations(msgspec.Struct):
    counts: list[int] = msgspec.field(default_factory=lambda: [0] * (len(_BOUNDS) + 1))
    seconds: float = 0.0

    def add(self, seconds: float, times: int = 1) -> None:
        self.counts[bisect_left(_BOUNDS, seconds)] += times
        self.seconds += seconds * times


class Batches(msgspec.Struct):
    count: int = 0
    seconds: float = 0.0


class Meter(msgspec.Struct):
    waits: Durations = msgspec.field(default_factory=Durations)
    run_counts: list[int] = msgspec.field(default_factory=lambda: Durations().counts)
    by_size: dict[int, Batches] = {}  # A batch's size is its number of requests.
    last_started: float = 0.0  # By `time.monotonic`, which a machine's processes share.

    @property
    def runs(self) -> Durations:
        """Run times, counted once for each request of a batch."""
        seconds = sum(size * each.seconds for size, each in self.by_size.copy().items())
        return Durations(self.run_counts, seconds)

    @property
    def batches(self) -> dict[int, int]:
        """The number of batches of each size."""
        return {size: each.count for size, each in self.by_size.copy().items()}

    def ran(self, batch: Sequence[QueuedRequest], started: float) -> None:
        """Records a batch. This is on the request path, so totals are computed when read."""
        seconds, size, waits = time.monotonic() - started, len(batch), self.waits
        self.run_counts[bisect_left(_BOUNDS, seconds)] += size
        self.last_started = started
        try:
            batches = self.by_size[size]
        except KeyError:
            batches = self.by_size[size] = Batches()
        batches.count += 1
        batches.seconds += seconds
        for request in batch:
            waited = started - request.arrived
            waits.counts[bisect_left(_BOUNDS, waited)] += 1
            waits.seconds += waited
            if request.run:
                request.run.ended = started + seconds
