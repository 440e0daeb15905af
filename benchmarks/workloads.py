"""What is measured, and the settings that each side gets."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

IMAGE = (1, 3, 224, 224)
_CORES = len(os.sched_getaffinity(0))


@dataclass(frozen=True)
class TritonSettings:
    max_batch_size: int  # 0 turns dynamic batching off.
    instances: int
    http_threads: int
    openvino_threads: int  # For each instance; 0 gives it no stream, so it runs on the caller's.
    queue_delay_us: int = 0


@dataclass(frozen=True)
class MLServerSettings:
    max_batch_size: int  # 0 turns adaptive batching off.
    max_batch_time: float
    parallel_workers: int


@dataclass(frozen=True)
class Workload:
    model: str
    summary: str
    shape: tuple[int, ...]
    clients: int
    binary: bool
    target: float
    # Each peer is tried with all of its settings, and the fastest go into the comparison.
    triton: Sequence[TritonSettings] = ()  # With none, the peer is benchmark_app.
    mlserver: Sequence[MLServerSettings] = ()  # It has no binary tensors over HTTP.
    vinoteca: Mapping[str, object] = field(default_factory=dict)
    grpc: bool = False
    turn_seconds: int = 1  # More for work that completes few requests in one.

    @property
    def title(self) -> str:
        return f"{self.summary}, {self.clients} client{'s' * (self.clients > 1)}"


_ALONE = [TritonSettings(0, 1, 1, threads) for threads in (0, 1)]
_SIDE_BY_SIDE = [
    TritonSettings(0, instances, http_threads, threads)
    for instances, http_threads in ((1, 1), (1, _CORES), (_CORES, _CORES))
    for threads in (0, 1)
]
_SMALL_BATCHES = [
    TritonSettings(size, 1, http_threads, 0, delay)
    for size, delay in ((32, 0), (16, 2000), (32, 2000))
    for http_threads in (1, _CORES)
]
_HEAVY_BATCHES = [
    TritonSettings(size, instances, _CORES, threads, delay)
    for size, delay in ((32, 0), (16, 10_000), (32, 10_000))
    for instances, threads in ((1, 0), (1, _CORES), (_CORES, 1))
]
_UNBATCHED = [MLServerSettings(0, 0, 0), MLServerSettings(0, 0, 1)]
_BATCHED = [MLServerSettings(0, 0, 0), MLServerSettings(16, 0.01, 0), MLServerSettings(32, 0.01, 0)]

_TINY = Workload("tiny", "16 floats as JSON", (1, 16), 32, False, 1.5, _SMALL_BATCHES, _BATCHED)
_MLP = Workload(
    "mlp", "MLP 784-2048-2048-10 as JSON", (1, 784), 32, False, 1.5, _HEAVY_BATCHES, _BATCHED
)
_BINARY = Workload("binary", "600 KB as bytes", IMAGE, 8, True, 1.3, _SIDE_BY_SIDE)
WORKLOADS = {
    "single": replace(_TINY, clients=1, target=2, triton=_ALONE, mlserver=_UNBATCHED),
    "tiny": _TINY,
    "mlp": _MLP,
    "binary": _BINARY,
    "json": replace(
        _BINARY,
        summary="600 KB as JSON",
        binary=False,
        target=1.2,
        mlserver=_UNBATCHED,
        turn_seconds=2,
    ),
    "resnet": Workload(
        "resnet",
        "ResNet-50",
        IMAGE,
        8,
        True,
        0.97,
        vinoteca={"plugin_config": {"PERFORMANCE_HINT": "THROUGHPUT"}},
        turn_seconds=6,
    ),
    "grpc-mlp": replace(
        _MLP, summary="MLP over gRPC", binary=True, target=0.9, mlserver=(), grpc=True
    ),
    "grpc-binary": replace(_BINARY, summary="600 KB over gRPC", target=0.8, grpc=True),
}
