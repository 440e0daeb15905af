"""What one replica has counted. It is plain numbers, since every request pays for it."""

import time
from bisect import bisect_left
from collections import defaultdict

import msgspec

from inference.engine.pool import Pool
from registry.latency import BOUNDS
from registry.specs import Grant

_BOUNDS = [float(bound) for bound in BOUNDS]  # A float and an int compare slowly.

Call = tuple[str, str, str, int]  # The API, the method, the model, and its version or else 0.


class Counts(msgspec.Struct):
    successes: list[int] = msgspec.field(default_factory=lambda: [0] * (len(BOUNDS) + 1))
    microseconds: float = 0.0
    failures: int = 0
    hang_ups: int = 0  # Among the failures.
    generated_tokens: int = 0


class KeyUse(msgspec.Struct):
    requests: int = 0
    tokens: int = 0


class Reading(msgspec.Struct):
    calls: list[tuple[Call, Counts]]
    loaded: list[tuple[str, int, str]]  # Each servable's model, version and device.
    memory_used: int
    memory_budget: int


class Tally:
    """Only the event loop counts. Any thread may read."""

    def __init__(self, pool: Pool) -> None:
        self._pool = pool
        self.calls: defaultdict[Call, Counts] = defaultdict(Counts)
        self.keys: defaultdict[int, KeyUse] = defaultdict(KeyUse)

    def admitted(self, grant: Grant | None) -> None:
        if grant:
            self.keys[grant.key_id].requests += 1

    def succeeded(self, call: Call, started: float) -> None:
        """`started` is from `time.monotonic`."""
        microseconds = (time.monotonic() - started) * 1e6
        counts = self.calls[call]
        counts.successes[bisect_left(_BOUNDS, microseconds)] += 1
        counts.microseconds += microseconds

    def failed(self, call: Call, *, hung_up: bool = False) -> None:
        if call[2] in self._pool.snapshot.routes:  # Or any client could invent series.
            self.calls[call].failures += 1
            self.calls[call].hang_ups += hung_up

    def tokens(self, call: Call, grant: Grant | None, read: int, generated: int) -> None:
        self.calls[call].generated_tokens += generated
        if grant:
            self.keys[grant.key_id].tokens += read + generated

    def read(self) -> Reading:
        servables = list(self._pool.catalogue.servables())
        return Reading(
            calls=list(self.calls.copy().items()),
            loaded=[(each.spec.name, each.spec.version, each.device) for each in servables],
            memory_used=sum(each.spec.findings.memory for each in servables),
            memory_budget=self._pool.options.memory_budget,
        )
