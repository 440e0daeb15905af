"""The pool under a memory budget. Sizes are given, so that no test depends on the allocator."""

import asyncio
import threading
import weakref
from contextlib import ExitStack, closing

import numpy as np
import pytest
from msgspec.structs import replace

from inference.engine import memory
from inference.engine.errors import DeadlineExceeded, NotReady, QueueFull
from inference.engine.lifecycle import manager
from inference.engine.lifecycle.manager import Options
from inference.engine.lifecycle.pool import Pool
from inference.engine.lifecycle.reconcile import memory_share
from inference.engine.runtime import ops
from registry.contract.specs import GenerationMetadata, Route, Snapshot
from registry.errors import Rejected
from tests import models
from tests.server import wait_for

MIB = 1 << 20


class Loads:
    """Sees every load as it fetches its files, and can hold it there."""

    def __init__(self):
        self.seen, self.go, self.error = [], threading.Event(), None
        self.go.set()

    def __call__(self, spec):
        self.seen.append(spec)
        assert self.go.wait(30)
        if self.error:
            raise self.error


@pytest.fixture(scope="module")
def base(tmp_path_factory):
    spec = models.spec(models.adder(1), tmp_path_factory.mktemp("model"))
    return replace(spec, info=replace(spec.info, memory=10 * MIB))


@pytest.fixture
def loads():
    return Loads()


@pytest.fixture
def start(loads):
    with ExitStack() as stack:

        def start(routes, mib=1000, **options):
            pool = Pool(Options(memory_budget=mib * MIB, fetch=loads, **options))
            stack.enter_context(closing(pool))
            stack.callback(loads.go.set)
            pool.apply(Snapshot(1, routes))
            wait_for(lambda: pool.ready)
            return pool

        yield start


def routes(base, names, versions=(1,), **options):
    return {
        name: Route({n: replace(base, name=name, version=n) for n in versions}, **options)
        for name in names
    }


async def ask(pool, name, version=None):
    servable = await pool.obtain(name, version)
    assert (await servable.submit({"x": np.zeros((1, 4), np.float32)}))[0][0, 0] == 1
    return servable.spec.version


def loaded(pool):
    return "".join(sorted(each.spec.name for each in pool.catalogue.servables()))


def test_a_model_is_described_without_a_load_and_first_requests_share_one(start, base, loads):
    pool = start(routes(base, "a", on_demand=True))
    assert pool.catalogue.describe("a").version == 1
    assert (pool.catalogue.versions("a"), len(pool.catalogue.specs())) == ([1], 1)
    assert [report.state for report in pool.catalogue.reports()] == ["standby"]
    assert not loads.seen

    async def crowd():
        return await asyncio.gather(*(ask(pool, "a") for _ in range(50)))

    assert (asyncio.run(crowd()), len(loads.seen)) == ([1] * 50, 1)


def test_a_request_that_names_no_version_gets_the_highest_though_another_is_loaded(start, base):
    pool = start(routes(base, "a", versions=(1, 2), on_demand=True))
    assert [asyncio.run(ask(pool, "a", version)) for version in (1, None)] == [1, 2]


def test_the_least_recently_used_goes_and_is_freed_before_the_next_loads(start, base, loads):
    pool = start(routes(base, "abc", on_demand=True), mib=25)
    for name in "aba":
        asyncio.run(ask(pool, name))
    victim = weakref.ref(pool.catalogue.find("b"))
    loads.go.clear()

    async def third():
        request = asyncio.create_task(ask(pool, "c"))
        await asyncio.to_thread(wait_for, lambda: len(loads.seen) == 3)
        assert victim() is None
        loads.go.set()
        await request

    asyncio.run(third())
    assert loaded(pool) == "ac"


