"""The loaded servables of one replica, kept in step with a snapshot."""

import logging
import threading
import time
from typing import NamedTuple

from inference.engine.errors import LoadError, ModelNotFound, NotReady, ServingError
from inference.engine.reconcile import Key, Load, Unload, next_step
from inference.engine.servable import Servable
from registry.specs import ServableReport, Snapshot, Spec

logger = logging.getLogger(__name__)

RETRY_SECONDS = 30.0


class _Failure(NamedTuple):
    spec: Spec
    reason: str
    at: float


class Pool:
    """Loads on a thread of its own. Requests read without a lock, because that thread only ever
    swaps whole tables."""

    def __init__(self) -> None:
        self.snapshot = Snapshot()
        self.ready = False  # Start-up loading has ended, whether or not every model loaded.
        self._serving: dict[str, dict[int, Servable]] = {}
        self._failures: dict[Key, _Failure] = {}
        self._draining: list[Servable] = []
        self._wake = threading.Event()
        self._closed = False
        self._thread = threading.Thread(target=self._work, name="vinoteca-pool", daemon=True)
        self._thread.start()

    def apply(self, snapshot: Snapshot) -> None:
        self.snapshot = snapshot
        self._wake.set()

    def close(self) -> None:
        """Waits for a load in progress: exiting in the middle of one can crash OpenVINO."""
        self._closed = True
        self._wake.set()
        self._thread.join()

    def find(self, name: str, version: int | None = None) -> Servable:
        """The servable stays usable for as long as the caller holds it, even if it is replaced."""
        versions = self._serving.get(name)
        if versions and (servable := versions.get(version or max(versions))):
            return servable
        raise self._why_not(name, version)

    def versions(self, name: str) -> list[int]:
        return sorted(self._serving.get(name, ()))

    def reports(self) -> list[ServableReport]:
        return [
            ServableReport(spec.version_id, spec.job, "serving") for spec in self._loaded().values()
        ] + [
            ServableReport(spec.version_id, spec.job, "failed", reason)
            for spec, reason, _ in self._failures.values()
        ]

    def _why_not(self, name: str, version: int | None) -> ServingError:
        route = self.snapshot.routes.get(name)
        if route is None:
            if self.snapshot.revision < 0:
                return NotReady("The server is starting.")
            return ModelNotFound(f"There is no model named '{name[:200]}'.")
        number = version or max(route.specs or route.absent, default=0)
        if number in route.specs:
            if failure := self._failures.get((name, number)):
                return NotReady(f"Version {number} of '{name}' failed to load: {failure.reason}")
            return NotReady(f"Version {number} of '{name}' is loading.")
        if absence := route.absent.get(number):
            return (NotReady if absence.pending else ModelNotFound)(absence.reason)
        if version is None:
            return ModelNotFound(f"Model '{name}' has no versions yet.")
        serving = ", ".join(map(str, self.versions(name))) or "none"
        return ModelNotFound(f"Model '{name}' has no version {version}. Serving: {serving}.")

    def _loaded(self) -> dict[Key, Spec]:
        return {
            (name, version): servable.spec
            for name, versions in self._serving.items()
            for version, servable in versions.items()
        }

    def _work(self) -> None:
        while not self._closed:
            self._wake.clear()
            if not self._step():
                # Dropping the last reference here keeps the freeing of memory off the event loop.
                self._draining = [servable for servable in self._draining if not servable.idle]
                self._wake.wait(0.1 if self._draining else 1.0 if self._failures else None)

    def _step(self) -> bool:
        snapshot = self.snapshot
        wanted = {
            (name, version): spec
            for name, route in snapshot.routes.items()
            for version, spec in route.specs.items()
        }
        self._failures = {k: f for k, f in self._failures.items() if wanted.get(k) == f.spec}
        recent = time.monotonic() - RETRY_SECONDS
        failed = {k: f.spec for k, f in self._failures.items() if f.at > recent or not self.ready}
        held = {
            (name, version): route.specs[version]
            for name, route in snapshot.routes.items()
            for version in route.held
            if name in self._serving  # With nothing else to serve, old settings beat none.
        }
        match next_step(wanted, self._loaded(), blocked=failed | held):
            case Load(spec):
                self._load(spec)
            case Unload((name, version)):
                self._switch(name, version, None)
                logger.info("Unloaded '%s' version %d", name, version)
            case None:
                self.ready = snapshot.revision >= 0
                return False
        return True

    def _load(self, spec: Spec) -> None:
        key, started = (spec.name, spec.version), time.monotonic()
        try:
            servable = Servable(spec)
        except Exception as error:
            unforeseen = not isinstance(error, LoadError)
            logger.error("Could not load '%s' version %d: %s", *key, error, exc_info=unforeseen)
            self._failures = {**self._failures, key: _Failure(spec, str(error), time.monotonic())}
        else:
            self._switch(*key, servable)
            self._failures = {k: f for k, f in self._failures.items() if k != key}
            logger.info("Loaded '%s' version %d in %.2f s", *key, time.monotonic() - started)

    def _switch(self, name: str, version: int, servable: Servable | None) -> None:
        versions = dict(self._serving.get(name, {}))
        if old := versions.pop(version, None):
            self._draining.append(old)
        if servable:
            versions[version] = servable
        serving = {**self._serving, name: versions}
        if not versions:
            del serving[name]
        self._serving = serving
