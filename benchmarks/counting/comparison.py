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


def _has_counted(server: Server) -> bool:
    metrics = server.client.get("/metrics").text
    return bool(re.search(r"^ovms_requests_success\{.*\} [1-9]", metrics, re.MULTILINE))


def prepare() -> None:
    wrk.require()
    models.prepare(_TINY.model)


def compare(*, rounds: int, seconds: int, progress: Progress) -> list[Table]:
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
                _TINY.model, xml, {}, module=f"{__package__}.uncounted"
            ) as uncounted,
            ThreadPoolExecutor(2) as loads,
        ):
            for server in (counted, uncounted):
                os.sched_setaffinity(server.process.pid, {min(os.sched_getaffinity(0))})
                wrk.measure(server, request, clients=_TINY.clients, seconds=1)
            ours, theirs = loads.map(cost, (counted, uncounted))
            if _has_counted(uncounted) or not _has_counted(counted):
                raise BenchmarkError("Exactly one of the servers should have statistics.")
        result.counted.append(ours)
        result.uncounted.append(theirs)
        progress(f"Statistics: {ours:.1f} against {theirs:.1f} µs of CPU a request")
    headings = ("Counted, µs of CPU", "Uncounted", "Cost", "Range")
    return [Table("Statistics", headings, [result.row()], result)]
