"""The loaded servables of one replica, kept in step with a snapshot."""

import logging
import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from inference.engine.back_off import BackOff
from inference.engine.encoders.encoder import Encoder
from inference.engine.errors import LoadError, ModelNotFound, NotReady, ServingError
from inference.engine.generation.generator import Generator
from inference.engine.reconcile import Key, Load, Unload, next_step
from inference.engine.servable import Servable
from registry.specs import ServableReport, Snapshot, Spec

logger = logging.getLogger(__name__)

RETRY_SECONDS = 30.0

Loaded = Servable | Generator


class _Failure(NamedTuple):
    spec: Spec
    reason: str
    retry_at: float


class Pool:
    """Loads on a thread of its own. Requests read without a lock, because that thread only ever
    swaps whole tables."""

    def __init__(self) -> None:
        self.snapshot = Snapshot()
        self.ready = False  # Start-up loading has ended, whether or not every model loaded.
        self._serving: dict[str, dict[int, Loaded]] = {}
        self._failures: dict[Key, _Failure] = {}
        self._back_off = BackOff()
        self._draining: list[Loaded] = []
        self._borrowed: Counter[Loaded] = Counter()
        self._lending = threading.Lock()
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
        for servable in [*self._draining, *self._servables().values()]:
            servable.close()

    def find(self, name: str, version: int | None = None) -> Loaded:
        """A tensor model stays usable for as long as the caller holds it, even if it is replaced.
        A language model has to be borrowed."""
        versions = self._serving.get(name)
        if versions and (servable := versions.get(version or max(versions))):
            if servable.fault:
                raise NotReady(f"Model '{name}' is restarting. {servable.fault}")
            return servable
        raise self._why_not(name, version)

    @contextmanager
    def borrow(self, name: str, version: int | None = None) -> Iterator[Loaded]:
        """It is not closed during the block, nor afterwards while it has work."""
        with self._lending:
            servable = self.find(name, version)
            self._borrowed[servable] += 1
        try:
            yield servable
        finally:
            with self._lending:
                self._borrowed -= Counter([servable])

    def specs(self) -> list[Spec]:
        """For each model, the version that answers requests which name none."""
        return [versions[max(versions)].spec for _, versions in sorted(self._serving.items())]

    def versions(self, name: str) -> list[int]:
        return sorted(self._serving.get(name, ()))

    def reports(self) -> list[ServableReport]:
        alive = filter(None, self._loaded().values())
        return [ServableReport(spec.version_id, spec.job, "serving") for spec in alive] + [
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

    def _loaded(self) -> dict[Key, Spec | None]:
        return {key: None if each.fault else each.spec for key, each in self._servables().items()}

    def _servables(self) -> dict[Key, Loaded]:
        return {
            (name, version): servable
            for name, versions in self._serving.items()
            for version, servable in versions.items()
        }

    def _work(self) -> None:
        while not self._closed:
            self._wake.clear()
            if not self._step():
                self._close_drained()
                self._wake.wait(0.1 if self._draining or self._failures else None)

    def _close_drained(self) -> None:
        """Dropping the last reference here keeps the freeing of memory off the event loop."""
        with self._lending:
            drained = [each for each in self._draining if not self._borrowed[each] and each.idle]
        for servable in drained:
            self._draining.remove(servable)
            servable.close()

    def _note_deaths(self, loaded: dict[Key, Spec | None]) -> None:
        for key, dead in self._servables().items():
            if not loaded[key] and (delay := self._back_off.died(key, time.monotonic())):
                logger.error("'%s' version %d restarts in %g s. %s", *key, delay, dead.fault)
                failure = _Failure(dead.spec, dead.fault, time.monotonic() + delay)
                self._failures = {**self._failures, key: failure}

    def _step(self) -> bool:
        snapshot = self.snapshot
        wanted = {
            (name, version): spec
            for name, route in snapshot.routes.items()
            for version, spec in route.specs.items()
        }
        loaded = self._loaded()
        self._note_deaths(loaded)
        self._failures = {k: f for k, f in self._failures.items() if wanted.get(k) == f.spec}
        now = time.monotonic()
        failed = {
            k: f.spec for k, f in self._failures.items() if f.retry_at > now or not self.ready
        }
        alive = {name for (name, _), spec in loaded.items() if spec}
        held = {
            (name, version): route.specs[version]
            for name, route in snapshot.routes.items()
            for version in route.held
            if name in alive  # With nothing else to serve, old settings beat none.
        }
        match next_step(wanted, loaded, blocked=failed | held):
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
            servable = self._build(spec)
        except Exception as error:
            unforeseen = not isinstance(error, LoadError)
            logger.error("Could not load '%s' version %d: %s", *key, error, exc_info=unforeseen)
            failure = _Failure(spec, str(error), time.monotonic() + RETRY_SECONDS)
            self._failures = {**self._failures, key: failure}
        else:
            self._switch(*key, servable)
            self._back_off.started(key, time.monotonic())
            self._failures = {k: f for k, f in self._failures.items() if k != key}
            logger.info("Loaded '%s' version %d in %.2f s", *key, time.monotonic() - started)

    def _build(self, spec: Spec) -> Loaded:
        if spec.findings.generation:
            return Generator(spec, on_death=self._wake.set)
        return Encoder(spec) if spec.findings.encoder else Servable(spec)

    def _switch(self, name: str, version: int, servable: Loaded | None) -> None:
        versions = dict(self._serving.get(name, {}))
        if old := versions.pop(version, None):
            self._draining.append(old)
        if servable:
            versions[version] = servable
        serving = {**self._serving, name: versions}
        if not versions:
            del serving[name]
        self._serving = serving
