import asyncio

import numpy as np
import pytest

from inference.engine import errors
from inference.engine.datatypes import strings
from inference.engine.execution.steps import Step
from inference.engine.kind import Host
from inference.engine.runtime import ops, ov
from inference.kinds.stateful.stateful import Stateful
from registry.contract.serving import Settings
from registry.contract.validation import check_settings
from registry.errors import BadSetting
from tests import models


@pytest.fixture
def load(tmp_path):
    def load(model=None, scan_seconds=0, check=False, **settings):
        model, settings["stateful"] = model or models.accumulator(), True
        host = Host(sequence_scan_seconds=scan_seconds)
        if check:
            return Stateful(models.spec(model, tmp_path, **settings), host)
        spec = models.unchecked(models.save(model, tmp_path)[0], **settings)
        return Stateful(spec, host)

    return load


def send(model, value, *step, rows=1, **flags):
    x = np.full((rows, 2), value, np.float32)
    return model.submit({"x": x}, step=Step(*step, **flags))


async def total(model, value, *step, **flags):
    return (await send(model, value, *step, **flags))[0][0, 0]


@pytest.mark.parametrize("settings", [{"nireq": 1}, {"nireq": 3}, {"quick": True}], ids=str)
def test_interleaved_sequences_keep_their_order_and_their_own_state(load, settings):
    model = load(models.accumulator((-1, 2)), check=True, **settings)
    assert not model.spec.info.batchable

    async def scenario():
        steps = [(n, key) for n in range(1, 9) for key in (1, 10, 100, 1000)]
        sent = [send(model, n * key, key, start=n == 1, end=n == 8) for n, key in steps]
        for (n, key), (sums, identity) in zip(steps, await asyncio.gather(*sent), strict=True):
            assert (sums.tolist(), identity.tolist()) == ([[key * n * (n + 1) / 2] * 2], [key])
        assert not len(model.sequences)
        assert await total(model, 5, 1, start=True) == 5

    asyncio.run(scenario())


@pytest.mark.parametrize("rows", [1, -1])
@pytest.mark.parametrize(
    "kept", [lambda x: x, lambda x: ops.multiply(x, np.float32(1))], ids=["x", "x*1"]
)
def test_a_state_that_is_the_last_input_does_not_reach_another_sequence(load, kept, rows):
    x, info = models.parameter("x", [rows, 2]), ov.op.util.VariableInfo()
    info.data_shape, info.data_type = ov.PartialShape([rows, 2]), ov.Type.f32
    info.variable_id = "last"
    last = ov.op.util.Variable(info)
    y = ops.read_value(ops.constant(np.zeros((1, 2), "f")), last)
    y = ops.add(y, ops.multiply(x, np.float32([100])))
    model = load(ov.Model([ops.result(y)], [ops.assign(kept(x), last)], [x]))

    async def scenario():
        assert [await total(model, key, key, start=True) for key in (1, 2)] == [100, 200]
        assert [await total(model, 7, key) for key in (1, 2, 1)] == [701, 702, 707]

    asyncio.run(scenario())


def test_each_refusal_has_its_status(load):
    model = load(max_sequence_number=2)

    def status(*step, **flags):
        with pytest.raises(errors.ServingError) as raised:
            send(model, 1, *step, **flags)
        return raised.value.status

    async def scenario():
        await send(model, 1, 7, start=True)
        assert (status(), status(end=True), status(8), status(7, start=True)) == (
            400,
            400,
            404,
            409,
        )
        (assigned,) = (await send(model, 1, start=True))[1].tolist()
        assert 7 < assigned < 2**53
        assert status(9, start=True) == 503
        ending = send(model, 1, 7, end=True)
        assert (status(7), status(7, start=True)) == (412, 412)
        await ending
        assert status(7) == 404
        await send(model, 1, 9, start=True)

    asyncio.run(scenario())


@pytest.mark.parametrize(
    "special",
    [
        {"sequence_control_input": np.uint32([3])},
        {"sequence_control_input": strings([b"1"])},
        {"sequence_id": np.uint64([1, 2])},
        {"sequence_id": np.int64([-1])},
        {"sequence_id": np.float32([1])},
    ],
    ids=str,
)
def test_a_bad_special_input_is_named(special):
    with pytest.raises(errors.InvalidInput, match=f"Input '{next(iter(special))}' must be"):
        Step.of(special)


