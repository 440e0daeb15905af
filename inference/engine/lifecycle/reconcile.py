"""Decides what to load or unload, and whether it fits. It changes nothing itself."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from inference.engine.kind import kind_of
from registry.contract.sizes import format_size
from registry.contract.specs import Route, Spec

Key = tuple[str, int]  # A model's name and a version.


class LoadedVersion(NamedTuple):
    spec: Spec
    used_at: float = 0.0
    busy: bool = False
    alive: bool = True


@dataclass(frozen=True, kw_only=True)
class State:
    routes: Mapping[str, Route]
    loaded: Mapping[Key, LoadedVersion] = field(default_factory=dict)
    loading: Collection[Spec] = ()
    failed: Mapping[Key, Spec] = field(default_factory=dict)  # Not to be tried again yet.
    requested: Sequence[Key] = ()  # Versions that requests wait for, oldest first.
    alias_targets: Sequence[Key] = ()  # Versions that an alias will move to once they are loaded.
    draining: int = 0  # Bytes that unloaded versions hold until their last requests end.
    budget: int = 1 << 62
    now: float = 0.0
    replicas: int = 1  # How many replicas share this port.

    def memory(self, specs: Collection[Spec]) -> int:
        return sum(memory_share(spec, self.routes, self.replicas) for spec in specs)


def memory_share(spec: Spec, routes: Mapping[str, Route], replicas: int) -> int:
    """What a version counts in one replica's budget. If it loads on demand, this replica may be
    the only one that holds it."""
    held_by_all = replicas > 1 and not (spec.name in routes and routes[spec.name].on_demand)
    return spec.info.memory // (replicas if held_by_all and kind_of(spec).is_shared(spec) else 1)


class Load(NamedTuple):
    spec: Spec


class Unload(NamedTuple):
    key: Key
    reason: str = ""
    # The freed memory is reserved for this spec, and requests wait for it.
    successor: Spec | None = None


class Refuse(NamedTuple):
    spec: Spec
    reason: str
    # The version would fit if the copy that it replaces were unloaded first.
    blocked_by_old_copy: bool = False


class Wait(NamedTuple):
    """There is more to load, but not before a load or a request that is under way has ended."""


Step = Load | Unload | Refuse | Wait


def next_steps(state: State) -> Iterator[Step]:
    """The steps that can be taken now, in order. There are none once all is as it should be.

    A replaced version is unloaded only once every wanted version of its model is loaded.
    """
    wanted = _wanted(state)
    alive = {key: each for key, each in state.loaded.items() if each.alive}
    incomplete = {name for name, version in wanted if (name, version) not in alive}
    unloads = []
    for key, each in state.loaded.items():
        if key not in wanted and key[0] not in incomplete:
            unloads.append(Unload(key))
        elif _has_idled(each, state) and key not in state.requested:
            unloads.append(Unload(key, "as it was idle"))
    if unloads:
        yield from unloads
        return

    serving, busy = {name for name, _ in alive}, {spec.name for spec in state.loading}
    used = state.memory([*(each.spec for each in alive.values()), *state.loading])
    reserved, waiting, started = 0, bool(busy), False
    for key, spec in wanted.items():
        if (
            (key in alive and alive[key].spec == spec)
            or state.failed.get(key) == spec
            or key[0] in busy
            # A held version is about to get new settings. It loads with the old ones only if
            # nothing else serves its model.
            or (key[1] in state.routes[key[0]].held and key[0] in serving)
        ):
            continue
        need = state.memory([spec])
        if (excess := used + reserved + need - state.budget) > 0:
            if started:
                return  # Making room needs a state that includes the new loads.
            if step := _make_room(spec, excess, alive, state):
                yield step
                if isinstance(step, Unload):
                    return
                continue
        elif used + state.draining + need <= state.budget:
            yield Load(spec)
            used, started = used + need, True
            busy.add(key[0])
            continue
        # Later versions may not take the memory that this version waits for.
        reserved, waiting = reserved + need, True
    if waiting:
        yield Wait()


def _wanted(state: State) -> dict[Key, Spec]:
    """In the order of loading: requested versions, defaults, other aliases' versions, the rest."""
    routes = state.routes
    keys = [(name, n) for name, route in routes.items() if not route.on_demand for n in route.specs]
    keys += [(name, n) for name, n in state.loaded if name in routes and n in routes[name].specs]
    keys += state.alias_targets

    def priority(key: Key) -> tuple[int, int]:
        route, loaded = routes[key[0]], state.loaded.get(key)
        if loaded and loaded.alive and loaded.spec is route.specs[key[1]]:
            return 0, 0  # It needs no load, and ranking every version would slow each change.
        return route.rank(key[1]), -key[1]

    ordered = [*state.requested, *sorted(keys, key=priority)]
    return {(name, version): routes[name].specs[version] for name, version in ordered}


def _is_on_demand(name: str, state: State) -> bool:
    return name in state.routes and state.routes[name].on_demand


def _has_idled(each: LoadedVersion, state: State) -> bool:
    if each.busy or not _is_on_demand(each.spec.name, state):
        return False
    return 0 < state.routes[each.spec.name].idle_seconds < state.now - each.used_at


def _replaces(new: Spec, old: Spec, state: State) -> bool:
    retired = old.version not in state.routes[new.name].specs if old.name == new.name else False
    return retired or (old.name, old.version) == (new.name, new.version)


def _make_room(
    spec: Spec, excess: int, alive: Mapping[Key, LoadedVersion], state: State
) -> Step | None:
    """Unloads a version or refuses `spec`. None means that there will be room once other loads have
    ended and served their requests."""
    outgoing = [key for key, each in alive.items() if _replaces(spec, each.spec, state)]
    route = state.routes[spec.name]
    # The live version may evict an upload that awaits promotion, but never the reverse.
    other_versions = (key for key in alive if key[0] == spec.name and key not in outgoing)
    outgoing += [key for key in other_versions if route.rank(key[1]) > route.rank(spec.version)]
    others = {key: each for key, each in alive.items() if key not in outgoing}
    arriving = [each for each in state.loading if each.name in state.routes]
    staying = [
        each.spec
        for each in others.values()
        if not any(_replaces(new, each.spec, state) for new in arriving)
    ]
    fixed = state.memory(
        [each for each in staying + arriving if not _is_on_demand(each.name, state)]
    )
    need, old = state.memory([spec]), state.memory([alive[key].spec for key in outgoing])
    if fixed + need > state.budget:
        return Refuse(spec, _shortage(need, fixed, 0, state.budget))
    if fixed + old + need > state.budget:
        if route.unload_first:
            return Unload(outgoing[0], "before its replacement loads", successor=spec)
        return Refuse(spec, _shortage(need, fixed, old, state.budget), blocked_by_old_copy=True)

    evictable = [
        key for key in others if _is_on_demand(key[0], state) and key not in state.requested
    ]
    if state.memory([alive[key].spec for key in evictable]) < excess:
        return None
    victim = min(evictable, key=lambda key: (alive[key].busy, alive[key].used_at))
    return Unload(victim, f"to make room for '{spec.name}'")


def _shortage(need: int, fixed: int, old: int, budget: int) -> str:
    figures = f"It needs {format_size(need)}, and the memory budget is {format_size(budget)}"
    if old:
        others = f", and other models {format_size(fixed)}" if fixed else ""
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
