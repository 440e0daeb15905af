"""ResNet-50 loaded for a request: from what a worker compiled, and with the cache emptied."""

import shutil
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from benchmarks import CACHE, BenchmarkError, models, vinoteca_server
from benchmarks.loading.calls import infer
from benchmarks.processes import Server

_IMAGE = np.random.default_rng(0).random((1, 3, 224, 224), np.float32)


@dataclass
class Loads:
    cache: str
    load_seconds: list[float] = field(default_factory=list)  # As the replica reports them.
    answer_seconds: list[float] = field(default_factory=list)  # As its first client sees them.

    def row(self) -> list[str]:
        loads = self.load_seconds
        figures = f"{median(loads):.2f}", f"{min(loads):.2f}-{max(loads):.2f}"
        return [self.cache, *figures, f"{median(self.answer_seconds):.2f}"]


def measure(*, rounds: int, progress: Callable[[str], None]) -> list[Loads]:
    """Every load is a new server's first, so that nothing but the cache is carried over."""
    cold, warmed = Loads("cold"), Loads("warmed")
    with TemporaryDirectory(dir=CACHE) as scratch:
        data_dir, saved = Path(scratch, "data"), Path(scratch, "the worker's cache")
        with vinoteca_server.start(data_dir) as server:
            settings = {"load_on_demand": True}
            vinoteca_server.upload(server, "resnet", models.prepare("resnet"), settings)
            vinoteca_server.await_serving(server, "resnet")
        (cache := data_dir / "cache").rename(saved)
        outputs = []
        for number in range(rounds):
            for side in (cold, warmed)[:: -1 if number % 2 else 1]:
                shutil.rmtree(cache, ignore_errors=True)
                if side is warmed:
                    shutil.copytree(saved, cache)
                with vinoteca_server.start(data_dir, "--no_worker") as server:
                    output, seconds = infer(server, "resnet", _IMAGE)
                    report = _report(server)
                outputs.append(output)
                if report["from_cache"] != (side is warmed):
                    raise BenchmarkError(f"A {side.cache} load reported {report}.")
                side.load_seconds.append(report["load_seconds"])
                side.answer_seconds.append(seconds)
                progress(f"ResNet-50, {side.cache}: loaded in {report['load_seconds']:.2f} s")
    if not np.allclose(outputs, outputs[0], atol=1e-4):
        raise BenchmarkError("The loads gave different answers.")
    return [cold, warmed]


def _report(server: Server) -> Any:
    def serving() -> list[Any]:
        replicas = vinoteca_server.api(server, "GET", "replicas/")["results"]
        reports = (s for each in replicas if each["status"] == "live" for s in each["servables"])
        return [report for report in reports if report["state"] == "serving"]

    server.wait_until(lambda: bool(serving()))
    return serving()[0]
