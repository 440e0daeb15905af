"""Sees each finished request on the event loop, and queues what the log and shadows need of it."""

import time
from collections import deque
from random import random
from typing import NamedTuple

from inference import request_ids
from inference.dataplane.metrics.counters import Metrics
from inference.dataplane.records import RequestRecord
from inference.engine.lifecycle.pool import Pool
from inference.quality import copies
from inference.quality.shadows import Shadows

# A replica logs this many successes of a model each second, after a burst. Storing an entry costs
# about half as much as a small request, so a busy model's log is a sample.
PER_SECOND, BURST = 100, 2000
_MAX_ERRORS, _MAX_WAITING, _MAX_WAITING_BYTES = 500, 20_000, 32 << 20

_request_id = request_ids.current.get


class Finished(NamedTuple):
    request_id: bytes
    at: float
    name: str
    version: int
    key_id: int | None
    route: str
    status: int
    seconds: float
    error: str
    copy: copies.Copy | None


class Observer:
    def __init__(self, pool: Pool, metrics: Metrics) -> None:
        self._pool, self._metrics = pool, metrics
        self.shadows = Shadows(pool)
        self._successes: deque[Finished] = deque()
        self._errors: deque[Finished] = deque()  # Apart, so that successes cannot crowd them out.
        self._used: dict[str, int] = {}  # The part of each model's burst.
        self._bytes = 0
        self._taken_at = time.monotonic()

    def finished(self, record: RequestRecord) -> None:
        name = record.name
        route = self._pool.snapshot.routes.get(name)
        if route and route.shadow:
            self.shadows.offer(record, route.shadow)
        if record.status >= 400:
            queue, has_room = self._errors, len(self._errors) < _MAX_ERRORS
        elif (used := self._used.get(name, 0)) >= BURST:
            self._metrics.unlogged += 1
            return
        else:
            self._used[name] = used + 1
            queue, has_room = self._successes, len(self._successes) < _MAX_WAITING
        if not has_room:
            self._metrics.unlogged += 1
            return
        copy = None
        if route and random() * 100 < route.capture_percent:
            if self._bytes < _MAX_WAITING_BYTES and (copy := copies.take(record)):
                self._bytes += copy.size
            else:
                self._metrics.uncaptured += 1
        queue.append(
            Finished(
                _request_id(),
                time.time(),
                name[:200],
                record.version,
                record.grant.key_id if record.grant else None,
                record.path[:300] or f"{record.interface} {record.method}",
                record.status,
                time.monotonic() - record.started,
                record.error[:1000],
                copy,
            )
        )

    def take(self) -> list[Finished]:
        """For one other thread. It may overwrite a count that the loop has just raised, which lets
        one more entry through."""
        now = time.monotonic()
        earned, self._taken_at = round((now - self._taken_at) * PER_SECOND), now
        self._used = {name: n - earned for name, n in self._used.copy().items() if n > earned}
        self._bytes = 0
        queues = (self._errors, self._successes)
        taken = [queue.popleft() for queue in queues for _ in range(len(queue))]
        return sorted(taken, key=lambda each: each.at)
