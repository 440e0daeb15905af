from dataclasses import replace

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from inference.engine.lifecycle.reconcile import (
    Load,
    LoadedVersion,
    Refuse,
    State,
    Unload,
    Wait,
    next_steps,
)
from registry.contract.serving import Settings
from registry.contract.specs import ModelInfo, Route, Signature, Source, Spec

MIB = 1 << 20


def next_step(state):
    return next(next_steps(state), None)


def spec(name, version=1, job=1, mib=10):
    source = Source(path="", settings=Settings(), cache_dir="")
    info = ModelInfo(signature=Signature((), ()), memory=mib * MIB)
    return Spec(name=name, version=version, source=source, info=info, job=job)


def key(each):
    return each.name, each.version


def state(wanted, loaded=(), failed=(), requested=(), mib=1000, lazy="", first="", **rest):
    """`loaded` has the least recently used first. `lazy` and `first` hold models' names."""
    routes = {
        name: Route(
            {each.version: each for each in wanted if each.name == name},
            on_demand=name in lazy,
            idle_seconds=60,
            unload_first=name in first,
        )
        for name in dict.fromkeys(each.name for each in wanted)
    }
    residents = [
        e if isinstance(e, LoadedVersion) else LoadedVersion(e, n) for n, e in enumerate(loaded)
    ]
    return State(
        routes=routes,
        loaded={key(each.spec): each for each in residents},
        failed={key(each): each for each in failed},
        requested=[key(each) for each in requested],
        budget=mib * MIB,
        **rest,
    )


A, B, C, A2, NEW_A = spec("a"), spec("b"), spec("c"), spec("a", 2), spec("a", job=2)
BIG = spec("d", mib=20)


@pytest.mark.parametrize(
    ("now", "step"),
    [
        (state([A]), Load(A)),
        (state([A], [A]), None),
        (state([NEW_A], [A]), Load(NEW_A)),
        (state([NEW_A], [A], failed=[NEW_A]), None),
        (state([NEW_A], [A], failed=[spec("a", job=3)]), Load(NEW_A)),
        (state([A2], [A]), Load(A2)),
        (state([A2], [A], failed=[A2]), None),
        (state([A2], [A, A2]), Unload(key(A))),
        (state([A, A2]), Load(A2)),
        (state([B], [A]), Unload(key(A))),
        (state([A], [LoadedVersion(A, alive=False)]), Load(A)),
        (state([A, B], loading=[A]), Load(B)),
        (state([A, A2], loading=[A2]), Wait()),
    ],
)
def test_what_is_wanted_loads_before_what_it_replaces_goes(now, step):
    assert next_step(now) == step


def room_for(name, victim):
    return Unload(key(victim), f"to make room for '{name}'")


@pytest.mark.parametrize(
    ("now", "step"),
    [
        (state([A], lazy="a"), None),
        (state([A], requested=[A], lazy="a"), Load(A)),
        (state([A, B], requested=[B], lazy="b"), Load(B)),
        (state([A, A2], [A], lazy="a"), None),
        (state([A2], [A], lazy="a", alias_targets=[key(A2)]), Load(A2)),
        (state([A2], [A], lazy="a"), Unload(key(A))),
        (state([NEW_A], [A], lazy="a"), Load(NEW_A)),
        (state([A], [A], lazy="a", now=59), None),
        (state([A], [A], lazy="a", now=61), Unload(key(A), "as it was idle")),
        (state([A], [LoadedVersion(A, busy=True)], lazy="a", now=61), None),
        (state([A], [A], now=61), None),
        (state([A, B, C], [B, A], requested=[C], lazy="abc", mib=20), room_for("c", B)),
        (state([A, B, C], [B, A], requested=[C], lazy="ac", mib=20), room_for("c", A)),
        (state([A, B, C], [B, A], lazy="ab", mib=20), room_for("c", B)),
        (state([A, B, C], [B, A], requested=[B, C], lazy="abc", mib=20), room_for("c", A)),
        (
            state([A, B, C], [LoadedVersion(B, 0, True), LoadedVersion(A, 5)], [], [C], 20, "abc"),
            room_for("c", A),
        ),
        (state([A, B], [A], requested=[A, B], lazy="ab", mib=10), Wait()),
        (state([A], requested=[A], lazy="a", mib=10, draining=10 * MIB), Wait()),
        (state([BIG, A], requested=[BIG, A], lazy="ad", mib=20, draining=10 * MIB), Wait()),
        (
            state([A2], [A], failed=[A2], lazy="a", now=61, alias_targets=[key(A2)]),
            Unload(key(A), "as it was idle"),
        ),
        (state([A2], [A], first="a", mib=15), Unload(key(A), "before its replacement loads", A2)),
        (state([A2, B], [A], loading=[A2], mib=25), Wait()),
        (state([A2], [A], first="a", mib=20), Load(A2)),
    ],
)
def test_models_load_on_demand_within_the_budget(now, step):
    assert next_step(now) == step


