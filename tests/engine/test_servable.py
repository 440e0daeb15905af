import asyncio
import threading

import numpy as np
import pytest
from msgspec.structs import replace

from inference.engine.errors import DeadlineExceeded, InvalidInput, QueueFull
from inference.engine.execution.servable import Servable
from inference.engine.execution.slot import Slot
from inference.engine.runtime import ops
from tests import models
from tests.engine.test_check import stateful


class Runs:
    """Notes the shape of each real inference, and can hold them all at a gate."""

    def __init__(self):
        self.shapes = []
        self.threads = []
        self.gate = threading.Event()
        self.gate.set()

    async def reach(self, count):
        async with asyncio.timeout(30):
            while len(self.shapes) < count:  # noqa: ASYNC110
                await asyncio.sleep(0.001)


@pytest.fixture
def load(tmp_path, monkeypatch):
    runs, real = Runs(), Slot.run

    def run(slot, batch):
        runs.shapes.append([inputs[0].shape for inputs in batch])
        runs.threads.append(threading.current_thread())
        assert runs.gate.wait(30)
        return real(slot, batch)

    def make(model, force_batching=False, **settings):
        spec = models.spec(model, tmp_path, **settings)
        if force_batching:
            spec = replace(spec, info=replace(spec.info, batchable=True))
        servable = Servable(spec)
        monkeypatch.setattr(Slot, "run", run)
        return servable, runs

    yield make
    runs.gate.set()


def x(rows, columns=4, value=0):
    return {"x": np.full((rows, columns), value, np.float32)}


def together(servable, requests):
    async def send():
        return await asyncio.gather(*map(servable.submit, requests), return_exceptions=True)

    return asyncio.run(send())


async def occupy(servable, runs, slots=1):
    runs.gate.clear()
    tasks = []
    for count in range(slots):
        tasks.append(servable.submit(x(1)))
        await runs.reach(count + 1)
    return tasks


def test_a_batch_is_whatever_queued_while_the_last_one_ran(load):
    servable, runs = load(models.adder(1))

    async def scenario():
        first = await occupy(servable, runs)
        waiting = []
        for rows in (1, 2, 3):
            waiting.append(servable.submit(x(rows, value=rows)))
            await asyncio.sleep(0.002)
        runs.gate.set()
        return await asyncio.gather(*first, *waiting)

    results = asyncio.run(scenario())
    assert runs.shapes == [[(1, 4)], [(1, 4), (2, 4), (3, 4)]]
    assert [y.tolist() for (y,) in results[1:]] == [[[n + 1] * 4] * n for n in (1, 2, 3)]


def test_only_equal_shapes_join_and_only_up_to_the_limit(load):
    servable, runs = load(models.adder(1, [-1, -1]), max_batch_size=4)
    together(servable, [x(2, 5), x(1, 6), x(2, 5), x(1, 5), x(9, 5), x(0, 5), x(1, 6)])
    assert runs.shapes == [[(2, 5), (2, 5)], [(1, 6), (1, 6)], [(1, 5)], [(9, 5)], [(0, 5)]]


def test_a_batch_stays_within_the_models_own_range(load):
    servable, runs = load(models.adder(1, "[1..2,4]"))
    together(servable, [x(1)] * 3)
    assert list(map(len, runs.shapes)) == [2, 1]


def test_batching_can_be_switched_off(load):
    servable, runs = load(models.adder(1), dynamic_batching=False)
    together(servable, [x(1)] * 3)
    assert list(map(len, runs.shapes)) == [1, 1, 1]


def test_inputs_that_broadcast_over_rows_run_alone(load):
    servable, _ = load(models.sum_and_difference())
    a, b = np.float32([[1], [2]]), np.float32([[10]])
    results = together(servable, [{"a": a, "b": b}, {"a": b, "b": a}])
    assert [result[1].tolist() for result in results] == [[[-9], [-8]], [[9], [8]]]


def test_a_full_batch_does_not_wait(load):
    servable, runs = load(
        models.adder(1), batch_wait_ms=10_000, max_batch_size=2, timeout_seconds=9
    )

    async def scenario():
        first = servable.submit(x(1))
        await asyncio.sleep(0.05)
        await asyncio.gather(first, servable.submit(x(1)))

    asyncio.run(scenario())
    assert runs.shapes == [[(1, 4), (1, 4)]]


def test_a_request_that_nobody_joins_runs_when_its_wait_ends(load):
    servable, _ = load(models.adder(1), batch_wait_ms=20)
    assert together(servable, [x(1)])[0][0].tolist() == [[1] * 4]


def test_one_bad_request_does_not_fail_its_batch(load):
    def fails_on_large_values(x):
        # Reshaping to a width of 4 works, and to 5 does not; the largest value picks which.
        large = ops.greater(ops.reduce_max(x, np.int64([0, 1]), False), np.float32(100))
        return ops.reshape(x, ops.select(large, np.int64([-1, 5]), np.int64([-1, 4])), False)

    servable, runs = load(models.unary(fails_on_large_values), force_batching=True)
    good, bad, also_good = together(servable, [x(1, value=1), x(1, value=999), x(1, value=2)])
    assert len(runs.shapes[0]) == 3
    assert (good[0].tolist(), also_good[0].tolist()) == ([[1] * 4], [[2] * 4])
    assert isinstance(bad, InvalidInput)


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"nireq": 2},
        {"plugin_config": {"NUM_STREAMS": 2}},
        {"plugin_config": {"INFERENCE_NUM_THREADS": 1}},
        {"target_device": "AUTO:CPU", "plugin_config": {"INFERENCE_NUM_THREADS": 1}},
    ],
)
def test_a_failed_inference_does_not_spoil_later_ones(load, settings):
    servable, _ = load(models.positions(limit=16), dynamic_batching=False, **settings)
    results = together(servable, [x(1, 17 if n % 3 == 1 else 3) for n in range(12)])
    for n, result in enumerate(results):
        if n % 3 == 1:
            assert "could not run on 'x' [1, 17]" in str(result)
        else:
            assert result[0].tolist() == [[0, 1, 2]]