def test_many_models_at_once_are_all_answered_within_a_budget_for_two(start, base):
    names = "abcdefghijkl"
    pool = start(routes(base, names, on_demand=True), mib=25)

    async def client(offset):
        for name in (names * 2)[offset : offset + 12]:
            await ask(pool, name)
            assert len(loaded(pool)) <= 2

    async def crowd():
        await asyncio.gather(*map(client, range(0, 12, 2)))

    asyncio.run(crowd())


def test_an_idle_model_is_unloaded_but_not_while_it_is_borrowed(start, base):
    pool = start(routes(base, "ab", on_demand=True, idle_seconds=0.05))

    async def hold():
        async with pool.borrow("a"):
            await ask(pool, "b")
            await asyncio.to_thread(wait_for, lambda: loaded(pool) == "a")

    asyncio.run(hold())
    wait_for(lambda: not loaded(pool))


def test_waiting_for_a_load_has_the_models_limits_and_the_load_goes_on(start, base, loads):
    settings = replace(base.source.settings, max_queue_size=2, timeout_seconds=0.1)
    strict = replace(base, source=replace(base.source, settings=settings))
    pool = start(routes(strict, "a", on_demand=True))
    loads.go.clear()

    async def crowd():
        return await asyncio.gather(*(ask(pool, "a") for _ in range(3)), return_exceptions=True)

    while not loads.seen:
        assert list(map(type, asyncio.run(crowd()))) == [*[DeadlineExceeded] * 2, QueueFull]
    loads.go.set()
    wait_for(lambda: loaded(pool) == "a")


def test_a_failed_load_reaches_those_who_wait_and_is_not_repeated_for_each(start, base, loads):
    pool = start(routes(base, "a", on_demand=True))
    loads.error = Rejected("The files are gone.")
    for _ in range(3):
        with pytest.raises(NotReady, match="failed to load: The files are gone"):
            asyncio.run(ask(pool, "a"))
    assert (len(loads.seen), pool.catalogue.unavailable_models()) == (1, ["a"])


def test_a_slow_load_holds_up_no_other(start, base, loads):
    pool = start(routes(base, "ab", on_demand=True))
    loads.go.clear()

    async def both():
        requests = asyncio.gather(ask(pool, "a"), ask(pool, "b"))
        await asyncio.to_thread(wait_for, lambda: len(loads.seen) == 2)
        loads.go.set()
        await requests

    asyncio.run(both())


def test_a_swap_that_does_not_fit_is_refused_until_the_old_copy_may_go_first(start, base, loads):
    pool = start(routes(base, "a"), mib=15)
    pool.apply(Snapshot(2, routes(base, "a", versions=[2])))
    (report,) = wait_for(lambda: [r for r in pool.catalogue.reports() if r.state == "crowded"])
    assert "needs 10.0 MiB, and the memory budget is 15.0 MiB" in report.error
    assert asyncio.run(ask(pool, "a")) == 1

    loads.go.clear()
    pool.apply(Snapshot(3, routes(base, "a", versions=[2], unload_first=True)))
    wait_for(lambda: len(loads.seen) == 2)
    assert not loaded(pool)
    threading.Timer(0.1, loads.go.set).start()
    assert asyncio.run(ask(pool, "a")) == 2


def test_room_that_was_made_for_a_swap_goes_to_no_other_and_to_no_lower_version(
    start, base, loads, monkeypatch
):
    monkeypatch.setattr(manager, "RECOUNT_SECONDS", 0.01)
    pool = start(routes(base, "a", versions=(1, 2)), mib=25)
    reloaded = routes(base, "a", versions=(1, 2), unload_first=True)
    reloaded["a"].specs[2] = replace(reloaded["a"].specs[2], job=2)
    rival = routes(base, "b", versions=[9])
    pool.apply(Snapshot(2, routes(base, "a", versions=(1, 2)) | rival))
    wait_for(lambda: pool.catalogue.unavailable_models() == ["b"])

    async def swap():
        async with pool.borrow("a"):  # As a long stream does.
            pool.apply(Snapshot(3, reloaded | rival))
            await asyncio.to_thread(wait_for, lambda: loaded(pool) == "a")
            assert pool.catalogue.unavailable_models() == ["b"]
            request = asyncio.create_task(ask(pool, "a"))
            await asyncio.sleep(0.5)  # The rival tries again meanwhile.
        return await request

    assert (asyncio.run(swap()), loaded(pool)) == (2, "aa")


