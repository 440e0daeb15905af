"""How many threads this process should compute on.

A CPU quota, as from `docker run --cpus 2`, leaves every core visible. Threads for all of them
would spend the quota in a moment, and then the whole process would pause until the next period.
"""

import math
import os
from contextlib import suppress
from pathlib import Path

from inference.process import cgroups

ROOT = Path("/")
# OpenBLAS (in NumPy) and PyTorch read the first, and the tokenizers library the second.
_VARIABLES = ("OMP_NUM_THREADS", "RAYON_NUM_THREADS")

_replicas = 1


def quota() -> float | None:
    """The lowest CPU quota of this process's group and the groups above it, in CPUs, if any."""
    quotas = []
    for folder in cgroups.folders("cpu", ROOT):
        for names in (["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]):
            with suppress(OSError, ValueError):  # No limit is "max" in version 2, and -1 in 1.
                text = " ".join((folder / name).read_text("utf-8") for name in names)
                allowed, period = map(int, text.split())
                if allowed > 0 and period > 0:
                    quotas.append(allowed / period)
    return min(quotas, default=None)


def thread_limit() -> int | None:
    """This process's part of the quota. None if no quota keeps it from using every core."""
    if (cpus := quota()) is None or math.ceil(cpus) >= _visible():
        return None
    return max(1, math.ceil(cpus) // _replicas)


def replicas() -> int:
    return _replicas


def usable() -> int:
    return thread_limit() or _visible()


def follow_quota(replicas: int = 1) -> None:
    """Limits the libraries' threads to the quota, here and in child processes.

    Call it before NumPy is imported, and never in a program that embeds Vinoteca. `replicas` is how
    many serving processes share the quota.
    """
    global _replicas
    _replicas = replicas
    if limit := thread_limit():
        for variable in _VARIABLES:
            os.environ.setdefault(variable, str(limit))


def _visible() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1
