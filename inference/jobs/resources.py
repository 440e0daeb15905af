"""Keeps apart the steps of jobs that must not overlap on one machine.

The locks are files, so they also hold between workers and `vinoteca pull`, and a process that dies
releases them. A job waits under its lease, so it says what it waits for and can be stopped.
"""

import fcntl
import socket
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path

from django.conf import settings

from inference.jobs.lease import Interrupted, Lease

MAX_DOWNLOADS = 4


def download_slot(lease: Lease) -> ExitStack:
    def acquire() -> ExitStack | None:
        slots = (_try_lock(f"download-{number}") for number in range(MAX_DOWNLOADS))
        return next(filter(None, slots), None)

    return _wait(lease, "Waiting for other downloads", acquire)


def conversion_slot(lease: Lease, *, wait: bool = True) -> ExitStack:
    """There is one slot, since a conversion takes several times the model's size in memory.

    Without `wait`, the job goes back to the queue if the slot is taken.
    """
    acquire = partial(_try_lock, "conversion")
    if wait:
        return _wait(lease, "Waiting for another conversion", acquire)
    if slot := acquire():
        return slot
    raise Interrupted


def shared_cpu(lease: Lease) -> ExitStack:
    """For heavy work that would distort a measurement. Waits only for the current measurement."""
    step = "Waiting for a measurement to end"
    with ExitStack() as locks:
        for name in ("demand", "cpu"):
            locks.push(_wait(lease, step, partial(_try_lock, name, fcntl.LOCK_SH)))
        return locks.pop_all()


def exclusive_cpu(lease: Lease) -> ExitStack:
    """For one measurement. Release it between measurements, so that other jobs get their turn."""

    def acquire() -> ExitStack | None:
        # Jobs hold "demand" from when they begin to wait, so they go before the next measurement.
        if not (no_demand := _try_lock("demand")):
            return None
        with no_demand:
            return _try_lock("cpu")

    return _wait(lease, "Waiting for other jobs, which would distort the timings", acquire)


def _wait(lease: Lease, step: str, acquire: Callable[[], ExitStack | None]) -> ExitStack:
    before = lease.job.step
    while not (lock := acquire()):
        lease.job.step = step
        lease.keep()
        time.sleep(0.1)
    lease.job.step = before
    return lock


def _try_lock(name: str, mode: int = fcntl.LOCK_EX) -> ExitStack | None:
    # Machines that share a data folder do not share their processors or memory.
    path = Path(settings.DATA_DIR, "locks", f"{name}@{socket.gethostname()}")
    with suppress(BlockingIOError), ExitStack() as lock:
        fcntl.flock(lock.enter_context(path.open("a+b")), mode | fcntl.LOCK_NB)
        return lock.pop_all()
    return None
