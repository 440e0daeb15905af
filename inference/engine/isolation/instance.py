"""One copy of a graph in a model process. It loads itself again when that process ends."""

import asyncio
import itertools
import math
import os
import threading
import time
import weakref
from collections.abc import Callable, Hashable, Sequence
from functools import partial

from inference.engine.errors import LoadError, NotReady
from inference.engine.execution.runner import Description
from inference.engine.execution.slot import Inputs
from inference.engine.isolation import messages
from inference.engine.isolation.connection import Connection, Results
from inference.engine.isolation.process import REPLICAS, STOPPED, TIMEOUT, Death, ModelProcess, Work
from inference.engine.isolation.supervisor import Supervisor
from inference.process import cores
from inference.process.channel import Disconnected
from registry.contract.specs import Spec

LEAST_RUN_SECONDS = 1.0  # However short the timeout, a slow moment is not worth a restart.
_ATTEMPTS = 8
_SUSPECT_GROUPS = 4

_keys = itertools.count(os.getpid() << 32)  # Replicas that share a process need different keys.


class ModelAtFault(Exception):
    """The process ended, and no other model's work can have caused that."""

    def __init__(self, death: Death, *, overdue: bool, first: bool) -> None:
        self.death = death
        self.overdue = overdue  # It was this very batch that ran past its deadline.
        self.first = first  # No earlier batch can have damaged the process.


class Instance:
    """It leaves its process when it is freed."""

    def __init__(
        self,
        spec: Spec,
        supervisor: Supervisor,
        on_failure: Callable[[str], None],
        group: str | None,
    ) -> None:
        """`on_failure` is called, on any thread, if the graph cannot be loaded again. `group` is
        `SHARED`, `REPLICAS`, or None for a process of its own."""
        self._spec, self._supervisor, self._on_failure = spec, supervisor, on_failure
        self._key = next(_keys)
        self._group: Hashable = group or self._key
        self._process: ModelProcess | None = None
        self._loading = threading.Lock()
        self._connections: dict[int, Connection] = {}  # The last one that each slot used.
        self._run_seconds, self._load_seconds = 0.0, 3600.0
        self.running_since: dict[Connection, float] = {}
        self.waited_until = -math.inf  # When a request last waited for a restart.
        weakref.finalize(self, supervisor.release, self._key).atexit = False

    @property
    def ready(self) -> bool:
        return bool(self._process and self._process.alive)

    def load(self) -> Description:
        """Blocks until the graph is loaded. Raises `LoadError`."""
        with self._loading:
            for _ in range(_ATTEMPTS):
                if self.ready:
                    return self._description
                self._try_to_load()
            raise LoadError("Its model process kept ending while it loaded.")

    def load_soon(self) -> None:
        self._supervisor.urgent.submit(self._reload)

    async def run(self, slot: int, batch: Sequence[Inputs]) -> Results:
        """Runs the batch again if another model ends the process. Raises `ModelAtFault`."""
        for _ in range(_ATTEMPTS):
            if not self.ready:
                self.waited_until = math.inf
                try:
                    await asyncio.wrap_future(self._supervisor.urgent.submit(self._reload))
                finally:
                    self.waited_until = time.monotonic()
            process, now = self._process, time.monotonic()
            assert process
            work = Work(self._key, is_run=True)
            connection = self._connections[slot] = process.begin(work, self._connections.get(slot))
            if not self._supervisor.watching_closely:
                self._supervisor.watch_closely()
            self.running_since[connection] = now
            first, process.has_run = not process.has_run, True
            try:
                results = await connection.run(self._key, slot, batch, self._run_seconds)
            except Disconnected:
                # The work stays listed until the death is recorded, so that it is a suspect.
                death = await asyncio.wrap_future(process.death)
                process.abandon(connection)
            except BaseException:
                process.abandon(connection)
                raise
            else:
                process.finish(connection)
                return results
            finally:
                del self.running_since[connection]
            if _suspected_keys(death) == [self._key]:
                overdue = death.cause == TIMEOUT and work in death.suspects
                raise ModelAtFault(death, overdue=overdue, first=first)
        raise NotReady(f"The process of model '{self._spec.name}' keeps ending. Try again shortly.")

    def _reload(self) -> None:
        try:
            self.load()
        except (LoadError, OSError) as error:
            self._on_failure(
                reason := f"Its model process ended, and it did not load again: {error}"
            )
            raise NotReady(f"Model '{self._spec.name}' is not ready. {reason}") from None

    @staticmethod
    def _reload_unasked(reference: "weakref.ref[Instance]", death: Death) -> None:
        # After a fault of its own, the model gets new instances from `IsolatedBackend`.
        if (instance := reference()) and _suspected_keys(death) != [instance._key]:
            instance._reload()

    def _try_to_load(self) -> None:
        if self._process:
            self._regroup(self._process)
        on_death = partial(Instance._reload_unasked, weakref.ref(self))
        process = self._supervisor.place(self._key, self._spec, self._group, on_death)
        connection = process.begin(Work(self._key))
        try:
            reply = connection.call(messages.Load(self._key, self._spec), self._load_seconds)
        except Disconnected:
            death, self._process = process.death.result(), process
            process.abandon(connection)
            if death.cause == STOPPED or _suspected_keys(death) == [self._key]:
                raise LoadError(f"Its model process {death.how} while it loaded.") from None
            return
        process.finish(connection)
        if not isinstance(reply, messages.Loaded):
            assert reply
            raise reply.error()
        timeout = max(self._spec.source.settings.timeout_seconds, LEAST_RUN_SECONDS)
        # A run includes a recompilation if the run before it failed.
        self._run_seconds = timeout + 2 * reply.seconds
        if self._group == REPLICAS:  # A batch may wait for one from each other replica.
            self._run_seconds *= cores.replicas()
        self._load_seconds = 60 + 100 * reply.seconds  # The compile cache may have gone by then.
        self._description, self._process = reply.description, process

    def _regroup(self, ended: ModelProcess) -> None:
        """If several models were at work when their process ended, they go to different processes.
        Running their requests again then shows which model is at fault."""
        suspects = _suspected_keys(ended.death.result())
        if len(suspects) > 1 and self._key in suspects:
            self._group = (ended.death, suspects.index(self._key) % _SUSPECT_GROUPS)


def _suspected_keys(death: Death) -> list[int]:
    return sorted({work.key for work in death.suspects})
