"""Finds a replica's servables for requests. A `ModelManager` loads and unloads them."""

import asyncio
import time
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from random import random

from inference.engine.errors import DeadlineExceeded, QueueFull
from inference.engine.execution.meter import Meter
from inference.engine.interfaces import Loaded
from inference.engine.lifecycle.catalogue import Catalogue, Unloaded, VersionSelector
from inference.engine.lifecycle.manager import ModelManager, Options
from inference.engine.lifecycle.reconcile import Key
from inference.engine.lifecycle.references import References
from registry.contract.specs import Faults, Snapshot, Spec


class Pool:
    def __init__(self, options: Options | None = None) -> None:
        self.options = options or Options()
        self.snapshot = Snapshot()
        self._references = References()
        self._manager = ModelManager(self._references, self.options, self.obtain)

    @property
    def catalogue(self) -> Catalogue:
        return self._manager.catalogue

    @property
    def ready(self) -> bool:
        """Start-up loading has ended, whether or not every model loaded."""
        return self._manager.ready

    @property
    def settled_revision(self) -> int:
        return self._manager.settled_revision

    @property
    def meters(self) -> dict[Key, Meter]:
        """Includes versions that have been unloaded since, so that no counter ever falls."""
        return self._manager.meters.copy()

    @property
    def faults(self) -> dict[Key, Faults]:
        return self._manager.faults.read()

    def apply(self, snapshot: Snapshot) -> None:
        self.snapshot = snapshot
        self._manager.follow(snapshot)

    def close(self) -> None:
        """Waits for loads in progress: exiting in the middle of one can crash OpenVINO."""
        self._manager.close()

    def queues(self) -> Counter[tuple[str, int]]:
        """How many requests wait, for a slot or for a load, by model and version."""
        catalogue, pending_loads = self.catalogue, self._references.pending_loads()
        queues = Counter((pending[0], catalogue.choose(*pending)) for pending in pending_loads)
        queues.update({(e.spec.name, e.spec.version): e.waiting for e in catalogue.servables()})
        return +queues

    def find_loaded(self, name: str, selector: VersionSelector, draw: float) -> Loaded | None:
        """None if the version has to be loaded first. A tensor model stays usable for as long as
        the caller holds it, even if it is replaced. For a language model, use `borrow`."""
        try:
            servable = self._manager.catalogue.find(name, selector, draw)
        except Unloaded:
            return None
        servable.used_at = time.monotonic()
        return servable

    async def obtain(
        self, name: str, selector: VersionSelector = None, draw: float | None = None
    ) -> Loaded:
        """Returns the servable, waiting for it to load if necessary."""
        draw = random() if draw is None else draw
        if servable := self.find_loaded(name, selector, draw):
            return servable
        async with self.borrow(name, selector, draw) as servable:
            return servable

    @asynccontextmanager
    async def borrow(
        self, name: str, selector: VersionSelector = None, draw: float | None = None
    ) -> AsyncIterator[Loaded]:
        """Keeps the servable open during the block. Afterwards it stays open while it has work."""
        draw = random() if draw is None else draw
        found = self._acquire(name, selector, draw)
        servable = await self._wait(found, selector, draw) if isinstance(found, Spec) else found
        try:
            yield servable
        finally:
            self._references.release(servable)

    def _acquire(self, name: str, selector: VersionSelector, draw: float) -> Loaded | Spec:
        """Returns the servable, or else the spec that has to be loaded first. The exception is not
        passed on, because its traceback would keep unloaded servables in memory."""
        try:
            return self._references.acquire(
                lambda: self._manager.catalogue.find(name, selector, draw)
            )
        except Unloaded as unloaded:
            return unloaded.spec

    async def _wait(self, spec: Spec, selector: VersionSelector, draw: float) -> Loaded:
        """Waits for a load. All requests for one version share the same load."""
        name, settings = spec.name, spec.source.settings
        if self._references.waiting_for(name) >= settings.max_queue_size:
            raise QueueFull(
                f"Model '{name}' is loading, and has {settings.max_queue_size} requests waiting, "
                "which is its limit. Try again shortly."
            )
        with (
            self._references.queue(name, selector, draw, self._manager.wake) as changed,
            suppress(TimeoutError),
        ):
            async with asyncio.timeout(settings.timeout_seconds):
                while isinstance(found := self._acquire(name, selector, draw), Spec):
                    await changed.wait()
                    changed.clear()
                return found
        raise DeadlineExceeded(
            f"Model '{name}' did not load within {settings.timeout_seconds:g} s. Try again shortly."
        )
