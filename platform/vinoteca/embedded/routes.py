"""Carries out the planner's decisions in memory, turning a scan into a snapshot's routes."""

from collections.abc import Container, Mapping

import msgspec
from msgspec.structs import replace

from registry import policy
from registry.contract.kinds import PIPELINE
from registry.contract.serving import DEFAULTS, Settings
from registry.contract.specs import Absence, ModelInfo, Route, Signature, Source
from registry.errors import Rejected
from registry.ovms.planner import State, plan
from registry.ovms.scan import Entry, Scan
from registry.pipelines.checking import member_signature, signature_of
from registry.pipelines.definition import Blueprint
from vinoteca.embedded.checks import Checks

_NO_ROUTE = Route({})


class Routes:
    def __init__(self, checks: Checks) -> None:
        self._checks = checks
        self._applied: dict[str, Entry] = {}  # The entry that chose each model's versions.

    def of(
        self, scan: Scan, before: Mapping[str, Route], changing: Container[str]
    ) -> dict[str, Route]:
        """Returns the routes for a scan. Blocks while new versions are checked."""
        routes = {
            name: route if scan.keeps(name, self._entry(name).parent) else _retired(name, route)
            for name, route in before.items()
        }
        for name, entry in scan.entries.items():
            old = before.get(name, _NO_ROUTE)
            if entry.problem:
                routes[name] = replace(old, problem=entry.problem)
            elif not entry.blueprint:
                routes[name] = self._model(name, entry, old, scan.pinned(name), changing)
        for name, entry in scan.entries.items():
            if entry.blueprint:
                old = before.get(name, _NO_ROUTE)
                routes[name] = _pipeline(name, entry.blueprint, old, routes, self._checks)
        return routes

    def _model(
        self, name: str, entry: Entry, old: Route, pinned: set[int], changing: Container[str]
    ) -> Route:
        settings, applied = msgspec.convert(entry.values, Settings), self._entry(name)
        while True:
            outcomes = self._checks.current(name, entry.versions, settings)
            passed = old.specs | {n: each.spec for n, each in outcomes.items() if each.spec}
            state = State(
                checked={number: entry.versions[number] for number in outcomes},
                failed=outcomes.keys() - passed.keys(),
                passed={number: spec.source.place for number, spec in passed.items()},
                serving=old.specs.keys(),
                pinned=pinned,
                policy=applied.policy,
                base_path=applied.base_path,
            )
            if (planned := plan(entry, state, changing)).wait:
                return old
            if not planned.to_check:
                break
            for number in planned.to_check:
                self._checks.check((name, number), entry.versions[number], settings)
        if planned.problem:
            return replace(old, specs={n: passed[n] for n in old.specs}, problem=planned.problem)
        self._applied[name] = entry
        wanted = {*planned.chosen, *(pinned & entry.versions.keys())}
        specs = {number: spec for number, spec in passed.items() if number in wanted}
        unwanted = Absence(f"Model '{name}' does not serve that version any more.")
        absent = dict.fromkeys({*old.specs, *old.absent} - specs.keys(), unwanted)
        for number in state.failed:
            if number in pinned or number in policy.choose(entry.policy, {*planned.chosen, number}):
                reason = f"Version {number} of '{name}' failed its check: {outcomes[number].error}"
                absent[number] = Absence(reason, failed=True)
        return Route(specs, absent, aside=frozenset(specs.keys() - set(planned.chosen)))

    def _entry(self, name: str) -> Entry:
        return self._applied.get(name) or Entry()


def _retired(name: str, route: Route) -> Route:
    absence = Absence(f"Model '{name}' is no longer in the config file.")
    return Route({}, dict.fromkeys({*route.specs, *route.absent}, absence), enabled=False)


def _pipeline(
    name: str, blueprint: Blueprint, old: Route, routes: Mapping[str, Route], checks: Checks
) -> Route:
    """An edit that fails leaves the last good definition."""
    before, problem = old.specs.get(1), ""
    for attempt in filter(None, (blueprint, before.info.pipeline if before else None)):
        try:
            members = {
                each: _member(each[0], each[1], routes) for each in attempt.definition.members
            }
            signature = signature_of(attempt, members)
        except Rejected as error:
            problem = problem or str(error)
            continue
        info = ModelInfo(signature=signature, kind=PIPELINE, pipeline=attempt)
        if not before or before.info != info:
            before = checks.spec((name, 1), Source(path="", settings=DEFAULTS, cache_dir=""), info)
        return Route({1: before}, problem=problem)
    reason = f"Version 1 of '{name}' fails its check. {problem}"
    return Route({}, {1: Absence(reason, failed=True, pipeline=True)}, problem=problem)


def _member(name: str, number: int, routes: Mapping[str, Route]) -> Signature:
    route = routes.get(name, _NO_ROUTE)
    if not (spec := route.specs.get(number or max(route.default, default=0))):
        subject = f"version {number} of '{name}'" if number else f"'{name}'"
        raise Rejected(f"It calls {subject}, which is not served.")
    return member_signature(name, spec.info, spec.source.settings)
