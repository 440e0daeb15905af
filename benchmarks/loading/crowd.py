"""Many small on-demand models, called at random, under a budget that holds a tenth of them."""

import random
import re
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass
from pathlib import Path
from statistics import quantiles
from tempfile import TemporaryDirectory

import numpy as np
import openvino as ov
import psutil
from openvino import opset13 as ops

from benchmarks import CACHE, models, vinoteca_server
from benchmarks.loading.calls import infer
from benchmarks.processes import Server
from registry.contract.sizes import format_size

MODELS, HELD, CLIENTS, PASSES = 200, 20, 4, 5
_WIDTH = 1024  # So each has 4 MiB of weights.
_ONES = np.ones((1, _WIDTH), np.float32)


@dataclass
class Crowd:
    budget: int
    seconds: float
    latencies: list[float]
    most_loaded: int
    growth: list[int]  # The server's greatest resident size in each pass, over that at its start.

    def rows(self) -> dict[str, str]:
        cuts = quantiles(self.latencies, n=100)
        return {
            "Right answers": f"{len(self.latencies):,} of {MODELS * PASSES:,}",
            "Most loaded at once": f"{self.most_loaded} of {MODELS}",
            "Budget": format_size(self.budget),
            "Peak growth in each pass": ", ".join(map(format_size, self.growth)),
            "Requests/s": f"{len(self.latencies) / self.seconds:.0f}",
            "p50 and p99 ms": f"{cuts[49] * 1000:.0f} and {cuts[98] * 1000:.0f}",
        }


def measure(*, progress: Callable[[str], None]) -> Crowd:
    with TemporaryDirectory(dir=CACHE) as scratch:
        data_dir = Path(scratch, "data")
        with vinoteca_server.start(data_dir) as server:
            progress(f"Uploading and checking {MODELS} models")
            sizes = sorted(_publish(server, Path(scratch, "model.xml")))
        budget = sizes[0] * (HELD + 1) - 1  # No more than HELD fit, whichever they are.
        with vinoteca_server.start(data_dir, "--no_worker", f"--memory_budget={budget}") as server:
            return _call_all(server, budget)


def _publish(server: Server, xml: Path) -> list[int]:
    """Returns what each takes when loaded. Model n answers n to a row of ones."""
    for number in range(MODELS):
        rows = ops.parameter([1, _WIDTH], np.float32)
        weights = np.random.default_rng(number).random((_WIDTH, _WIDTH), np.float32)
        weights *= number / weights.sum(axis=0)
        models.save(ov.Model(ops.matmul(rows, weights, False, False), [rows]), xml)
        vinoteca_server.upload(server, f"m{number}", xml, {"load_on_demand": True})
    sizes = []
    for number in range(MODELS):
        vinoteca_server.await_serving(server, f"m{number}")
        sizes.append(vinoteca_server.api(server, "GET", f"models/m{number}/versions/1/")["memory"])
    return sizes


def _call_all(server: Server, budget: int) -> Crowd:
    def call(number: int) -> float:
        output, seconds = infer(server, f"m{number}", _ONES)
        if not np.allclose(output, number, atol=0.4):
            raise server.error(f"answered {output[0]} for model {number}")
        return seconds

    call(0)  # The plugin's own code and threads are no model's memory.
    process, shuffler = psutil.Process(server.process.pid), random.Random(0)
    base, started = process.memory_info().rss, time.perf_counter()
    crowd = Crowd(budget, 0, [], 0, [])
    with ThreadPoolExecutor(CLIENTS) as clients:
        for _ in range(PASSES):
            calls = [clients.submit(call, n) for n in shuffler.sample(range(MODELS), MODELS)]
            peak = 0
            while wait(calls, timeout=0.1).not_done:
                peak = max(peak, process.memory_info().rss - base)
                text = server.client.get("/metrics").text
                loaded = len(re.findall(r"^vinoteca_model_replicas\{", text, re.M))
                crowd.most_loaded = max(crowd.most_loaded, loaded)
            crowd.latencies += [each.result() for each in calls]
            crowd.growth.append(peak)
    crowd.seconds = time.perf_counter() - started
    if crowd.most_loaded > HELD:
        raise server.error(f"had {crowd.most_loaded} models loaded")
    return crowd
