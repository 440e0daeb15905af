"""What a replica can answer at one moment. Requests read it without a lock, as it never changes."""

import time
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from typing import NamedTuple

from inference.engine.errors import ModelNotFound, NotReady, ServingError
from inference.engine.interfaces import Loaded
from inference.engine.lifecycle.aliases import Aliases, resolve_aliases
from inference.engine.lifecycle.reconcile import Key, memory_share
from registry.contract.releases import DEFAULT
from registry.contract.specs import Faults, ServableReport, Snapshot, Spec

VersionSelector = int | str | None  # What a request names: a version, an alias, or neither.

_NO_FAULTS = Faults()


class Failure(NamedTuple):
    spec: Spec
    reason: str
    retry_at: float
    blocked_by_old_copy: bool = False


class Unloaded(NotReady):
    """The version is not loaded, but a request may wait until it is."""

    def __init__(self, spec: Spec) -> None:
        super().__init__(f"Version {spec.version} of '{spec.name}' is loading.")
        self.spec = spec


class Catalogue:
    def __init__(
        self,
        snapshot: Snapshot,
        loaded: Mapping[Key, Loaded],
        failures: Mapping[Key, Failure],
        pending_reloads: Collection[Key] = (),
        before: "Catalogue | None" = None,
        replicas: int = 1,
    ) -> None:
        """`pending_reloads` are the versions whose old copy was unloaded to make room for them."""
        self.snapshot, self._replicas = snapshot, replicas
        self._loaded = dict(sorted(loaded.items()))
        self._failures = dict(failures)
        self._pending_reloads = frozenset(pending_reloads)
        self._numbers = _by_model(self._loaded)
        self._aliases: dict[str, Aliases] = {}
        earlier, awaited = before._aliases if before else {}, _by_model(pending_reloads)
        for name, route in snapshot.routes.items():
            here = self._numbers.get(name, []), awaited.get(name, [])
            self._aliases[name] = resolve_aliases(route, earlier.get(name), *here)
        # Versions that must load before an alias can move to them.
        self.alias_targets = [
            (name, n) for name, each in self._aliases.items() for n in each.awaited
        ]

    @cached_property
    def memory(self) -> int:
        return sum(map(self._memory_of, self._loaded.values()))

    def _memory_of(self, servable: Loaded) -> int:
        return memory_share(servable.spec, self.snapshot.routes, self._replicas)

    def choose(self, name: str, selector: VersionSelector, draw: float = 0.0) -> int:
        """The version for a request, or 0 if there is none. `draw` is a random number from 0 to 1,
        which picks a version when an alias splits its traffic."""
        if isinstance(selector, int):
            return selector
        try:
            return self._aliases[name].splits[selector or DEFAULT].pick(draw)
        except KeyError:
            return 0

    def fallback(self, pipeline: Spec, name: str, draw: float = 0.0) -> int | None:
        """The version that a pipeline calls in place of a model's default, if that does not fit.

        It reads the newest spec, since the default may move before the pipeline is loaded again.
        """
        route = self.snapshot.routes.get(pipeline.name)
        newest = route.specs.get(pipeline.version, pipeline) if route else pipeline
        for each in newest.info.fallbacks:
            if each.model == name and each.version == self.choose(name, None, draw):
                return each.instead
        return None

    def find(self, name: str, selector: VersionSelector = None, draw: float = 0.0) -> Loaded:
        version = self.choose(name, selector, draw)
        if servable := self._loaded.get((name, version)):
            if servable.fault:
                raise NotReady(f"Model '{name}' is restarting. {servable.fault}")
            return servable
        if selector in (None, DEFAULT) and self._has_just_failed(name, version):
            lower = self.snapshot.routes[name].stand_in(self._numbers.get(name, ()))
            if lower:
                return self.find(name, lower)
        raise self._unavailable_error(name, selector, version)

    def describe(self, name: str, selector: VersionSelector = None) -> Spec:
        """The spec that would answer a request; for a split, its main version. Loads nothing."""
        try:
            found = self.find(name, selector)
        except Unloaded as unloaded:
            return unloaded.spec
        for member, version in found.members:
            with suppress(Unloaded):
                self.find(member, version or self.fallback(found.spec, member))
        return found.spec

    def specs(self) -> list[Spec]:
        """The default version of each available model."""
        return [
            spec for name in sorted(self.snapshot.routes) if (spec := self._describe_or_none(name))
        ]

    def versions(self, name: str) -> list[int]:
        route = self.snapshot.routes.get(name)
        known = route.specs if route else ()
        loaded = self._numbers.get(name, ())
        return sorted(each for each in {*known, *loaded} if self._describe_or_none(name, each))

    def unavailable_models(self) -> list[str]:
        """The enabled models that should answer but do not. A model whose versions all await
        promotion is not expected to answer."""
        return [
            name
            for name, route in self.snapshot.routes.items()
            if route.enabled
            and (route.default or ((route.absent or route.problem) and not route.specs))
            and not self._describe_or_none(name)
        ]

    def servables(self) -> Iterator[Loaded]:
        return (each for each in self._loaded.values() if not each.fault)

    def failures(self) -> list[Failure]:
        return list(self._failures.values())

    def reports(self, faults: Mapping[Key, Faults] = {}) -> list[ServableReport]:
        reports = [
            ServableReport(
                *(each.spec.version_id, each.spec.job, "serving"),
                device=each.device,
                memory=self._memory_of(each),
                load_seconds=each.load_seconds,
                from_cache=each.from_cache,
                isolation=each.placement.isolation,
                isolation_reason=each.placement.reason,
                faults=faults.get((each.spec.name, each.spec.version), _NO_FAULTS),
                draft=each.draft,
            )
            for each in self.servables()
        ]
        reports += [
            ServableReport(
                spec.version_id, spec.job, "crowded" if blocked_by_old_copy else "failed", reason
            )
            for spec, reason, _, blocked_by_old_copy in self._failures.values()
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

    def _describe_or_none(self, name: str, version: int | None = None) -> Spec | None:
        try:
            return self.describe(name, version)
        except ServingError:
            return None

    def _unavailable_error(
        self, name: str, selector: VersionSelector, version: int
    ) -> ServingError:
        route = self.snapshot.routes.get(name)
        if route is None:
            if self.snapshot.revision < 0:
                return NotReady("The server is starting.")
            return ModelNotFound(f"There is no model named '{name[:200]}'.")
        if not version and route.specs:
            if selector in (None, DEFAULT):
                return ModelNotFound(
                    f"No version of '{name}' has been promoted. Promote one, or name its number."
                )
            known = ", ".join(route.aliases) or "none"
            return ModelNotFound(f"Model '{name}' has no alias '{selector}'. Its aliases: {known}.")
        number = version or max(route.absent, default=0)
        if spec := route.specs.get(number):
            failure = self._failures.get((name, number))
            may_wait = route.on_demand or (name, number) in self._pending_reloads
            if failure and (self._has_just_failed(name, number) or not may_wait):
                return NotReady(f"Version {number} of '{name}' failed to load: {failure.reason}")
            return Unloaded(spec) if may_wait else NotReady(str(Unloaded(spec)))
        if absence := route.absent.get(number):
            return (NotReady if absence.pending else ModelNotFound)(absence.reason)
        if route.problem and not route.specs:
            return ModelNotFound(f"Model '{name}' is not served. {route.problem}")
        if not version:
            return ModelNotFound(f"Model '{name}' has no versions yet.")
        serving = ", ".join(map(str, self.versions(name))) or "none"
        return ModelNotFound(f"Model '{name}' has no version {version}. Serving: {serving}.")


def _by_model(keys: Collection[Key]) -> dict[str, list[int]]:
    numbers = defaultdict(list)
    for name, version in keys:
        numbers[name].append(version)
    return dict(numbers)
