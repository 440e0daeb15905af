"""A request that ends a model process fails alone."""

import asyncio
import signal
import time
from pathlib import Path

import numpy as np
import pytest
from msgspec.structs import replace

from inference.engine.errors import DeadlineExceeded, ModelCrashed, NotReady, OutOfMemory
from inference.engine.isolation import backend, supervisor
from tests import hazards, models
from tests.engine.isolation.conftest import model_processes
from tests.server import wait_for

pytestmark = pytest.mark.full

X = np.ones((1, 4), np.float32)


def count(servable, step):
    return servable.submit({"step": np.int32([step])})


def repeat(servable, times, seconds=None):
    return servable.submit({"x": X, "n": np.int64([times])}, seconds)


async def until(condition):
    await asyncio.to_thread(wait_for, condition)


def test_a_crash_beside_another_models_work_is_traced_and_the_model_moves_out(replica):
    stepper, slow = replica.load(
        replica.spec("stepper", hazards.stepper()), replica.spec("slow", hazards.repeater())
    )
    assert len(model_processes()) == 1

    async def run():
        innocent = repeat(slow, 300_000)
        requests = [count(stepper, step) for step in (2, 0, 3)]
        return await innocent, await asyncio.gather(*requests, return_exceptions=True)

    innocent, (first, hostile, third) = asyncio.run(run())
    assert isinstance(hostile, ModelCrashed) and "crashed (Floating point exception)" in str(
        hostile
    )
    assert (first[0].tolist(), third[0].tolist()) == ([0, 2, 4], [0, 3])
    assert 0 < innocent[0][0, 0] < 0.01
    assert (stepper.placement.isolation, slow.placement.isolation) == ("own", "shared")

    spec = replica.spec("stepper", hazards.stepper())
    replica.drop("stepper")
    (again,) = replica.load(replace(spec, version_id=stepper.spec.version_id))
    assert again.placement.isolation == "own"


def test_requests_behind_a_hang_outlast_their_timeout_and_repeats_are_refused(replica):
    servable = replica.serve("loop", hazards.repeater(), timeout_seconds=2)

    async def run():
        hostile, *good = [repeat(servable, times) for times in (-1, 1, 1)]
        with pytest.raises(DeadlineExceeded, match=r"within 0\.1 s"):
            await repeat(servable, 1, seconds=0.1)
        with pytest.raises(DeadlineExceeded, match="ran past the model's timeout_seconds"):
            await hostile
        for (output,) in await asyncio.gather(*good):
            np.testing.assert_allclose(output, np.tanh(X), rtol=1e-2)
        for _ in range(5):
            with pytest.raises(DeadlineExceeded, match="On the same inputs"):
                await repeat(servable, -1)
        assert replica.faults() == {"loop": {"timeout": 1}}

        varied = repeat(servable, 2_000_000_000)
        for _ in range(20):
            await repeat(servable, 1)
        assert not varied.done()
        with pytest.raises(DeadlineExceeded):
            await varied

    asyncio.run(run())


def test_a_fault_is_counted_before_its_request_fails(replica, monkeypatch):
    servable = replica.serve("loop", hazards.repeater(), timeout_seconds=1)
    # A slow log holds up the supervisor's thread, as a busy machine would.
    monkeypatch.setattr(supervisor.logger, "filters", [lambda record: not time.sleep(0.3)])

    async def run():
        with pytest.raises(DeadlineExceeded):
            await repeat(servable, -1)
        assert replica.faults() == {"loop": {"timeout": 1}}

    asyncio.run(run())


def test_a_callers_short_timeout_ends_no_process(replica):
    servable = replica.serve("loop", hazards.repeater())
    before = model_processes()

    async def run():
        with pytest.raises(DeadlineExceeded):
            await repeat(servable, 1_000_000, seconds=0.001)
        await repeat(servable, 1)

    asyncio.run(run())
    assert (model_processes(), replica.faults()) == (before, {})


def test_only_the_request_that_takes_the_memory_fails_and_batching_resumes(replica, monkeypatch):
    monkeypatch.setattr(backend, "QUARANTINE_SECONDS", 3)
    servable = replica.serve("attention", hazards.attention())

    async def run():
        sizes = (20_000, 4, 4)
        requests = [servable.submit({"ids": np.ones((1, n), np.int64)}) for n in sizes]
        hostile, *good = await asyncio.gather(*requests, return_exceptions=True)
        assert isinstance(hostile, OutOfMemory) and "more memory than" in str(hostile)
        assert [each[0].shape for each in good] == [(1, 8)] * 2

        async with asyncio.timeout(60):  # The quarantine ends, and batching resumes.
            while 8 not in servable.meter.batches:
                await asyncio.gather(*(servable.submit({"ids": np.int64([[1]])}) for _ in range(8)))
                await asyncio.sleep(0.1)
        await until(lambda: len(model_processes()) == 1)

    asyncio.run(run())


def test_requests_survive_a_process_that_is_killed_from_outside(replica):
    servable = replica.serve("loop", hazards.repeater())

    async def run():
        request = repeat(servable, 1_000_000)
        await asyncio.sleep(0.05)
        model_processes()[0].kill()
        return await request

    assert asyncio.run(run())[0].shape == (1, 4)
    assert replica.faults() == {"loop": {"crash": 1}}


def test_a_request_is_not_blamed_for_a_process_that_an_earlier_one_damaged(replica):
    servable = replica.serve("loop", hazards.repeater())

    async def run():
        for _ in range(2):  # The second time, the model is in quarantine.
            await asyncio.gather(repeat(servable, 1), repeat(servable, 1))
            request = repeat(servable, 300_000)
            await asyncio.sleep(0.02)
            for process in model_processes():
                process.send_signal(signal.SIGABRT)
            assert (await request)[0].shape == (1, 4)

    asyncio.run(run())


def test_a_stalled_event_loop_is_not_blamed_on_the_model(replica):
    servable = replica.serve("loop", hazards.repeater(), timeout_seconds=0.5)

    async def run():
        request = repeat(servable, 20_000)
        await asyncio.sleep(0.002)
        time.sleep(2.5)  # noqa: ASYNC251
        await asyncio.gather(request, return_exceptions=True)
        await repeat(servable, 1)

    asyncio.run(run())
    assert replica.faults() == {}


def test_a_model_that_cannot_come_back_is_not_ready(replica):
    servable = replica.serve("m", models.adder(1), isolation="own")
    Path(servable.spec.source.path).unlink()
    model_processes()[0].kill()
    wait_for(lambda: replica.pool.catalogue.unavailable_models() == ["m"])
    with pytest.raises(NotReady, match="could not read"):
        replica.pool.catalogue.find("m")