@pytest.mark.parametrize("nireq", [1, 2])
def test_a_step_that_fails_or_is_abandoned_changes_nothing(load, nireq):
    model = load(models.accumulator((-1, 2)), nireq=nireq)

    async def scenario():
        await send(model, 1, 7, rows=2, start=True)
        with pytest.raises(errors.InvalidInput, match="could not run"):
            await send(model, 100, 7, rows=3, end=True)  # It does not fit the state.
        assert await total(model, 1, 8, rows=3, start=True) == 1

        send(model, 100, 7, rows=2, end=True).cancel()
        await asyncio.sleep(0)
        running = send(model, 100, 7, rows=2)
        while not (model.gauges()["ovms_infer_req_active"] or running.done()):  # noqa: ASYNC110
            await asyncio.sleep(0)
        assert running.cancel()
        assert await total(model, 1, 7, rows=2) == 2

    asyncio.run(scenario())


def test_a_start_that_fails_opens_nothing(load):
    model = load()

    async def scenario():
        sent = [send(model, 1, 7, rows=5, start=True), send(model, 1, 7)]
        outcomes = await asyncio.gather(*sent, return_exceptions=True)
        assert [*map(type, outcomes)] == [errors.InvalidInput, errors.SequenceNotFound]
        assert await total(model, 3, 7, start=True) == 3

    asyncio.run(scenario())


def test_a_scan_drops_only_what_was_idle_since_the_one_before(load):
    model = load()

    async def scenario():
        for key in (1, 2, 3):
            await send(model, 1, key, start=True)
        model.sequences.scan()
        await send(model, 1, 1)
        waiting = send(model, 1, 2)
        model.sequences.scan()
        await waiting
        assert [await total(model, 1, key) for key in (1, 2)] == [3, 3]
        with pytest.raises(errors.SequenceNotFound, match=r"idle.*reloaded.*load balancer"):
            send(model, 1, 3)

    asyncio.run(scenario())


def test_the_cleaner_runs_by_itself_unless_it_is_switched_off(load):
    spared = [load(scan_seconds=0.001, idle_sequence_cleanup=False), load(scan_seconds=0)]
    cleaned = load(scan_seconds=0.005)

    async def scenario():
        for model in (*spared, cleaned):
            await send(model, 1, 7, start=True)
        async with asyncio.timeout(30):
            while len(cleaned.sequences):  # noqa: ASYNC110
                await asyncio.sleep(0.001)
        assert [len(model.sequences) for model in spared] == [1, 1]

    asyncio.run(scenario())


def lstm(steps):
    x = models.parameter("x", [1, steps, 2])
    random = np.random.default_rng(0)
    weights = [random.normal(size=s).astype("f") for s in ((1, 12, 2), (1, 12, 3), (1, 12))]
    zeros = np.zeros((1, 1, 3), np.float32)
    cell = ops.lstm_sequence(x, zeros, zeros.copy(), np.int32([steps]), *weights, 3, "forward")
    return ov.Model([cell.output(0)], [x])


def test_low_latency_lets_an_lstm_take_its_steps_in_separate_requests(load):
    whole = load(lstm(3), check=True)
    stepwise = load(lstm(1), check=True, low_latency_transformation=True)
    assert "low_latency_transformation" in whole.spec.info.warning
    assert not stepwise.spec.info.warning

    async def scenario():
        wanted = await whole.submit({"x": np.ones((1, 3, 2), "f")}, step=Step(1, start=True))
        for n in range(3):
            outputs = await send(stepwise, 1, 1, start=not n)
            np.testing.assert_allclose(outputs[0][0, 0, 0], wanted[0][0, 0, n], atol=2e-2)

    asyncio.run(scenario())


def test_a_tensor_cannot_have_a_special_inputs_name(load):
    with pytest.raises(errors.LoadError, match=r"Rename it in mapping_config\.json"):
        load(models.passthrough([1], name="sequence_id"), check=True)


@pytest.mark.parametrize(
    ("settings", "field"),
    [
        ({"shape": "auto"}, "shape"),
        ({"shape": {"a": "(1)", "b": "AUTO"}}, "shape"),
        ({"batch_size": "auto"}, "batch_size"),
        ({"kind": "embedding"}, "stateful"),
        ({"stateful": False, "low_latency_transformation": True}, "low_latency_transformation"),
    ],
)
def test_settings_that_cannot_go_with_sequences_are_refused(settings, field):
    with pytest.raises(BadSetting) as raised:
        check_settings(Settings(**{"stateful": True} | settings))
    assert raised.value.field == field
