"""What a replica can answer at one moment. Requests read it without a lock, as it never changes."""

import time
from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple

from inference.engine.errors import ModelNotFound, NotReady, ServingError
from inference.engine.generation.generator import Generator
from inference.engine.reconcile import Key
from inference.engine.servable import Servable
from registry.specs import ServableReport, Snapshot, Spec

Loaded = Servable | Generator


class Failure(NamedTuple):
    spec: Spec
    reason: str
    retry_at: float
    crowded: bool = False


class Unloaded(NotReady):
    """It is not loaded, but a request may wait until it is."""

    def __init__(self, spec: Spec) -> None:
        super().__init__(f"Version {spec.version} of '{spec.name}' is loading.")
        self.spec = spec


class Catalogue:
    def __init__(
        self,
        snapshot: Snapshot,
        loaded: Mapping[Key, Loaded],
        failures: Mapping[Key, Failure],
        owed: Collection[Key] = (),
    ) -> None:
        """`owed` are the versions whose old copy was unloaded to make room for them."""
        self._owed = frozenset(owed)
        self.snapshot = snapshot
        self._failures = dict(failures)
        self._loaded: dict[tuple[str, int | None], Loaded] = {}
        for (name, version), servable in sorted(loaded.items()):
            self._loaded[name, version] = servable
            # The highest answers by default, unless a higher one is only a wait away.
            specs = route.specs if (route := snapshot.routes.get(name)) else {}
            if version not in specs or not any(
                self._may_wait(name, n) for n in specs if n > version
            ):
                self._loaded[name, None] = servable

    def find(self, name: str, version: int | None = None) -> Loaded:
        if servable := self._loaded.get((name, version)):
            if servable.fault:
                raise NotReady(f"Model '{name}' is restarting. {servable.fault}")
            return servable
        route = self.snapshot.routes.get(name)
        if version is None and route and self._has_just_failed(name, max(route.specs, default=0)):
            for lower in sorted(route.specs, reverse=True):
                if (name, lower) in self._loaded:
                    return self.find(name, lower)
        raise self._why_not(name, version)

    def describe(self, name: str, version: int | None = None) -> Spec:
        """What would answer a request. It loads nothing."""
        try:
            return self.find(name, version).spec
        except Unloaded as unloaded:
            return unloaded.spec

    def specs(self) -> list[Spec]:
        """For each model that answers, the version that does so when a request names none."""
        return [spec for name in sorted(self.snapshot.routes) if (spec := self._answering(name))]

    def versions(self, name: str) -> list[int]:
        route = self.snapshot.routes.get(name)
        known = route.specs if route else ()
        loaded = [version for each, version in self._loaded if each == name and version]
        return sorted(each for each in {*known, *loaded} if self._answering(name, each))

    def silent(self) -> list[str]:
        """The enabled models that have a version, and do not answer."""
        return [
            name
            for name, route in self.snapshot.routes.items()
            if route.enabled and (route.specs or route.absent) and not self._answering(name)
        ]

    def servables(self) -> Iterator[Loaded]:
        return (each for (_, version), each in self._loaded.items() if version and not each.fault)

    def reports(self) -> list[ServableReport]:
        reports = [
            ServableReport(
                *(each.spec.version_id, each.spec.job, "serving"),
                device=each.device,
                memory=each.spec.findings.memory,
                load_seconds=each.load_seconds,
                from_cache=each.from_cache,
            )
            for each in self.servables()
        ]
        reports += [
            ServableReport(spec.version_id, spec.job, "crowded" if crowded else "failed", reason)
            for spec, reason, _, crowded in self._failures.values()
        ]
        return reports + [
            ServableReport(spec.version_id, spec.job, "standby")
            for name, route in self.snapshot.routes.items()
            if route.on_demand
            for version, spec in route.specs.items()
            if (name, version) not in self._loaded and (name, version) not in self._failures
        ]

    def _has_just_failed(self, name: str, version: int) -> bool:
        failure = self._failures.get((name, version))
        return failure is not None and failure.retry_at > time.monotonic()

    def _may_wait(self, name: str, version: int) -> bool:
        return self.snapshot.routes[name].on_demand or (name, version) in self._owed

    def _answering(self, name: str, version: int | None = None) -> Spec | None:
        try:
            return self.describe(name, version)
        except ServingError:
            return None

    def _why_not(self, name: str, version: int | None) -> ServingError:
        route = self.snapshot.routes.get(name)
        if route is None:
            if self.snapshot.revision < 0:
                return NotReady("The server is starting.")
            return ModelNotFound(f"There is no model named '{name[:200]}'.")
        number = version or max(route.specs or route.absent, default=0)
        if spec := route.specs.get(number):
            failure = self._failures.get((name, number))
            may_wait = self._may_wait(name, number)
            if failure and (self._has_just_failed(name, number) or not may_wait):
                return NotReady(f"Version {number} of '{name}' failed to load: {failure.reason}")
            return Unloaded(spec) if may_wait else NotReady(str(Unloaded(spec)))
        if absence := route.absent.get(number):
            return (NotReady if absence.pending else ModelNotFound)(absence.reason)
        if version is None:
            return ModelNotFound(f"Model '{name}' has no versions yet.")
        serving = ", ".join(map(str, self.versions(name))) or "none"
        return ModelNotFound(f"Model '{name}' has no version {version}. Serving: {serving}.")
