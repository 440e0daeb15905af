"""Decides the next thing to load or unload, and whether it fits. It changes nothing itself."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from registry.sizes import format_size
from registry.specs import Route, Spec

Key = tuple[str, int]  # A model's name and a version.


class Resident(NamedTuple):
    spec: Spec
    used_at: float = 0.0
    busy: bool = False
    alive: bool = True


@dataclass(frozen=True, kw_only=True)
class State:
    routes: Mapping[str, Route]
    loaded: Mapping[Key, Resident] = field(default_factory=dict)
    loading: Collection[Spec] = ()
    failed: Mapping[Key, Spec] = field(default_factory=dict)  # Not to be tried again yet.
    asked: Sequence[Key] = ()  # What requests wait for, oldest first, and what is due a retry.
    draining: int = 0  # Bytes that unloaded versions hold until their last requests end.
    budget: int = 1 << 62
    now: float = 0.0


class Load(NamedTuple):
    spec: Spec


class Unload(NamedTuple):
    key: Key
    reason: str = ""


class Refuse(NamedTuple):
    spec: Spec
    reason: str
    crowded: bool  # It would fit in the place of the copy that it replaces.


class Wait(NamedTuple):
    """There is more to load, but not before a load or a request that is under way has ended."""


Step = Load | Unload | Refuse | Wait | None


def next_step(state: State) -> Step:
    """A version is unloaded only once all that is wanted of its model serves in its place."""
    wanted = _wanted(state)
    alive = {key: each for key, each in state.loaded.items() if each.alive}
    incomplete = {name for name, version in wanted if (name, version) not in alive}
    for key, each in state.loaded.items():
        if key not in wanted:
            if key[0] not in incomplete:
                return Unload(key)
        elif _has_idled(each, state) and key not in state.asked:
            return Unload(key, "as it was idle")

    serving, busy = {name for name, _ in alive}, {spec.name for spec in state.loading}
    used = _memory([*(each.spec for each in alive.values()), *state.loading])
    promised, waiting = 0, bool(busy)
    for key, spec in wanted.items():
        if (
            (key in alive and alive[key].spec == spec)
            or state.failed.get(key) == spec
            or key[0] in busy
            # With nothing else to serve, old settings beat none.
            or (key[1] in state.routes[key[0]].held and key[0] in serving)
        ):
            continue
        need = spec.findings.memory
        if (excess := used + promised + need - state.budget) > 0:
            if step := _make_room(spec, excess, alive, state):
                return step
        elif used + state.draining + need <= state.budget:
            return Load(spec)
        promised, waiting = promised + need, True  # Later ones may not take the room it waits for.
    return Wait() if waiting else None


def _wanted(state: State) -> dict[Key, Spec]:
    """In the order of loading: what is asked for, then the versions that answer by default."""
    keys = [
        (name, version)
        for name, route in state.routes.items()
        if not route.on_demand
        for version in route.specs
    ]
    for name, version in state.loaded:
        # An on-demand model that is in use is replaced like any other.
        if (route := state.routes.get(name)) and route.on_demand and route.specs:
            keys.append((name, version if version in route.specs else max(route.specs)))
    ordered = [*state.asked, *sorted(keys, key=lambda key: -key[1])]
    return {(name, version): state.routes[name].specs[version] for name, version in ordered}


def _has_idled(each: Resident, state: State) -> bool:
    route = state.routes[each.spec.name]
    return route.on_demand and not each.busy and 0 < route.idle_seconds < state.now - each.used_at


def _make_room(spec: Spec, excess: int, alive: Mapping[Key, Resident], state: State) -> Step:
    """None if there will be room once other loads have ended and their requests have had a turn."""
    route, need = state.routes[spec.name], spec.findings.memory

    def on_demand(name: str) -> bool:
        return name in state.routes and state.routes[name].on_demand

    outgoing = [
        key
        for key in alive
        if key[0] == spec.name and (key[1] == spec.version or key[1] not in route.specs)
    ]
    residents = [*(each.spec for each in alive.values()), *state.loading]
    fixed = _memory([each for each in residents if not on_demand(each.name)])
    if fixed + need > state.budget:
        old = 0 if route.on_demand else _memory([alive[key].spec for key in outgoing])
        crowded = fixed - old + need <= state.budget
        if crowded and route.unload_first:
            return Unload(outgoing[0], "before its replacement loads")
        return Refuse(spec, _shortage(need, fixed, old if crowded else 0, state.budget), crowded)

    spare = [key for key in alive if on_demand(key[0]) and key not in state.asked]
    if _memory([alive[key].spec for key in spare]) < excess:
        return None
    victim = min(spare, key=lambda key: (alive[key].busy, alive[key].used_at))
    return Unload(victim, f"to make room for '{spec.name}'")


def _shortage(need: int, fixed: int, old: int, budget: int) -> str:
    figures = f"It needs {format_size(need)}, and the memory budget is {format_size(budget)}"
    if old:
        others = f", and other models {format_size(fixed - old)}" if fixed > old else ""
        return (
            f"{figures}. The copy that it replaces holds {format_size(old)}{others}, so the two do "
            "not fit together. Set unload_first, which unloads the old copy first while requests "
            "wait, or raise --memory_budget."
        )
    if need > budget:
        return f"{figures}. Raise --memory_budget, or use a smaller model."
    return (
        f"{figures}, of which models that stay loaded hold {format_size(fixed)}. Set "
        "load_on_demand on some of them, or raise --memory_budget."
    )


def _memory(specs: Collection[Spec]) -> int:
    return sum(spec.findings.memory for spec in specs)
