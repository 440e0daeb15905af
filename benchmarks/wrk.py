"""Load from wrk. A load generator in Python would itself be the bottleneck."""

import json
import shutil
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import NamedTuple

from benchmarks import BenchmarkError, processes
from benchmarks.processes import Server
from benchmarks.results.measurement import Measurement
from benchmarks.sample import Sample

SCRIPT = Path(__file__).with_suffix(".lua")


class Request(NamedTuple):
    path: str
    headers: dict[str, str]
    body: bytes


def require() -> None:
    if shutil.which("wrk") is None:
        raise BenchmarkError("wrk is not on PATH. On Debian or Ubuntu, run `apt-get install wrk`.")


def measure(server: Server, sample: Sample, clients: int, seconds: int) -> Measurement:
    """Check one answer, then time the server."""
    # wrk leaves requests in flight. This one queues behind them, so the timing starts clean.
    sample.check(server)
    return load(server, sample, clients, seconds)


def load(
    server: Server, sample: Sample | Request, clients: int, seconds: int, script: Path = SCRIPT
) -> Measurement:
    with NamedTemporaryFile() as body:
        body.write(sample.body)
        body.flush()
        command = [
            "wrk",
            "--threads=1",  # It shares the cores with the server.
            f"--connections={clients}",
            f"--duration={seconds}s",
            "--timeout=10s",
            f"--script={script}",
            *(f"--header={name}: {value}" for name, value in sample.headers.items()),
            str(server.client.base_url.join(sample.path)),
            "--",
            body.name,
        ]
        output = processes.run(command, what=f"wrk against {server.name}", timeout=seconds + 60)
    totals = json.loads(output.splitlines()[-1])
    if totals["refused"] or totals["socket_errors"] or not totals["requests"]:
        raise server.error(
            f"failed under load: {totals['requests']} replies, {totals['refused']} of them "
            f"not 200, and {totals['socket_errors']} socket errors"
        )
    return Measurement(
        requests_per_second=totals["requests"] / totals["us"] * 1e6,
        p50_ms=totals["p50_us"] / 1000,
        p99_ms=totals["p99_us"] / 1000,
    )
