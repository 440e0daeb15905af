import asyncio
import threading
import weakref
from contextlib import closing
from pathlib import Path

import msgspec
import numpy as np
import psutil
import pytest

from inference.engine.errors import NotReady
from inference.engine.execution.runner import Runner
from inference.engine.lifecycle import manager
from inference.engine.lifecycle.pool import Pool
from registry.contract.specs import Route, Snapshot
from tests import models
from tests.server import wait_for


@pytest.fixture
def pool():
    with closing(Pool()) as pool:
        yield pool


@pytest.fixture
def version(tmp_path):
    return lambda number: models.spec(models.adder(number), tmp_path, version=number)


def want(pool, *specs):
    pool.apply(Snapshot(1, {"model": Route({spec.version: spec for spec in specs})}))


def answer(servable):
    async def ask():
        return await servable.submit({"x": np.zeros((1, 4), np.float32)})

    return asyncio.run(ask())[0][0, 0]


def test_a_new_version_takes_traffic_only_once_it_is_warm(pool, version, monkeypatch):
    want(pool, version(1))
    wait_for(lambda: pool.ready)
    second, warming, finish = version(2), threading.Event(), threading.Event()
    monkeypatch.setattr(Runner, "warm_up", lambda *_: (warming.set(), finish.wait(30)))

    want(pool, second)
    assert warming.wait(30)
    assert answer(pool.catalogue.find("model")) == 1
    with pytest.raises(NotReady, match="is loading"):
        pool.catalogue.find("model", 2)
    finish.set()
    wait_for(lambda: pool.catalogue.versions("model") == [2])
    assert answer(pool.catalogue.find("model")) == 2


def test_other_files_never_stand_in_for_a_version_that_took_their_number(pool, version):
    want(pool, old := version(1))
    wait_for(lambda: pool.ready)
    replace, cache = msgspec.structs.replace, f"{old.source.cache_dir}-other"
    source = replace(old.source, path="gone.xml", checksum="other", cache_dir=cache)
    want(pool, replace(old, source=source, version_id=old.version_id + 1))
    wait_for(lambda: not pool.catalogue.versions("model"))
    with pytest.raises(NotReady, match="gone"):
        pool.catalogue.find("model")


def test_a_replaced_servable_works_while_held_and_is_freed_after(pool, version):
    want(pool, version(1))
    wait_for(lambda: pool.ready)
    held = pool.catalogue.find("model")
    want(pool, version(2))
    wait_for(lambda: pool.catalogue.versions("model") == [2])
    assert answer(held) == 1

    watch = weakref.ref(held)
    del held
    wait_for(lambda: watch() is None, seconds=10)


def test_a_failed_load_keeps_the_old_version_serving_and_is_retried(pool, version, monkeypatch):
    monkeypatch.setattr(manager, "RETRY_SECONDS", 0.5)
    want(pool, version(1))
    wait_for(lambda: pool.ready)
    second = version(2)
    hidden = Path(second.source.path).rename(f"{second.source.path}.hidden")

    want(pool, second)
    failure = wait_for(lambda: [r for r in pool.catalogue.reports() if r.state == "failed"])[0]
    assert (failure.version_id, "could not read" in failure.error) == (2, True)
    assert answer(pool.catalogue.find("model")) == 1

    hidden.rename(second.source.path)
    wait_for(
        lambda: [(r.version_id, r.state) for r in pool.catalogue.reports()] == [(2, "serving")]
    )


def test_a_held_version_waits_while_another_serves(pool, version):
    first, second = version(1), version(2)
    want(pool, second)
    wait_for(lambda: pool.ready)
    routes = {"model": Route({1: first}, held=frozenset({1}))}
    # The other model shows that the pool has seen the whole snapshot.
    other = msgspec.structs.replace(first, name="other")
    pool.apply(Snapshot(2, routes | {"other": Route({1: other}, held=frozenset({1}))}))
    wait_for(lambda: pool.catalogue.versions("other"))
    assert pool.catalogue.versions("model") == [2]

    want(pool, first)
    wait_for(lambda: pool.catalogue.versions("model") == [1])


def test_the_pool_is_ready_even_if_a_model_failed(pool, version):
    assert not pool.ready
    spec = version(1)
    missing = msgspec.structs.replace(spec.source, path=f"{spec.source.path}.missing.xml")
    want(pool, msgspec.structs.replace(spec, source=missing))
    wait_for(lambda: pool.ready)
    with pytest.raises(NotReady, match="failed to load"):
        pool.catalogue.find("model")


@pytest.mark.full
def test_a_thousand_models_load_in_few_rounds_and_hold_no_threads(pool, tmp_path, monkeypatch):
    rounds, real = [], manager.next_steps
    monkeypatch.setattr(manager, "next_steps", lambda state: (rounds.append(1), real(state))[1])
    spec = models.spec(models.adder(1), tmp_path, quick=True)
    before, names = psutil.Process().num_threads(), [f"m{n}" for n in range(1000)]
    routes = {name: Route({1: msgspec.structs.replace(spec, name=name)}) for name in names}
    pool.apply(Snapshot(1, routes))
    wait_for(lambda: pool.ready, seconds=300)
    assert len(rounds) < 500

    async def use_their_threads():
        rows = {"x": np.zeros((100, 4), np.float32)}  # Too many to run on the event loop.
        await asyncio.gather(*(pool.catalogue.find(name).submit(rows) for name in names))
        await asyncio.to_thread(wait_for, lambda: psutil.Process().num_threads() < before + 50)

    asyncio.run(use_their_threads())
