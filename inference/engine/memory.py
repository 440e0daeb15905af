"""How much memory there is, and how much this process holds."""

import ctypes
import gc
from contextlib import suppress
from pathlib import Path

import psutil

from inference.process import cgroups
from registry.contract.specs import Source

# The rest is for Python itself, for requests, and for batches larger than the warm-up's.
_SHARE_FOR_MODELS = 0.75
_LEAST_BYTES = 1 << 20  # Below this a measurement is noise, and threads and queues count too.
LEAST_SPARE_BYTES = 256 << 20
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


def default_budget(replicas: int = 1) -> int:
    limit = min([psutil.virtual_memory().total, *cgroup_limits()])
    return int(limit * _SHARE_FOR_MODELS / replicas)


def spare(budget: int, used: int) -> int:
    """What inferences in one process may take: the budget's free part, but at least a quarter."""
    return max(budget - used, budget // 4, LEAST_SPARE_BYTES)


def cgroup_limits(root: Path = Path("/")) -> list[int]:
    """The memory limits of this process's cgroup and its ancestors, in either cgroup version."""
    limits = []
    for folder in cgroups.folders("memory", root):
        for name in ("memory.max", "memory.limit_in_bytes"):
            with suppress(OSError, ValueError):  # "max" is no limit.
                limits.append(int((folder / name).read_text("utf-8")))
    return limits


def resident() -> int:
    gc.collect()
    release_to_os()
    size: int = psutil.Process().memory_info().rss
    return size


def taken_since(before: int, source: Source, device: str) -> int:
    """The memory taken by a model that was loaded after `resident` returned `before`."""
    taken = max(resident() - before, _LEAST_BYTES)
    if device == "CPU":
        return taken
    # An integrated GPU or an NPU holds the weights in main memory, but outside the process's RSS.
    return max(taken, sum(Path(source.root, name).stat().st_size for name in source.files))


def keep_for_reuse() -> None:
    """Makes glibc keep freed memory. By default it returns a large request's memory at once, and
    the next request spends half its time in page faults. This affects the whole process, so the
    library does not call it."""
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(_M_MMAP_THRESHOLD, 32 << 20)
        mallopt(_M_TRIM_THRESHOLD, 128 << 20)


def release_to_os() -> None:
    """glibc keeps what an unloaded model freed, until it is asked to return it."""
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)
