"""Both servers are under load at once, on one core, so its changes of speed hit both alike."""

import os
import re
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from statistics import median

import psutil

from benchmarks import BenchmarkError, models, sample, vinoteca_server, wrk
from benchmarks.processes import Server
from benchmarks.results.table import Progress, Table
from benchmarks.workloads import WORKLOADS

_TINY = WORKLOADS["tiny"]


@dataclass
class Counting:
    counted: list[float] = field(default_factory=list)  # The server's CPU microseconds a request.
    uncounted: list[float] = field(default_factory=list)

    def row(self) -> tuple[str, ...]:
        costs = [100 * (a / b - 1) for a, b in zip(self.counted, self.uncounted, strict=True)]
        times = f"{median(self.counted):.1f}", f"{median(self.uncounted):.1f}"
        return *times, f"{median(costs):.1f}%", f"{min(costs):.1f}% to {max(costs):.1f}%"


# What is left out, the module that serves without it, and the metric that shows it at work.
_PARTS = {
    "Statistics": ("uncounted", "ovms_requests_success"),
    "The request log": ("unlogged", "vinoteca_request_log_dropped_total"),
}


def _has_counted(server: Server, metric: str) -> bool:
    return bool(re.search(rf"^{metric}\{{.*\}} [1-9]", server.client.get("/metrics").text, re.M))


def prepare() -> None:
    wrk.require()
    models.prepare(_TINY.model)


def compare(*, rounds: int, seconds: int, progress: Progress) -> list[Table]:
    return [_compare(part, rounds, seconds, progress) for part in _PARTS]


def _compare(part: str, rounds: int, seconds: int, progress: Progress) -> Table:
    module, metric = _PARTS[part]
    xml, result = models.prepare(_TINY.model), Counting()
    request = sample.build(_TINY, xml)

    def cost(server: Server) -> float:
        process = psutil.Process(server.process.pid)
        before = sum(process.cpu_times()[:2])
        rate = wrk.load(server, request, _TINY.clients, seconds).requests_per_second
        return float((sum(process.cpu_times()[:2]) - before) / (rate * seconds) * 1e6)

    for _ in range(rounds):  # Anew each time, as one process can be a little quicker than its twin.
        with (
            vinoteca_server.serve(_TINY.model, xml, {}) as counted,
            vinoteca_server.serve(
                _TINY.model, xml, {}, module=f"{__package__}.{module}"
            ) as uncounted,
            ThreadPoolExecutor(2) as loads,
        ):
            for server in (counted, uncounted):
                for thread in psutil.Process(server.process.pid).threads():
                    os.sched_setaffinity(thread.id, {min(os.sched_getaffinity(0))})
                wrk.measure(server, request, clients=_TINY.clients, seconds=1)
            ours, theirs = loads.map(cost, (counted, uncounted))
            if _has_counted(uncounted, metric) or not _has_counted(counted, metric):
                raise BenchmarkError(f"{part} should work in exactly one of the servers.")
        result.counted.append(ours)
        result.uncounted.append(theirs)
        progress(f"{part}: {ours:.1f} against {theirs:.1f} µs of CPU a request")
    headings = ("With it, µs of CPU", "Without", "Cost", "Range")
    return Table(part, headings, [result.row()], result)
