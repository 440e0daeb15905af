"""Ten times the load that a model can serve, from clients that do not wait for each other."""

import asyncio
import time
from dataclasses import dataclass, field

import numpy as np
import psutil

from benchmarks import models, sample, vinoteca_server, wrk
from benchmarks.processes import Server
from benchmarks.results.table import Progress, Table, figure
from benchmarks.workloads import WORKLOADS

_WORK = WORKLOADS["resnet"]
_QUEUE = 32
_LOADS = (0.5, 10, 10, 0.5)  # Multiples of what it serves, with no pause between them.


@dataclass
class _Phase:
    load: float
    seconds: int
    accepted_ms: list[float] = field(default_factory=list)
    refused_ms: list[float] = field(default_factory=list)
    peak_bytes: int = 0

    def row(self) -> list[str]:
        cells = [f"{self.load:g}"]
        for times in (self.accepted_ms, self.refused_ms):
            percentiles = map(figure, np.percentile(times, [50, 99])) if times else ("", "")
            cells += [figure(len(times) / self.seconds), *percentiles]
        return [*cells, figure(self.peak_bytes / 1e6)]


def prepare() -> None:
    wrk.require()
    models.prepare(_WORK.model)


def compare(*, rounds: int, seconds: int, progress: Progress) -> list[Table]:
    progress("Overload")
    xml, settings = models.prepare(_WORK.model), {**_WORK.vinoteca, "max_queue_size": _QUEUE}
    request, phases = sample.build(_WORK, xml), [_Phase(load, 3 * seconds) for load in _LOADS]
    with vinoteca_server.serve(_WORK.model, xml, settings) as server:
        request.check(server)
        capacity = wrk.measure(server, request, _WORK.clients, seconds).requests_per_second
        asyncio.run(_offer(server, request, capacity, phases))
    headings = ("Load", "Accepted/s", "p50 ms", "p99 ms", "429/s", "p50 ms", "p99 ms", "Peak MB")
    return [Table("Overload", headings, [phase.row() for phase in phases], phases)]


async def _offer(
    server: Server, request: sample.Sample, capacity: float, phases: list[_Phase]
) -> None:
    headers = {"Host": "localhost", "Content-Length": len(request.body), **request.headers}
    lines = [f"POST {request.path} HTTP/1.1", *(f"{k}: {v}" for k, v in headers.items()), "", ""]
    message = "\r\n".join(lines).encode() + request.body
    process = psutil.Process(server.process.pid)

    async def call(phase: _Phase, due: float) -> None:
        reader, writer = await asyncio.open_connection("127.0.0.1", server.client.base_url.port)
        writer.write(message)
        status = (await reader.readline()).split()[1].decode()
        writer.close()
        if status not in ("200", "429"):
            raise server.error(f"answered {status} under overload")
        times = phase.accepted_ms if status == "200" else phase.refused_ms
        times.append((time.perf_counter() - due) * 1000)
        phase.peak_bytes = max(phase.peak_bytes, process.memory_info().rss)

    due = time.perf_counter()
    async with asyncio.TaskGroup() as calls:
        for phase in phases:
            rate = phase.load * capacity
            for _ in range(round(rate * phase.seconds)):
                due += 1 / rate
                await asyncio.sleep(due - time.perf_counter())
                calls.create_task(call(phase, due))
