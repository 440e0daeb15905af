"""Sums the traffic that the replicas have recorded."""

import time
from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import Any, NamedTuple

from django.db.models import QuerySet

from registry.contract.latency import percentile_ms
from registry.models import Traffic
from registry.models.traffic import EVERY_MODEL, KEPT_SECONDS, STEP_SECONDS

POINT_SECONDS = 10
RECENT_SECONDS = 60
_COLUMNS = ("at", "name", "version", "requests", "errors", "tokens", "queue", "latencies")


class Summary(NamedTuple):
    requests: int = 0
    errors: int = 0
    requests_per_second: float = 0.0
    errors_per_second: float = 0.0
    tokens_per_second: float = 0.0
    queue: int = 0
    p50_ms: float | None = None
    p95_ms: float | None = None
    p99_ms: float | None = None

    @property
    def error_percent(self) -> float:
        return 100 * self.errors / self.requests if self.requests else 0.0


def series(name: str = EVERY_MODEL) -> list[dict[str, Any]]:
    """The last hour, oldest first. The last point may span less than the others."""
    end = last_step()
    start = -(-(end - KEPT_SECONDS) // POINT_SECONDS) * POINT_SECONDS
    points = defaultdict(list)
    for row in _rows(start, end).filter(name=name):
        points[row.at // POINT_SECONDS * POINT_SECONDS].append(row)
    return [
        {"at": at, **_summary(points.get(at, ()), min(POINT_SECONDS, end - at))._asdict()}
        for at in range(start, end, POINT_SECONDS)
    ]


def recent(names: Iterable[str] | None = None) -> defaultdict[str, Summary]:
    """The last minute of each model, and of EVERY_MODEL."""
    rows = _rows((end := last_step()) - RECENT_SECONDS, end)
    return _by("name", rows if names is None else rows.filter(name__in=names), RECENT_SECONDS)


def by_version(name: str) -> defaultdict[int, Summary]:
    """The last hour of each of a model's versions."""
    rows = _rows((end := last_step()) - KEPT_SECONDS, end).filter(name=name)
    return _by("version", rows, KEPT_SECONDS)


def last_step() -> int:
    """When the last complete interval ended. Replicas get one second to write their rows."""
    return int(time.time() - 1) // STEP_SECONDS * STEP_SECONDS


def _rows(start: int, end: int) -> QuerySet[Traffic, Any]:
    return Traffic.objects.filter(at__gte=start, at__lt=end).values_list(*_COLUMNS, named=True)


def _by(column: str, rows: Iterable[Any], seconds: int) -> defaultdict[Any, Summary]:
    groups = defaultdict(list)
    for row in rows:
        groups[getattr(row, column)].append(row)
    return defaultdict(Summary, {key: _summary(group, seconds) for key, group in groups.items()})


def _summary(rows: Iterable[Any], seconds: int) -> Summary:
    requests = errors = tokens = 0
    latencies: Counter[int] = Counter()
    queues: Counter[int] = Counter()
    for row in rows:
        requests, errors, tokens = requests + row.requests, errors + row.errors, tokens + row.tokens
        queues[row.at] += row.queue
        for index, count in row.latencies.items():
            latencies[int(index)] += count
    return Summary(
        requests=requests,
        errors=errors,
        requests_per_second=round(requests / seconds, 3),
        errors_per_second=round(errors / seconds, 3),
        tokens_per_second=round(tokens / seconds, 3),
        queue=max(queues.values(), default=0),
        p50_ms=percentile_ms(latencies, 0.5),
        p95_ms=percentile_ms(latencies, 0.95),
        p99_ms=percentile_ms(latencies, 0.99),
    )
