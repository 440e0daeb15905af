"""What ten times the tensor, the clients or the models cost, and what an idle replica takes."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import psutil

from benchmarks import CACHE, models, processes, sample, vinoteca_server, wrk
from benchmarks.processes import Server
from benchmarks.results.measurement import Measurement
from benchmarks.results.table import Progress, Table, figure
from benchmarks.workloads import WORKLOADS, Workload

Row = tuple[str, str, float, float]  # What grows, what is measured, and that before and after.

_FEW, _MANY = 100, 1000


def prepare() -> None:
    wrk.require()
    for name in ("tiny", "binary"):
        models.prepare(name)


def compare(*, rounds: int, seconds: int, progress: Progress) -> list[Table]:
    tiny, rows = WORKLOADS["tiny"], []
    for name in ("binary", "json"):
        progress(f"Scaling {WORKLOADS[name].summary}")
        one = replace(WORKLOADS[name], clients=1)
        small, large = _loads(one, replace(one, shape=(10, *one.shape[1:])), rounds)
        rows.append(
            (
                f"{one.summary}, to 6 MB",
                "ms a request",
                1000 / small.requests_per_second,
                1000 / large.requests_per_second,
            )
        )
    progress("Scaling the clients")
    few, many = _loads(tiny, replace(tiny, clients=10 * tiny.clients), rounds)
    grown = f"{tiny.clients} clients, to {10 * tiny.clients}"
    rows += [
        (grown, "µs a request", 1e6 / few.requests_per_second, 1e6 / many.requests_per_second),
        (grown, "p50 ms", few.p50_ms, many.p50_ms),
        (grown, "p99 ms", few.p99_ms, many.p99_ms),
    ]
    progress("Scaling the models")
    rows += _models(rounds)
    shown = [(*row[:2], figure(row[2]), figure(row[3]), f"{row[3] / row[2]:.1f}") for row in rows]
    headings = ("From", "Cost", "Before", "After", "Factor")
    return [Table("Ten times as much", headings, shown, rows), _idle()]


def _loads(small: Workload, large: Workload, rounds: int) -> list[Measurement]:
    xml = models.prepare(small.model)
    with vinoteca_server.serve(small.model, xml, {}) as server:
        return _alternate([(server, small), (server, large)], xml, rounds)


def _alternate(sides: list[tuple[Server, Workload]], xml: Path, rounds: int) -> list[Measurement]:
    """The middle round of each side, after one to warm up."""
    samples = [sample.build(workload, xml) for _, workload in sides]
    results: list[list[Measurement]] = [[] for _ in sides]
    for _ in range(rounds + 1):
        for (server, workload), request, kept in zip(sides, samples, results, strict=True):
            with server.awake():
                kept.append(wrk.measure(server, request, workload.clients, 1))
    return [sorted(kept[1:], key=lambda m: m.requests_per_second)[rounds // 2] for kept in results]


def _models(rounds: int) -> list[Row]:
    xml, work = models.prepare("tiny"), replace(WORKLOADS["tiny"], model="m0")
    with _serving(_FEW, xml) as few, _serving(_MANY, xml) as many:
        loads = _alternate([(few, work), (many, work)], xml, rounds)
        grown = f"{_FEW} models, to {_MANY:,}"
        return [
            (
                grown,
                "µs a request",
                1e6 / loads[0].requests_per_second,
                1e6 / loads[1].requests_per_second,
            ),
            (grown, "Ready s", few.ready_seconds, many.ready_seconds),
            (grown, "MB", few.memory() / 1e6, many.memory() / 1e6),
            (grown, "Threads", _threads(few), _threads(many)),
            (grown, "ms until a revoked key stops", _revocation(few), _revocation(many)),
        ]


def _threads(server: Server) -> float:
    return float(psutil.Process(server.process.pid).num_threads())


def _revocation(server: Server) -> float:
    """The median of five, from the call that revokes a key to the key's first refusal."""
    times = []
    with server.awake(), vinoteca_server.logged_in(server) as admin:
        for number in range(5):
            fields = {"name": str(number), "scopes": ["infer"]}
            key = admin.post("/api/keys/", json=fields).raise_for_status().json()
            headers = {"Authorization": f"Bearer {key['key']}"}
            time.sleep(1 + number * 0.04)  # So that the revocations fall at all points of a poll.
            started = time.monotonic()
            admin.delete(f"/api/keys/{key['id']}/").raise_for_status()
            while server.client.get("/v2/models/m0", headers=headers).status_code == 200:
                if time.monotonic() - started > 60:
                    raise server.error("still takes a revoked key")
                time.sleep(0.005)
            times.append(1000 * (time.monotonic() - started))
    return median(times)


@contextmanager
def _serving(count: int, xml: Path) -> Iterator[Server]:
    """A replica with no worker, started on models that have been checked."""
    with TemporaryDirectory(dir=CACHE) as data_dir:
        with vinoteca_server.start(Path(data_dir)) as server:
            vinoteca_server.upload(server, "m0", xml, {})
            vinoteca_server.await_serving(server, "m0")
        command = [sys.executable, "-m", "benchmarks.loading.copies", data_dir, str(count)]
        processes.run(command, what="Copying the model", timeout=600)
        with vinoteca_server.start(Path(data_dir), "--no_worker") as server:
            server.suspend()
            yield server


def _idle() -> Table:
    xml, work = models.prepare("tiny"), replace(WORKLOADS["tiny"], model="m0")
    with _serving(1, xml) as server, server.awake():
        sample.build(work, xml).check(server)
        process, seconds = psutil.Process(server.process.pid), 10
        before = sum(process.cpu_times()[:2])
        time.sleep(seconds)
        busy = (sum(process.cpu_times()[:2]) - before) / seconds
        row = figure(process.memory_info().rss / 1e6), f"{busy:.1%}"
    return Table("An idle replica with one small model", ("Resident MB", "Of a core"), [row])
