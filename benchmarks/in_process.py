"""What `Server.infer` adds to a bare OpenVINO request on the same compiled settings."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from statistics import median

import numpy as np
import openvino as ov

from benchmarks import BenchmarkError, models
from benchmarks.results.table import Progress, Table
from benchmarks.workloads import WORKLOADS
from vinoteca import Server

_MODELS = ("tiny", "binary", "mlp")
_TURNS, _TURN_SECONDS = 20, 0.02  # Short turns, so that the machine's noise hits both sides.


@dataclass(frozen=True)
class Overhead:
    model: str
    bare_us: float
    server_us: float
    added_us: float

    def row(self) -> tuple[str, ...]:
        return self.model, *(f"{n:.1f}" for n in (self.bare_us, self.server_us, self.added_us))


def prepare() -> None:
    for name in _MODELS:
        models.prepare(name)


def compare(*, rounds: int, seconds: int, progress: Progress) -> list[Table]:
    results = [_measure(name, rounds * _TURNS) for name in _MODELS]
    headings = ("Model", "Bare µs", "`Server.infer` µs", "Added µs")
    return [Table("In process", headings, [each.row() for each in results], results)]


def _measure(name: str, turns: int) -> Overhead:
    xml = models.prepare(name)
    x = np.random.default_rng(0).standard_normal(WORKLOADS[name].shape, dtype=np.float32)
    # The bare side gets the faster of a stream of its own and none.
    requests = [
        ov.Core()
        .compile_model(xml, "CPU", {"ENABLE_CPU_PINNING": False, **properties})
        .create_infer_request()
        for properties in ({}, {"NUM_STREAMS": "0"})
    ]
    with Server(model_path=xml, model_name=name, file_system_poll_wait_seconds=0) as server:
        sides: list[Callable[[], object]] = [lambda: server.infer(name, {models.INPUT: x})]
        sides += [partial(_bare, request, x) for request in requests]
        ours = server.infer(name, {models.INPUT: x})[models.OUTPUT]
        if not np.allclose(ours, requests[0].infer([x])[0], atol=1e-3):
            raise BenchmarkError(f"Server.infer differs from OpenVINO on {name}.")
        times = zip(*([_turn(side) for side in sides] for _ in range(turns)), strict=True)
        served, *bares = times
    bare = min(bares, key=median)
    added = median(a - b for a, b in zip(served, bare, strict=True))
    return Overhead(name, median(bare), median(served), added)


def _bare(request: ov.InferRequest, x: np.ndarray) -> object:
    """Quicker than passing the array to `infer`."""
    request.set_input_tensor(ov.Tensor(x, shared_memory=True))
    return request.infer()


def _turn(call: Callable[[], object]) -> float:
    """The median call, in microseconds."""
    times, end = [], time.perf_counter() + _TURN_SECONDS
    while (start := time.perf_counter()) < end:
        call()
        times.append(time.perf_counter() - start)
    return median(times) * 1e6
