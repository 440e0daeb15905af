"""One replica's counters. They are plain numbers, since every request updates them."""

import time
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import msgspec

from inference.dataplane.metrics.gauges import servable_metrics, version_counts
from inference.dataplane.metrics.replica import Call, CallCounts, Health, ReplicaMetrics, TextCounts
from inference.dataplane.records import HUNG_UP, REST, TEXT_METHODS, UNARY, RequestRecord
from inference.engine.lifecycle.pool import Pool
from registry.contract.latency import BOUNDS
from registry.contract.specs import Grant

_BOUNDS = [float(bound) for bound in BOUNDS]  # A float and an int compare slowly.


class KeyUse(msgspec.Struct):
    requests: int = 0
    tokens: int = 0


class Metrics:
    """The event loop counts, and so does a blocking call of the library. Any thread may read."""

    def __init__(self, pool: Pool, health: Callable[[], Health | None] = lambda: None) -> None:
        self._pool, self._health = pool, health
        # The interfaces that are listening. Their series are exported even at zero.
        self.interfaces = frozenset({REST})
        self.calls: defaultdict[Call, CallCounts] = defaultdict(CallCounts)
        self.texts: defaultdict[Call, TextCounts] = defaultdict(TextCounts)
        self.open_texts: Counter[str] = Counter()
        self.keys: defaultdict[int, KeyUse] = defaultdict(KeyUse)
        self.unlogged = self.uncaptured = (
            0  # The request log's entries and bodies that were dropped.
        )

    def admitted(self, grant: Grant | None) -> None:
        if grant:
            self.keys[grant.key_id].requests += 1

    def accepted(self, record: RequestRecord) -> None:
        """A text request has reached its model."""
        self.texts[_call(record)].accepted += 1
        self.open_texts[record.name] += 1

    def tokens(self, record: RequestRecord, prompt: int, generated: int) -> None:
        """Call this before the tokens are added to the record."""
        counts = self.calls[call := _call(record)]
        counts.prompt_tokens += prompt
        counts.generated_tokens += generated
        if record.grant:
            self.keys[record.grant.key_id].tokens += prompt + generated
        if generated and not record.generated_tokens:
            self.texts[call].first_tokens.add(time.monotonic() - record.started)

    def events(self, record: RequestRecord, count: int) -> None:
        counts = self.texts[_call(record)]
        counts.responses += count
        counts.events.add(time.monotonic() - record.started, count)

    def finished(self, record: RequestRecord) -> None:
        """The data plane's first observer."""
        call = record.api, record.method, record.name, record.version, record.interface
        if record.status < 400:
            microseconds, counts = (time.monotonic() - record.started) * 1e6, self.calls[call]
            counts.successes[bisect_left(_BOUNDS, microseconds)] += 1
            counts.microseconds += microseconds
        elif record.name in self._pool.snapshot.routes:  # Otherwise any client could invent series.
            self.calls[call].failures += 1
            self.calls[call].hang_ups += record.status == HUNG_UP
            self.calls[call].faults += record.status >= 500
        if record.method in TEXT_METHODS:
            self._text_finished(record, call)

    def _text_finished(self, record: RequestRecord, call: Call) -> None:
        is_error = record.status >= 400 and record.status != HUNG_UP
        if record.version:
            self.open_texts[record.name] -= 1
            self.texts[call].errors += is_error
            self.texts[call].responses += record.status < 400 and record.method == UNARY
        elif is_error and record.name in self._pool.snapshot.routes:
            self.texts[call].rejected += 1

    @contextmanager
    def counting(self, api: str, method: str, interface: str, name: str) -> Iterator[RequestRecord]:
        """Counts a request for a model's metadata or status. Observers do not see these."""
        record = RequestRecord(api, method, interface, name, None, None)
        try:
            yield record
        except Exception as error:
            record.fail(error)
            raise
        finally:
            self.finished(record)

    def read(self) -> ReplicaMetrics:
        catalogue = self._pool.catalogue
        servables = list(catalogue.servables())
        return ReplicaMetrics(
            calls=list(self.calls.copy().items()),
            texts=list(self.texts.copy().items()),
            meters=[(*key, meter) for key, meter in self._pool.meters.items()],
            faults=[(*key, faults) for key, faults in self._pool.faults.items()],
            dropped={"entry": self.unlogged, "body": self.uncaptured},
            live=True,
            loaded=[servable_metrics(each, self.interfaces) for each in servables],
            open_texts=dict(self.open_texts),
            models=version_counts(catalogue),
            health=self._health(),
            memory_used=sum(each.spec.info.memory for each in servables),
            memory_budget=self._pool.options.memory_budget,
            monitoring=self._pool.snapshot.monitoring,
        )


def _call(record: RequestRecord) -> Call:
    return record.api, record.method, record.name, record.version, record.interface
