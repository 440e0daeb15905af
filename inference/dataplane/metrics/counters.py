"""What one replica has counted. It is plain numbers, since every request pays for it."""

import time
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Callable

import msgspec

from inference.dataplane.metrics.coverage import coverage
from inference.dataplane.metrics.presence import presence
from inference.dataplane.metrics.reading import REST, Call, Counts, Health, Reading, TextCounts
from inference.engine.lifecycle.pool import Pool
from registry.contract.latency import BOUNDS
from registry.contract.specs import Grant

_BOUNDS = [float(bound) for bound in BOUNDS]  # A float and an int compare slowly.


class KeyUse(msgspec.Struct):
    requests: int = 0
    tokens: int = 0


class Metrics:
    """Only the event loop counts. Any thread may read."""

    def __init__(self, pool: Pool, health: Callable[[], Health | None] = lambda: None) -> None:
        self._pool, self._health = pool, health
        self.interfaces = frozenset({REST})  # Those whose series are shown from zero on.
        self.calls: defaultdict[Call, Counts] = defaultdict(Counts)
        self.texts: defaultdict[Call, TextCounts] = defaultdict(TextCounts)
        self.open_texts: Counter[str] = Counter()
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

    def rejected(self, call: Call) -> None:
        if call[2] in self._pool.snapshot.routes:
            self.texts[call].rejected += 1

    def tokens(self, call: Call, grant: Grant | None, read: int, generated: int) -> None:
        counts = self.calls[call]
        counts.prompt_tokens += read
        counts.generated_tokens += generated
        if grant:
            self.keys[grant.key_id].tokens += read + generated

    def read(self) -> Reading:
        catalogue = self._pool.catalogue
        servables = list(catalogue.servables())
        return Reading(
            calls=list(self.calls.copy().items()),
            texts=list(self.texts.copy().items()),
            meters=[(*key, meter) for key, meter in self._pool.meters.items()],
            live=True,
            loaded=[presence(each, self.interfaces) for each in servables],
            open_texts=dict(self.open_texts),
            models=coverage(catalogue),
            health=self._health(),
            memory_used=sum(each.spec.info.memory for each in servables),
            memory_budget=self._pool.options.memory_budget,
            monitoring=self._pool.snapshot.monitoring,
        )
