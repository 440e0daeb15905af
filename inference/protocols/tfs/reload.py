"""Applies the config file again, and waits until its models have loaded."""

import asyncio
import time
from collections.abc import Callable
from typing import NamedTuple

from inference.engine.errors import NotReady, ServingError
from inference.engine.lifecycle.pool import Pool
from registry.errors import Rejected
from registry.ovms.scan import Unreadable

TIMEOUT_SECONDS = 600
UNDER_WAY = "The reload is still under way. GET /v1/config shows how it goes."


class InvalidConfig(ServingError):
    status = 412
    code = "invalid_config"


class ReloadFailed(ServingError):
    code = "reload_failed"


class Applied(NamedTuple):
    changed: bool
    revision: int  # The first snapshot that has all of the changes.
    names: list[str]  # The file's models.
    faults: list[str]


class Reloader:
    def __init__(self, pool: Pool, apply: Callable[[], Applied]) -> None:
        """`apply` blocks until the file has been read and its models have been checked."""
        self._pool, self._apply = pool, apply
        self._lock = asyncio.Lock()

    async def __call__(self, seconds: float) -> bool:
        """Waits up to `seconds` for the changes to load, and returns whether there were any."""
        deadline = time.monotonic() + seconds
        try:
            async with self._lock:
                applied = await asyncio.to_thread(self._apply)
        except Unreadable as error:
            raise ReloadFailed(f"Config file not found or cannot open. {error}") from None
        except Rejected as error:
            raise InvalidConfig(f"Reloading config file failed. {error}") from None
        while self._pool.settled_revision < applied.revision:
            if time.monotonic() > deadline:
                raise NotReady(UNDER_WAY)
            await asyncio.sleep(0.01)
        failures = (
            each for each in self._pool.catalogue.failures() if each.spec.name in applied.names
        )
        if faults := [*applied.faults, *(f"'{f.spec.name}': {f.reason}" for f in failures)]:
            raise ReloadFailed(f"Reloading models versions failed. {' '.join(faults[:20])}")
        return applied.changed
