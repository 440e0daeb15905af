"""Places graphs in model processes, and holds those processes to their limits."""

import logging
import math
import threading
import time
from collections.abc import Callable, Hashable
from contextlib import suppress
from pathlib import Path
from queue import Empty, SimpleQueue

from inference.engine.errors import LoadError
from inference.engine.execution.executors import DaemonExecutor
from inference.engine.isolation import messages
from inference.engine.isolation.process import REPLICAS, STOPPED, Death, ModelProcess, Work
from inference.engine.lifecycle.faults import FaultLog
from inference.process import cores
from inference.process.channel import Disconnected
from inference.process.children import BaseChild, Child
from inference.process.sharing.child import start_child
from registry.contract.isolation import SHARED
from registry.contract.specs import Spec

logger = logging.getLogger(__name__)

# A shared process holds only so much, since all of it must load again after a crash.
MAX_SHARING, _MAX_SHARED_BYTES = 64, 1 << 30
_BUSY_POLL_SECONDS, _IDLE_POLL_SECONDS = 0.02, 1.0
_EMPTY_SECONDS = 10  # How long the shared process waits for a new model after its last has gone.


class Supervisor:
    """It starts no thread and no process until a model needs one."""

    def __init__(
        self, faults: FaultLog, spare_bytes: Callable[[], int], broker: Path | None = None
    ) -> None:
        """`spare_bytes` is what a process's inferences may take, beyond its models' own memory."""
        self.spare_bytes = spare_bytes
        self.offenders: set[int] = set()  # The ids of versions that have ended a process.
        self.urgent = DaemonExecutor(32, "child")  # For loads that a request waits for.
        self.background = DaemonExecutor(1, "child")  # For other loads, and for unloads.
        self.watching_closely = False
        self.faults, self._broker = faults, broker
        self._processes: list[ModelProcess] = []
        self._placed: dict[int, tuple[ModelProcess, Callable[[Death], None]]] = {}
        # Keys to unload, or None only to wake the thread. Finalizers can safely use this queue.
        self._inbox: SimpleQueue[int | None] = SimpleQueue()
        self._lock, self._closed = threading.Lock(), False
        self._thread: threading.Thread | None = None

    def place(
        self, key: int, spec: Spec, group: Hashable, on_death: Callable[[Death], None]
    ) -> ModelProcess:
        """Reserves room for a model in a process of its group. It blocks for a moment."""
        with self._lock:
            if self._closed:
                raise LoadError("The server is stopping.")
            fitting = (p for p in self._processes if p.group == group and _has_room(p, spec))
            if not (process := next(fitting, None)):
                process = ModelProcess(group, self._start_child(spec, group), self._ended)
                self._processes.append(process)
            process.models[key], self._placed[key] = spec, (process, on_death)
            if not self._thread:
                self._thread = threading.Thread(
                    target=self._work, name="vinoteca-child", daemon=True
                )
                self._thread.start()
        return process

    def release(self, key: int) -> None:
        self._inbox.put(key)

    def watch_closely(self) -> None:
        self.watching_closely = True
        self._inbox.put(None)

    def close(self) -> None:
        with self._lock:
            self._closed, processes = True, list(self._processes)
        self._inbox.put(None)
        for process in processes:
            process.stop()
        if self._thread:
            self._thread.join()

    def _start_child(self, spec: Spec, group: Hashable) -> BaseChild:
        if group == REPLICAS:
            return start_child(f"{__package__}.child", spec, self._broker)
        return Child(f"{__package__}.child", arguments=[str(cores.replicas())])

    def _work(self) -> None:
        while not self._closed:
            with suppress(Empty):
                wait = _BUSY_POLL_SECONDS if self.watching_closely else _IDLE_POLL_SECONDS
                if (key := self._inbox.get(timeout=wait)) is not None:
                    self._unload(key)
            # Cleared first, so that an inference that begins during the round is not missed.
            self.watching_closely, now, spare = False, time.monotonic(), self.spare_bytes()
            for process in list(self._processes):
                if process.supervise(now, spare):
                    self.watching_closely = True
            with self._lock:
                for process in self._processes:
                    waits = process.group == SHARED and now - process.used_at < _EMPTY_SECONDS
                    if not (process.models or waits):
                        process.kill(Death(STOPPED, "was stopped", []))

    def _unload(self, key: int) -> None:
        with self._lock:
            process, _ = self._placed.pop(key, (None, None))
            if not process:
                return
            del process.models[key]
        if process.models or process.group == SHARED:
            self.background.submit(_send_unload, process, key)

    def _ended(self, process: ModelProcess, death: Death) -> None:
        with self._lock:
            self._processes.remove(process)
            models = process.models.copy()
            callbacks = [self._placed[key][1] for key in models if key in self._placed]
        if death.cause == STOPPED:
            return
        keys = {work.key for work in death.suspects} & models.keys() or models.keys()
        names = ", ".join(sorted({f"'{models[key].name}'" for key in keys}))
        logger.error("The model process that ran %s %s", names or "no model", death.how)
        for key in keys:
            self.faults.record(models[key], death.cause, f"Its model process {death.how}.")
        for callback in callbacks:
            self.background.submit(callback, death)


def _has_room(process: ModelProcess, spec: Spec) -> bool:
    held = [each.info.memory for each in process.models.values()]
    fits = len(held) < MAX_SHARING and sum(held) + spec.info.memory <= _MAX_SHARED_BYTES
    return process.alive and process.group != REPLICAS and (fits or not held)


def _send_unload(process: ModelProcess, key: int) -> None:
    connection = process.begin(Work(key))
    try:
        connection.call(messages.Unload(key), math.inf)
    except Disconnected:
        process.abandon(connection)
    else:
        process.finish(connection)
