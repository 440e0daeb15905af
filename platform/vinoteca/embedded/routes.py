"""From a scan straight to a snapshot's routes, by the rules that the registry follows."""

from collections.abc import Container, Mapping

import msgspec
from msgspec.structs import replace

from registry import policy
from registry.contract.serving import DEFAULTS, PIPELINE, Settings
from registry.contract.specs import Absence, ModelInfo, Route, Signature, Source, Spec
from registry.errors import Rejected
from registry.ovms.scan import Entry, Scan
from registry.pipelines.checking import member_signature, signature_of
from registry.pipelines.definition import Blueprint
from vinoteca.embedded.checks import Checks

_NONE = Route({})


def routes_of(
    scan: Scan, before: Mapping[str, Route], checks: Checks, changing: Container[str]
) -> dict[str, Route]:
    """It blocks while it checks what is new."""
    routes = {
        name: _retired(route, f"Model '{name}' is no longer in the config file.")
        for name, route in before.items()
    }
    for name, entry in scan.entries.items():
        old = before.get(name, _NONE)
        if entry.problem:
            routes[name] = replace(old, problem=entry.problem)
        elif not entry.blueprint:
            routes[name] = _model(name, entry, old, scan.pinned(name), checks, changing)
    for name, entry in scan.entries.items():
        if entry.blueprint:
            routes[name] = _pipeline(name, entry.blueprint, before.get(name, _NONE), routes, checks)
    return routes


def _retired(route: Route, reason: str) -> Route:
    return Route({}, dict.fromkeys({*route.specs, *route.absent}, Absence(reason)), enabled=False)


def _model(
    name: str, entry: Entry, old: Route, pinned: set[int], checks: Checks, changing: Container[str]
) -> Route:
    """A version that fails gives way to the policy's next choice."""
    settings = msgspec.convert(entry.values, Settings)
    specs: dict[int, Spec] = {}
    unwanted = Absence(f"Model '{name}' does not serve that version any more.")
    absent = dict.fromkeys({*old.specs, *old.absent}, unwanted)
    usable = set(entry.versions)
    while True:
        chosen = policy.choose(entry.values["model_version_policy"], usable)
        if not (due := {*chosen, *(pinned & usable)} - specs.keys()):
            break
        for number in due:
            listing, outcome = entry.versions[number], None
            if listing.place not in changing:
                outcome = checks.check((name, number), listing, settings)
            if spec := (outcome and outcome.spec) or old.specs.get(number):
                specs[number] = spec
                absent.pop(number, None)
                continue
            usable.remove(number)
            if outcome:
                reason = f"Version {number} of '{name}' failed its check: {outcome.error}"
                absent[number] = Absence(reason, failed=True)
    moved = any(not s.source.place.startswith(entry.base_path) for s in old.specs.values())
    if old.specs and not specs and (entry.versions or moved):  # Until there is a successor.
        waits = any(listing.place in changing for listing in entry.versions.values())
        return replace(old, problem="" if waits else "None of its new versions can be served.")
    return Route(specs, absent, aside=frozenset(specs.keys() - set(chosen)))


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
    route = routes.get(name, _NONE)
    if not (spec := route.specs.get(number or max(route.default, default=0))):
        subject = f"version {number} of '{name}'" if number else f"'{name}'"
        raise Rejected(f"It calls {subject}, which is not served.")
    return member_signature(name, spec.info, spec.source.settings)
