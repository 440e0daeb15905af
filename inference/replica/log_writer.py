"""Writes what a replica's `Observer` has queued to the registry."""

import time
from collections import Counter, defaultdict

from inference.dataplane.metrics.counters import Metrics
from inference.quality.copies import as_body
from inference.quality.observer import Finished, Observer
from registry.contract import examples
from registry.services import request_log, rollouts

WRITE_SECONDS = 0.5
_TRIM_SECONDS = 30
_TRIM_BYTES = 8 << 20
_CPU_SECONDS = 0.1  # For encoding bodies in one round. It holds the GIL, which requests need.


class LogWriter:
    def __init__(self, observer: Observer, metrics: Metrics) -> None:
        self._observer, self._metrics = observer, metrics
        self._names: set[str] = set()  # These three describe the time since the last trim.
        self._bytes = 0
        self._trimmed_at = time.monotonic()

    def write(self) -> None:
        """If the database is down, the round's entries are dropped and counted."""
        if taken := self._observer.take():
            deadline = time.thread_time() + _CPU_SECONDS
            entries = [self._entry(each, deadline) for each in taken]
            try:
                request_log.store(entries)
            except Exception:
                self._metrics.unlogged += len(entries)
                raise
            self._names.update(each.name for each in entries if each.version or each.status != 404)
            self._names.add("")
        self._write_shadows()
        is_due = self._names and time.monotonic() - self._trimmed_at > _TRIM_SECONDS
        if is_due or self._bytes > _TRIM_BYTES:
            request_log.trim_bodies()
            self._bytes = 0
        if is_due:
            request_log.trim_counts(self._names)
            self._names, self._trimmed_at = set(), time.monotonic()

    def _entry(self, finished: Finished, deadline: float) -> request_log.Entry:
        entry, copy = request_log.Entry(*finished[:-1]), finished.copy
        if copy is None:
            return entry
        try:
            if time.thread_time() > deadline:
                raise TimeoutError
            request, response = examples.encode(copy.body()), copy.reply and bytes(copy.reply)
            if copy.outputs:
                response = examples.encode(as_body(copy.outputs))
        except (TimeoutError, ValueError, OverflowError, RecursionError):
            self._metrics.uncaptured += 1
            return entry
        self._bytes += len(request) + len(response or b"")
        return entry._replace(request=request, response=response or None)

    def _write_shadows(self) -> None:
        outcomes = self._observer.shadows.outcomes
        counts: defaultdict[int, Counter[str]] = defaultdict(Counter)
        texts: defaultdict[int, dict[str, str]] = defaultdict(dict)
        for _ in range(len(outcomes)):
            outcome = outcomes.popleft()
            counts[outcome.shadow_id].update(outcome.counts)
            texts[outcome.shadow_id] |= outcome.texts
        for shadow_id in sorted(counts):
            rollouts.count_copies(shadow_id, counts[shadow_id], texts[shadow_id])
