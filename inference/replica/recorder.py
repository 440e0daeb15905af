"""Writes what a replica has counted to the registry, for the dashboard and for keys' usage."""

import time
from collections import Counter, defaultdict
from typing import Any

from inference.dataplane.metrics.counters import Metrics
from inference.dataplane.records import INFERENCE_METHODS
from inference.engine.lifecycle.pool import Pool
from registry.models import Traffic
from registry.models.traffic import EVERY_MODEL, STEP_SECONDS
from registry.services.processes import store_usage

SAMPLE_SECONDS = 0.25

# Maps a (model, version) pair or an API key to its counts. A count's key is a name such as
# "tokens", or the index of a latency bucket.
Totals = dict[Any, Counter[Any]]


class Recorder:
    def __init__(self, pool: Pool, metrics: Metrics) -> None:
        self._pool = pool
        self._metrics = metrics
        self._step = int(time.time()) // STEP_SECONDS
        self._versions: Totals = {}
        self._keys: Totals = {}
        self._queues: Counter[tuple[str, int]] = Counter()

    def sample(self, last: bool = False) -> None:
        """Call it a few times a second, from one thread."""
        queues = Counter(self._pool.queues())
        queues[EVERY_MODEL, 0] = queues.total()
        self._queues |= queues
        if (step := int(time.time()) // STEP_SECONDS) != self._step or last:
            at, self._step = self._step * STEP_SECONDS, step
            self._write(at)

    def _write(self, at: int) -> None:
        """If the database is down, the charts get a gap, and keys' usage is written later."""
        versions, keys = self._totals()
        increases = _increases(versions, self._versions)
        queues, self._queues, self._versions = self._queues, Counter(), versions
        rows = [
            Traffic(
                at=at,
                name=name,
                version=version,
                requests=new.total() - new["tokens"] - new["hang_ups"] - new["faults"],
                errors=max(0, new["failures"] - new["hang_ups"]),
                faults=new["faults"],
                tokens=new["tokens"],
                queue=queues[name, version],
                latencies={index: count for index, count in new.items() if isinstance(index, int)},
            )
            for name, version in {*increases, *queues}
            for new in [increases.get((name, version), Counter())]
        ]
        used = {
            k: (new["requests"], new["tokens"]) for k, new in _increases(keys, self._keys).items()
        }
        if rows or used:
            store_usage(rows, used, at)
        self._keys = keys

    def _totals(self) -> tuple[Totals, Totals]:
        versions: Totals = defaultdict(Counter)
        for (_, method, name, version, _), counts in self._metrics.calls.copy().items():
            if method not in INFERENCE_METHODS:
                continue
            total: Counter[Any] = Counter(failures=counts.failures, tokens=counts.generated_tokens)
            total["hang_ups"], total["faults"] = counts.hang_ups, counts.faults
            total.update({index: count for index, count in enumerate(counts.successes) if count})
            versions[name, version].update(total)
            versions[EVERY_MODEL, 0].update(total)
        uses = self._metrics.keys.copy().items()
        return versions, {
            k: Counter(requests=use.requests, tokens=use.tokens) for k, use in uses if k
        }


def _increases(now: Totals, before: Totals) -> Totals:
    gains = {key: counts - before.get(key, Counter()) for key, counts in now.items()}
    return {key: counts for key, counts in gains.items() if counts}
