"""OpenVINO's own benchmark_app: the engine with no server around it, and so a ceiling."""

import re
import sys
from pathlib import Path

from benchmarks import BenchmarkError, processes
from benchmarks.results.measurement import Measurement

# Its console script, with our package imported first to keep telemetry off.
LAUNCHER = "import benchmarks; from openvino.tools.benchmark.main import main; main()"


class Measurer:
    """A run reports a single percentile, so the p99 comes from a first one, which is not timed."""

    def __init__(self, xml: Path) -> None:
        self._xml = xml
        self._p99_ms = _figure("99 percentile", _run(xml, 10, percentile=99))

    def __call__(self, seconds: int) -> Measurement:
        output = _run(self._xml, seconds, percentile=50)
        return Measurement(_figure("Throughput", output), _figure("Median", output), self._p99_ms)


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
