"""OpenVINO's own benchmark_app: the engine with no server around it, and so a ceiling."""

import re
import sys
from pathlib import Path

from benchmarks import BenchmarkError, processes
from benchmarks.measurement import Measurement

# Its console script, with our package imported first to keep telemetry off.
LAUNCHER = "import benchmarks; from openvino.tools.benchmark.main import main; main()"


def measure(xml: Path, *, seconds: int) -> Measurement:
    # A run reports a single percentile. The first run is also the warm-up for the second.
    tail = _run(xml, seconds, percentile=99)
    timed = _run(xml, seconds, percentile=50)
    return Measurement(
        requests_per_second=_figure("Throughput", timed),
        p50_ms=_figure("Median", timed),
        p99_ms=_figure("99 percentile", tail),
    )


def _run(xml: Path, seconds: int, *, percentile: int) -> str:
    command = [sys.executable, "-c", LAUNCHER, "-m", str(xml), "-d", "CPU", "-hint", "throughput"]
    command += ["-t", str(seconds), "-latency_percentile", str(percentile)]
    # Left alone, it changes an image input to U8, and no longer runs the model that we serve.
    command += ["-ip", "f32"]
    return processes.run(command, what="benchmark_app", timeout=seconds + 300)


def _figure(label: str, output: str) -> float:
    found = re.search(rf"{label}:\s+([\d.]+) (?:ms|FPS)", output)
    if found is None:
        raise BenchmarkError(f"benchmark_app printed no '{label}':\n{output[-2000:]}")
    return float(found[1])
