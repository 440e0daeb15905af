"""Carries out what `next_steps` decides, on a thread of its own, and publishes the outcome."""

import logging
import threading
import time
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from inference.engine import memory
from inference.engine.errors import LoadError
from inference.engine.execution.executors import DaemonExecutor, ExitSafeExecutor
from inference.engine.execution.meter import Meter
from inference.engine.interfaces import Loaded
from inference.engine.isolation.process import CRASH
from inference.engine.isolation.supervisor import Supervisor
from inference.engine.kind import Host, Obtain, kind_of
from inference.engine.lifecycle.catalogue import Catalogue, Failure
from inference.engine.lifecycle.faults import FaultLog
from inference.engine.lifecycle.reconcile import (
    Key,
    Load,
    LoadedVersion,
    Refuse,
    State,
    Unload,
    Wait,
    memory_share,
    next_steps,
)
from inference.engine.lifecycle.references import References
from inference.process.backoff import Backoff
from registry.contract.specs import Snapshot, Spec
from registry.errors import Rejected

logger = logging.getLogger(__name__)

RETRY_SECONDS = 30.0
RECOUNT_SECONDS = 2.0  # Until a version that did not fit in memory is considered again.
# Several loads run at once, so that a slow model or a stalled download does not block the rest.
COMPILES_AT_ONCE, LOADS_AT_ONCE = 4, 32
# While many loads are queued, the pause after a round is this many times the round's cost.
_PAUSE_FACTOR = 20


@dataclass(frozen=True, kw_only=True)
class Options:
    memory_budget: int = 1 << 62
    replicas: int = 1  # How many replicas share this port.
    broker: Path | None = None  # With several, the address at which they get shared processes.
    sequence_scan_seconds: float = 300  # Between two scans for idle sequences. 0 turns them off.
    isolates: bool = False  # Whether `isolation: auto` may use model processes.
    fetch: Callable[[Spec], None] = lambda spec: None  # Downloads a version's files if needed.