@pytest.mark.parametrize(
    ("now", "blocked_by_old_copy", "words"),
    [
        (state([A], mib=5), False, "needs 10.0 MiB, and the memory budget is 5.0 MiB. Raise"),
        (state([A, B], [A], mib=15), False, "models that stay loaded hold 10.0 MiB"),
        (state([A, B], [A], requested=[B], lazy="b", mib=15), False, "Set load_on_demand"),
        (state([A2], [A], mib=15), True, "it replaces holds 10.0 MiB, so the two do not fit"),
        (state([NEW_A], [A], lazy="a", mib=15), True, "so the two do not fit"),
        (state([NEW_A, BIG], [A, BIG], mib=35), True, "10.0 MiB, and other models 20.0 MiB"),
        (state([spec("a", 2, mib=20)], [A], first="a", mib=15), False, "use a smaller model"),
    ],
)
def test_what_does_not_fit_is_refused_with_the_figures(now, blocked_by_old_copy, words):
    refusal = next_step(now)
    assert (type(refusal), refusal.blocked_by_old_copy) == (Refuse, blocked_by_old_copy)
    assert words in refusal.reason


@pytest.mark.parametrize(
    ("loaded", "step"), [([], Load(A)), ([A2], Unload(key(A2), "before its replacement loads", A))]
)
def test_the_live_version_comes_before_one_that_is_only_the_newest(loaded, step):
    now = state([A, A2], loaded, first="a", mib=15)
    pinned = {"a": msgspec.structs.replace(now.routes["a"], aliases={"default": {1: 100}})}
    assert next_step(replace(now, routes=pinned)) == step
    assert next_step(replace(now, routes=pinned, loaded={key(A): LoadedVersion(A)})).spec == A2


@given(
    st.lists(st.tuples(st.integers(1, 12), st.booleans()), min_size=1, max_size=6),
    st.lists(st.integers(0, 5), max_size=20),
    st.randoms(use_true_random=False),
)
def test_in_any_order_of_events_the_budget_holds_and_every_request_ends(sizes, requests, random):
    specs = [spec("abcdef"[n], mib=mib) for n, (mib, _) in enumerate(sizes)]
    lazy = "".join(each.name for each, (_, is_lazy) in zip(specs, sizes, strict=True) if is_lazy)
    now, coming = state(specs, lazy=lazy, mib=20), [key(specs[n % len(specs)]) for n in requests]
    for _ in range(1000):
        step = next_step(now)
        held = [*(each.spec for each in now.loaded.values()), *now.loading]
        assert sum(each.info.memory for each in held) + now.draining <= now.budget
        options = []
        if isinstance(step, Load):
            options.append({"loading": [*now.loading, step.spec]})
        elif isinstance(step, Unload):
            assert step.key[0] in lazy
            rest = {k: each for k, each in now.loaded.items() if k != step.key}
            freed = now.loaded[step.key].spec.info.memory
            options.append({"loaded": rest, "draining": now.draining + freed})
        elif isinstance(step, Refuse):
            options.append({"failed": {**now.failed, key(step.spec): step.spec}})
        for each in now.loading:
            others = [other for other in now.loading if other != each]
            options.append(
                {"loading": others, "loaded": {**now.loaded, key(each): LoadedVersion(each)}}
            )
        if now.draining:
            options.append({"draining": 0})
        for answered in (k for k in now.requested if k in now.loaded or k in now.failed):
            options.append({"requested": [k for k in now.requested if k != answered]})
        if coming and (not options or random.random() < 0.3):
            options = [{"requested": [*now.requested, coming.pop()]}]
        if not options:
            break
        now = replace(now, **random.choice(options))
    assert (step, now.requested, coming) == (None, [], [])


@given(st.lists(st.tuples(st.integers(1, 12), st.booleans(), st.booleans()), max_size=8))
def test_steps_that_are_taken_together_are_those_that_would_be_taken_one_by_one(models):
    specs = [spec("abcdefgh"[n], mib=mib) for n, (mib, _, _) in enumerate(models)]
    lazy = "".join(
        each.name for each, (_, is_lazy, _) in zip(specs, models, strict=True) if is_lazy
    )
    loaded = [
        each
        for each, (mib, _, is_loaded) in zip(specs, models, strict=True)
        if is_loaded and mib < 6
    ]
    now = state(specs, loaded, requested=specs[::3], lazy=lazy, mib=25)
    for step in list(next_steps(now)):
        assert step == next_step(now)
        if isinstance(step, Load):
            now = replace(now, loading=[*now.loading, step.spec])
        elif isinstance(step, Refuse):
            now = replace(now, failed={**now.failed, key(step.spec): step.spec})