def test_a_failed_model_is_tried_again_only_for_a_request(start, base, loads, monkeypatch):
    monkeypatch.setattr(manager, "RETRY_SECONDS", 0.3)
    pool = start(routes(base, "ab", on_demand=True), mib=15)
    loads.error = Rejected("The files are gone.")
    with pytest.raises(NotReady):
        asyncio.run(ask(pool, "b"))
    loads.error = None
    asyncio.run(ask(pool, "a"))
    wait_for(lambda: not pool.catalogue.unavailable_models())
    asyncio.run(ask(pool, "a"))
    assert [spec.name for spec in loads.seen] == ["b", "a"]
    asyncio.run(ask(pool, "b"))


def test_a_lower_version_answers_while_the_highest_fails_to_load(start, base, loads):
    pool = start(routes(base, "a", versions=(1, 2), on_demand=True))
    asyncio.run(ask(pool, "a", 1))
    loads.error = Rejected("The files are gone.")
    assert asyncio.run(ask(pool, "a")) == 1


def test_an_on_demand_model_in_use_keeps_its_version_until_the_canary_has_loaded(
    start, base, loads, monkeypatch
):
    async def versions():
        return {await ask(pool, "a") for _ in range(40)}

    monkeypatch.setattr(manager, "RETRY_SECONDS", 0.1)
    pool = start(routes(base, "a", on_demand=True))
    asyncio.run(ask(pool, "a"))
    loads.error, canary = Rejected("The files are gone."), {"default": {1: 1, 2: 1}}
    pool.apply(Snapshot(2, routes(base, "a", versions=(1, 2), on_demand=True, aliases=canary)))
    wait_for(lambda: len(loads.seen) > 2)
    assert asyncio.run(versions()) == {1}
    loads.error = None
    wait_for(lambda: asyncio.run(versions()) == {1, 2})


def test_a_model_that_replicas_share_counts_in_part_unless_it_loads_on_demand(base):
    metadata = GenerationMetadata(context_length=8, stop_token_ids=())
    small, heavy = (replace(base, info=replace(base.info, memory=n)) for n in (1000, 1 << 30))
    talker = replace(small, info=replace(small.info, generation=metadata))
    assert [memory_share(spec, {}, 4) for spec in (small, talker, heavy)] == [1000, 250, 1 << 28]
    assert memory_share(heavy, {heavy.name: Route({}, on_demand=True)}, 4) == 1 << 30


def test_a_check_measures_what_a_model_takes(tmp_path):
    weights = np.random.default_rng(0).random((2048, 4096), np.float32)
    heavy = models.unary(lambda x: ops.matmul(x, weights, False, False), (-1, 2048))
    taken = models.inspect(models.save(heavy, tmp_path)[0]).memory
    assert weights.nbytes / 2 < taken < 4 * weights.nbytes


@pytest.mark.parametrize(
    ("membership", "files", "limits"),
    [
        ("0::/\n", {"memory.max": "512"}, [512]),
        ("0::/a/b\n", {"a/b/memory.max": "max", "a/memory.max": "256"}, [256]),
        ("5:cpu:/x\n4:memory:/docker/id\n", {"memory/memory.limit_in_bytes": "128"}, [128]),
        ("0::/\n", {}, []),
    ],
)
def test_the_cgroups_limit_is_found(tmp_path, membership, files, limits):
    files = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in (files | {"proc/self/cgroup": membership}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert memory.cgroup_limits(tmp_path) == limits
