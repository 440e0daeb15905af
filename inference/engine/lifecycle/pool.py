"""The servables of one replica, as requests meet them. A `Keeper` loads and unloads them."""

import asyncio
import time
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from random import random

from inference.engine.errors import DeadlineExceeded, QueueFull
from inference.engine.execution.meter import Meter
from inference.engine.lifecycle.catalogue import Catalogue, Choice, Loaded, Unloaded
from inference.engine.lifecycle.manager import Keeper, Options
from inference.engine.lifecycle.reconcile import Key
from inference.engine.lifecycle.references import Lending
from registry.contract.specs import Snapshot, Spec


class Pool:
    def __init__(self, options: Options | None = None) -> None:
        self.options = options or Options()
        self.snapshot = Snapshot()
        self._lending = Lending()
        self._keeper = Keeper(self._lending, self.options, self.obtain)

    @property
    def catalogue(self) -> Catalogue:
        return self._keeper.catalogue

    @property
    def ready(self) -> bool:
        """Start-up loading has ended, whether or not every model loaded."""
        return self._keeper.ready

    @property
    def settled_revision(self) -> int:
        return self._keeper.settled_revision

    @property
    def meters(self) -> dict[Key, Meter]:
        """Of every version that has been loaded, so that no counter ever falls."""
        return self._keeper.meters.copy()

    def apply(self, snapshot: Snapshot) -> None:
        self.snapshot = snapshot
        self._keeper.follow(snapshot)

    def close(self) -> None:
        """Waits for loads in progress: exiting in the middle of one can crash OpenVINO."""
        self._keeper.close()

    def queues(self) -> Counter[tuple[str, int]]:
        """How many requests wait, for a slot or for a load, by model and version."""
        catalogue, wishes = self.catalogue, self._lending.wishes()
        queues = Counter((wish[0], catalogue.choose(*wish)) for wish in wishes)
        queues.update({(e.spec.name, e.spec.version): e.waiting for e in catalogue.servables()})
        return +queues

    def at_hand(self, name: str, choice: Choice, dice: float) -> Loaded | None:
        """None if it has to be loaded first. A tensor model stays usable for as long as the
        caller holds it, even if it is replaced. A language model has to be borrowed."""
        try:
            servable = self._keeper.catalogue.find(name, choice, dice)
        except Unloaded:
            return None
        servable.used_at = time.monotonic()
        return servable

    async def obtain(self, name: str, choice: Choice = None, dice: float | None = None) -> Loaded:
        """What is at hand, or will be after a load."""
        dice = random() if dice is None else dice
        if servable := self.at_hand(name, choice, dice):
            return servable
        async with self.borrow(name, choice, dice) as servable:
            return servable

    @asynccontextmanager
    async def borrow(
        self, name: str, choice: Choice = None, dice: float | None = None
    ) -> AsyncIterator[Loaded]:
        """It is not closed during the block, nor afterwards while it has work."""
        dice = random() if dice is None else dice
        found = self._lend(name, choice, dice)
        servable = await self._wait(found, choice, dice) if isinstance(found, Spec) else found
        try:
            yield servable
        finally:
            self._lending.take_back(servable)

    def _lend(self, name: str, choice: Choice, dice: float) -> Loaded | Spec:
        """A spec is what has to be loaded first. The exception's traceback holds a catalogue, and
        so servables that may have to make room."""
        try:
            return self._lending.lend(lambda: self._keeper.catalogue.find(name, choice, dice))
        except Unloaded as unloaded:
            return unloaded.spec

    async def _wait(self, spec: Spec, choice: Choice, dice: float) -> Loaded:
        """All who wait for one version share one load."""
        name, settings = spec.name, spec.source.settings
        if self._lending.waiting_for(name) >= settings.max_queue_size:
            raise QueueFull(
                f"Model '{name}' is loading, and has {settings.max_queue_size} requests waiting, "
                "which is its limit. Try again shortly."
            )
        with (
            self._lending.queue(name, choice, dice, self._keeper.wake) as news,
            suppress(TimeoutError),
        ):
            async with asyncio.timeout(settings.timeout_seconds):
                while isinstance(found := self._lend(name, choice, dice), Spec):
                    await news.wait()
                    news.clear()
                return found
        raise DeadlineExceeded(
            f"Model '{name}' did not load within {settings.timeout_seconds:g} s. Try again shortly."
        )