class ModelManager:
    """Only the manager's thread touches its tables. Other threads read `catalogue`, which is
    replaced after each round of changes."""

    def __init__(self, references: References, options: Options, obtain: Obtain) -> None:
        self.ready = False
        self.settled_revision = -1  # The latest snapshot revision for which loading has finished.
        self.catalogue = Catalogue(Snapshot(), {}, {})
        self.meters: dict[Key, Meter] = {}
        self.faults = FaultLog()
        self._supervisor = Supervisor(self.faults, self._spare_bytes, options.broker)
        self._machine_budget = memory.default_budget(options.replicas)
        self._references = references
        self._options = options
        self._obtain = obtain
        self._latest = self._snapshot = Snapshot()
        self._loaded: dict[Key, Loaded] = {}
        self._loading: dict[Future[Loaded], Spec] = {}
        self._failures: dict[Key, Failure] = {}
        # Versions whose old copy was unloaded to make room for them. These load first.
        self._pending_reloads: dict[Key, Spec] = {}
        self._draining: list[Loaded] = []
        # The models that have changed since the catalogue was published. None stands for any.
        self._changed: set[str | None] = set()
        self._backoff = Backoff()
        self._loaders = ExitSafeExecutor(LOADS_AT_ONCE, "vinoteca-load")
        # For kinds that import the operator's own code, which may hang.
        self._code_loaders = DaemonExecutor(LOADS_AT_ONCE, "node")
        self._compiling = threading.Semaphore(COMPILES_AT_ONCE)
        self._wakeup = threading.Event()
        self._closed = False
        self._thread = threading.Thread(target=self._work, name="vinoteca-pool", daemon=True)
        self._thread.start()

    def follow(self, snapshot: Snapshot) -> None:
        self._latest = snapshot
        self.wake()

    def wake(self) -> None:
        self._wakeup.set()

    def close(self) -> None:
        self._closed = True
        self.wake()
        self._thread.join()
        self._supervisor.close()
        self._loaders.shutdown()
        self._collect_loads()
        for servable in [*self._draining, *self._loaded.values()]:
            servable.close()
        self._draining, self._loaded = [], {}
        self._changed.add(None)
        self._publish()

    def _work(self) -> None:
        while not self._closed:
            self._wakeup.clear()
            started = time.thread_time()
            self._take_snapshot()
            compiled = self._collect_loads()
            self._schedule_restarts()
            self._publish()  # Before anything is closed, so that no request can still find it.
            if self._close_drained() or compiled:  # Compiling leaves much freed memory behind.
                memory.release_to_os()
            again = self._act()
            self._publish()
            if len(self._loading) > COMPILES_AT_ONCE:
                # A round costs time for every model, so we let several loads end between rounds.
                time.sleep(min(_PAUSE_FACTOR * (time.thread_time() - started), 0.25))
            if not again:
                self._wakeup.wait(self._poll_seconds())

    def _poll_seconds(self) -> float | None:
        if self._draining:
            return 0.02
        routes = self._snapshot.routes
        idling = any(routes[name].on_demand for name, _ in self._loaded if name in routes)
        return 0.25 if self._failures or idling else None

    def _take_snapshot(self) -> None:
        if self._snapshot is not (latest := self._latest):
            self._snapshot = latest
            self._failures = {k: f for k, f in self._failures.items() if self._wants(f.spec)}
            self._pending_reloads = {
                key: spec for key, spec in self._pending_reloads.items() if self._wants(spec)
            }
            self._changed.add(None)

    def _wants(self, spec: Spec) -> bool:
        route = self._snapshot.routes.get(spec.name)
        return route is not None and route.specs.get(spec.version) == spec

    def _act(self) -> bool:
        """Takes the steps that are possible now. Returns whether another round is due at once."""
        acted = waiting = False
        for step in next_steps(self._state()):
            match step:
                case Load(spec) if len(self._loading) < LOADS_AT_ONCE:
                    loaders = self._loaders if kind_of(spec).compiles else self._code_loaders
                    load = loaders.submit(self._build, spec)
                    self._loading[load] = spec
                    load.add_done_callback(lambda _: self.wake())
                case Unload():
                    self._unload(*step)
                case Refuse(spec, reason, blocked_by_old_copy):
                    retry_at = time.monotonic() + RECOUNT_SECONDS
                    self._fail(Failure(spec, reason, retry_at, blocked_by_old_copy))
                case Load() | Wait():
                    waiting = True
                    break
            acted = True
        if not (acted or waiting):
            self.ready |= self._snapshot.revision >= 0 and not self._snapshot.checking
            self.settled_revision = self._snapshot.revision
        return acted and not waiting

    def _unload(self, key: Key, reason: str, successor: Spec | None) -> None:
        self._draining.append(self._loaded.pop(key))
        if successor:
            self._pending_reloads[successor.name, successor.version] = successor
        # Versions that were refused because this copy held their memory can now be tried again.
        self._failures = {
            k: failure
            for k, failure in self._failures.items()
            if not (failure.blocked_by_old_copy and k[0] == key[0])
        }
        self._changed.add(None)
        logger.info("Unloaded '%s' version %d%s", *key, reason and f" {reason}")

    def _state(self) -> State:
        routes, now, loaded = self._snapshot.routes, time.monotonic(), {}
        replicas = self._options.replicas
        for key, each in self._loaded.items():
            if busy := self._references.is_busy(each):
                each.used_at = now  # Idle time counts from the end of a long request.
            loaded[key] = LoadedVersion(each.spec, each.used_at, busy, alive=not each.fault)
        requested = [
            (name, number)
            for name, choice, draw in self._references.pending_loads()
            if name in routes
            and (number := self.catalogue.choose(name, choice, draw)) in routes[name].specs
        ]
        # During start-up each version is tried once, or slow failures would keep it from ending.
        due = [
            key
            for key, failure in self._failures.items()
            if failure.retry_at <= now and (self.ready or key in requested)
        ]
        return State(
            routes=routes,
            loaded=loaded,
            loading=self._loading.values(),
            failed={key: each.spec for key, each in self._failures.items() if key not in due},
            requested=[*self._pending_reloads, *requested],
            alias_targets=self.catalogue.alias_targets,
            draining=sum(memory_share(each.spec, routes, replicas) for each in self._draining),
            budget=self._options.memory_budget,
            now=now,
            replicas=replicas,
        )

    def _build(self, spec: Spec) -> Loaded:
        """Runs on a loader's thread."""
        started = time.monotonic()
        self._options.fetch(spec)
        kind = kind_of(spec)
        options, obtain = self._options, partial(self._obtain_for, spec)
        host = Host(
            *(self.wake, obtain, options.sequence_scan_seconds),
            *(self._supervisor, options.isolates, options.broker),
        )
        with self._compiling if kind.compiles else nullcontext():
            if self._closed:
                raise LoadError("The server is stopping.")
            servable = kind.load(spec, host)
        servable.used_at = time.monotonic()
        servable.load_seconds = round(servable.used_at - started, 3)
        return servable

    def _spare_bytes(self) -> int:
        return memory.spare(
            min(self._options.memory_budget, self._machine_budget), self.catalogue.memory
        )

    def _obtain_for(
        self, caller: Spec, name: str, version: int | None, draw: float
    ) -> Awaitable[Loaded]:
        return self._obtain(name, version or self.catalogue.fallback(caller, name, draw), draw)

    def _collect_loads(self) -> bool:
        for load in (finished := [load for load in self._loading if load.done()]):
            spec = self._loading.pop(load)
            if error := load.exception():
                if not isinstance(error, LoadError | Rejected | OSError):
                    logger.error("An unforeseen error in a load", exc_info=error)
                self._fail(Failure(spec, str(error), time.monotonic() + RETRY_SECONDS))
            else:
                self._switch(load.result())
        return bool(finished)

    def _switch(self, servable: Loaded) -> None:
        key = servable.spec.name, servable.spec.version
        if old := self._loaded.get(key):
            self._draining.append(old)
        if servable.meter is not None:
            servable.meter = self.meters.setdefault(key, servable.meter)
        self._loaded[key] = servable
        self._failures.pop(key, None)
        self._pending_reloads.pop(key, None)
        self._backoff.started(key, time.monotonic())
        self._changed.add(key[0])
        logger.info(
            "Loaded '%s' version %d on %s in %.2f s%s",
            *(*key, servable.device, servable.load_seconds),
            ", from the compile cache" if servable.from_cache else "",
        )

    def _fail(self, failure: Failure) -> None:
        if self._closed or not self._wants(spec := failure.spec):
            return
        earlier = self._failures.get(key := (spec.name, spec.version))
        if not earlier or earlier.reason != failure.reason:
            logger.error("Could not load '%s' version %d: %s", *key, failure.reason)
        self._failures[key] = failure
        self._pending_reloads.pop(key, None)
        if (old := self._loaded.get(key)) and _is_another_version(old.spec, spec):
            self._unload(key, "since that number now stands for other files", None)
        self._changed.add(spec.name)

    def _schedule_restarts(self) -> None:
        for key, dead in self._loaded.items():
            if dead.fault and (delay := self._backoff.died(key, time.monotonic())):
                logger.error("'%s' version %d restarts in %g s. %s", *key, delay, dead.fault)
                if not dead.placement.isolation:  # The supervisor records its own processes.
                    self.faults.record(dead.spec, CRASH, dead.fault)
                if self._wants(dead.spec):
                    self._failures[key] = Failure(dead.spec, dead.fault, time.monotonic() + delay)
                self._changed.add(key[0])

    def _close_drained(self) -> bool:
        """Dropping the last reference here keeps the freeing of memory off the event loop."""
        drained = [each for each in self._draining if not self._references.is_busy(each)]
        for servable in drained:
            self._draining.remove(servable)
            servable.close()
        return bool(drained)

    def _publish(self) -> None:
        if not self._changed:
            return
        changed, self._changed = self._changed, set()
        self.catalogue = Catalogue(
            *(self._snapshot, self._loaded, self._failures, self._pending_reloads),
            before=self.catalogue,
            replicas=self._options.replicas,
        )
        self._references.notify_waiters(changed)


def _is_another_version(old: Spec, new: Spec) -> bool:
    """Whether the version number now stands for other files, as after a restore. If a reload fails,
    the old copy may go on serving only if its files are the same."""
    return old.version_id != new.version_id and old.source.checksum != new.source.checksum
