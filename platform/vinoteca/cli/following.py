"""Follows a job on a worker, and stops it if the command is interrupted."""

import signal
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from registry.errors import Rejected, Unreachable
from vinoteca.cli.interface import Json

_RETRY_SECONDS = 60  # How long to retry an unreachable server, which may only be restarting.


@contextmanager
def follow(
    number: int, read: Callable[[int], Json], stop: Callable[[int], None]
) -> Iterator[Iterator[Json]]:
    """Gives the job's state twice a second, until it ends. Raises `Rejected` if it fails."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield _states(number, read)
    except KeyboardInterrupt:
        with suppress(Rejected):
            stop(number)
        raise


def _states(number: int, read: Callable[[int], Json]) -> Iterator[Json]:
    heard_at = time.monotonic()
    while True:
        try:
            job, heard_at = read(number), time.monotonic()
        except Unreachable:
            if time.monotonic() - heard_at > _RETRY_SECONDS:
                raise
        else:
            yield job
            if job["state"] == "succeeded":
                return
            if job["state"] not in ("queued", "running"):
                raise Rejected(job["error"])
        time.sleep(0.5)