def test_state_never_passes_from_one_request_to_the_next(load):
    servable, _ = load(stateful())
    results = together(servable, [x(1, value=5)] * 2)
    assert [y.tolist() for (y,) in results] == [[[5] * 4]] * 2


def test_slots_run_in_parallel_and_the_queue_is_bounded(load):
    servable, runs = load(models.adder(1), nireq=2, max_queue_size=1)

    async def scenario():
        running = await occupy(servable, runs, slots=2)
        waiting = servable.submit(x(1))
        await asyncio.sleep(0)
        with pytest.raises(QueueFull):
            await servable.submit(x(1))
        runs.gate.set()
        return await asyncio.gather(*running, waiting)

    assert len(asyncio.run(scenario())) == 3


def test_requests_that_give_up_never_run(load):
    servable, runs = load(models.adder(1))

    async def scenario():
        running = await occupy(servable, runs)
        abandoned = servable.submit(x(2))
        with pytest.raises(DeadlineExceeded, match=r"within 0\.01 s"):
            await servable.submit(x(3), max_seconds=0.01)
        abandoned.cancel()
        runs.gate.set()
        await asyncio.gather(*running)
        await servable.submit(x(4))

    asyncio.run(scenario())
    assert runs.shapes == [[(1, 4)], [(4, 4)]]
    assert servable.idle


def test_the_deadline_also_ends_the_wait_for_a_running_request(load):
    servable, runs = load(models.adder(1), timeout_seconds=0.2)

    async def scenario():
        (running,) = await occupy(servable, runs)
        with pytest.raises(DeadlineExceeded):
            await running
        runs.gate.set()
        while not servable.idle:  # noqa: ASYNC110
            await asyncio.sleep(0.001)

    asyncio.run(scenario())


def test_only_what_is_known_to_be_quick_runs_on_the_event_loop(load):
    servable, runs = load(models.adder(1), quick=True, max_batch_size=4)
    small = together(servable, [x(1, value=1), x(3, value=2)])
    together(servable, [x(5)])
    assert [y.tolist() for (y,) in small] == [[[2] * 4], [[3] * 4] * 3]
    assert [thread is threading.current_thread() for thread in runs.threads] == [True, False]


def test_a_quick_run_that_fails_recovers_off_the_event_loop(load):
    servable, runs = load(models.positions(limit=16), quick=True)
    bad, good = together(servable, [x(1, 17), x(1, 2)])
    assert (type(bad), good[0].tolist()) == (InvalidInput, [[0, 1]])
    assert runs.threads.count(threading.current_thread()) == 1


def test_shapes_that_can_never_run_are_tried_once(load):
    servable, runs = load(models.positions(limit=16))
    for _ in range(3):
        results = together(servable, [x(1, 17)] * 5)
        assert all("could not run on 'x' [1, 17]" in str(result) for result in results)
    assert list(map(len, runs.shapes)) == [5, 1]


def test_an_empty_input_never_returns_the_previous_requests_values(load):
    def resize(image):
        return ops.interpolate(image, np.int64([2, 2]), "nearest", "sizes", axes=np.int64([2, 3]))

    servable, _ = load(models.unary(resize, [-1, 1, -1, -1]))
    secret, empty, no_rows = together(
        servable,
        [{"x": np.full(shape, 7, "f")} for shape in [(1, 1, 4, 4), (1, 1, 0, 0), (0, 1, 4, 4)]],
    )
    assert secret[0].ravel().tolist() == [7] * 4
    assert "Input 'x' is empty, [1, 1, 0, 0]" in str(empty)
    assert no_rows[0].shape == (0, 1, 2, 2)


def test_an_empty_input_is_fine_where_the_answer_is_defined(load):
    past, new = models.parameter("past", [1, -1]), models.parameter("new", [1, -1])
    total = ops.reduce_sum(past, np.int64([1]))
    servable, _ = load(models.build([past, new], joined=ops.concat([past, new], 1), total=total))
    one = np.float32([[1]])
    results = together(servable, [{"past": one * 9, "new": one}, {"past": one[:, :0], "new": one}])
    assert [output.tolist() for output in results[1]] == [[[1]], [0]]


def test_an_index_out_of_range_reads_nothing_outside_its_table(load):
    index = models.parameter("index", [-1, 1], "INT64")
    table = ops.constant(np.float32([[10], [20], [30]]))
    servable, _ = load(models.build([index], y=ops.gather_nd(table, index)))
    ((y,),) = together(servable, [{"index": np.int64([[1], [-1], [2**30], [-(2**30)]])}])
    assert y.ravel().tolist() == [20, 30, 30, 10]
