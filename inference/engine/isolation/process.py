"""One model process as the server sees it: what it holds, what it is doing, and how it ended."""

import threading
import time
from collections.abc import Callable, Hashable
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

import psutil

from inference.engine.isolation.connection import Connection
from inference.process import cores
from inference.process.children import BaseChild, ChildEnded
from registry.contract.isolation import PROCESS_BYTES
from registry.contract.sizes import format_size
from registry.contract.specs import Spec

CRASH, TIMEOUT, MEMORY, STOPPED = "crash", "timeout", "memory", "stopped"
REPLICAS = "replicas"  # The group of a process that holds one model for all of a server's replicas.

_IDLE_CONNECTION_SECONDS = 5


@dataclass(eq=False)
class Work:
    """A command that the process has been given."""

    key: int
    is_run: bool = False  # Otherwise it is a load or an unload.


class Death(NamedTuple):
    cause: str
    how: str  # It completes "Its model process ...".
    suspects: list[Work]  # The work that may have caused it.
    from_outside: bool = False  # It got a SIGKILL that was not ours.


class ModelProcess:
    """Any thread may call it. Once it has ended, it stays so."""

    def __init__(
        self, group: Hashable, child: BaseChild, on_death: Callable[["ModelProcess", Death], None]
    ) -> None:
        """`on_death` runs before those who wait for `death`, since they may unload their models."""
        self.group = group  # Only models of the same group share a process.
        self.models: dict[int, Spec] = {}
        self.used_at, self.has_run = time.monotonic(), False
        self.death: Future[Death] = Future()
        self.death.set_running_or_notify_cancel()  # Now no waiter can cancel it.
        self._child = child
        self._usage = psutil.Process(self._child.pid)
        self._busy: dict[Connection, Work] = {}
        self._idle: dict[Connection, Connection] = {}
        self._reason: Death | None = None
        self._lock, self._on_death = threading.Lock(), on_death
        self._watcher = self._child.watch(self._ended)

    @property
    def alive(self) -> bool:
        return not self._reason

    def begin(self, work: Work, preferred: Connection | None = None) -> Connection:
        """Follow it with `finish`, or after an error with `abandon`.

        OpenVINO ties a stream to the thread that calls it, so a slot prefers its last connection.
        """
        with self._lock:
            connection = self._idle.pop(preferred, None) if preferred else None
            if not connection:
                connection = self._idle.popitem()[0] if self._idle else Connection(self._child)
            self._busy[connection] = work
        return connection

    def finish(self, connection: Connection) -> None:
        with self._lock:
            self.used_at = connection.used_at = time.monotonic()
            del self._busy[connection]
            if connection.worth_keeping and not self._reason:
                self._idle[connection] = connection
                return
        connection.close()

    def abandon(self, connection: Connection) -> None:
        with self._lock:
            del self._busy[connection]
        connection.close()

    def supervise(self, now: float, spare_bytes: int) -> bool:
        """Ends the process if it has overrun a limit. Returns whether it has had work lately."""
        with self._lock:
            work = list(self._busy.values())
            late = sorted((c for c in self._busy if c.is_overdue(now)), key=lambda c: c.deadline)
            overdue = [self._busy[connection] for connection in late]
            for connection in [c for c in self._idle if now - c.used_at > _IDLE_CONNECTION_SECONDS]:
                self._idle.pop(connection).close()
            models = self.models.copy()
        if overdue:
            why = (
                "an inference ran past the model's timeout_seconds"
                if overdue[0].is_run
                else "it hung"
            )
            self.kill(Death(TIMEOUT, f"was ended because {why}", overdue[:1]))
        elif runs := [each for each in work if each.is_run]:
            # Compiling takes several times a model's memory for a moment.
            loading = {each.key for each in work if not each.is_run}
            held = sum(s.info.memory * (3 if key in loading else 1) for key, s in models.items())
            spare_bytes *= cores.replicas() if self.group == REPLICAS else 1
            with suppress(psutil.Error):
                if self._usage.memory_info().rss > (allowed := PROCESS_BYTES + held + spare_bytes):
                    how = f"was ended because it took more memory than its {format_size(allowed)}"
                    self.kill(Death(MEMORY, how, runs))
        return bool(work) or now - self.used_at < 1

    def kill(self, reason: Death) -> None:
        with self._lock:
            self._reason = self._reason or reason
        if reason.cause == STOPPED:
            self._child.leave()
        else:
            self._child.kill()

    def stop(self) -> None:
        self.kill(Death(STOPPED, "was stopped", []))
        self._watcher.join()

    def _ended(self, ended: ChildEnded) -> None:
        with self._lock:
            self._reason = self._reason or Death(
                CRASH, str(ended), [*self._busy.values()], ended.killed
            )
            while self._idle:
                self._idle.popitem()[0].close()
            self._child.close()
        try:
            self._on_death(self, self._reason)
        finally:
            self.death.set_result(self._reason)
