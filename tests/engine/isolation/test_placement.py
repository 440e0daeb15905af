"""Which process a model gets, and that it answers the same from there."""

import asyncio

import numpy as np
import psutil
import pytest
from msgspec.structs import replace

import vinoteca
from inference.engine.datatypes import DTYPES, strings
from inference.engine.errors import InvalidInput, OutOfMemory
from inference.engine.execution.steps import Step
from inference.engine.isolation import supervisor
from inference.engine.runtime import ops
from tests import hazards, models
from tests.engine.isolation.conftest import model_processes
from tests.server import wait_for


def ask(servable, **tensors):
    async def run():
        return await servable.submit(tensors)

    return asyncio.run(run())


def test_every_datatype_and_size_passes_through_a_model_process(replica):
    echo = replica.serve("echo", models.echo())
    assert len(model_processes()) == 1
    for shape in [(1, 3), (0, 2), (300, 1000), (2, 2)]:
        values = np.arange(np.prod(shape)).reshape(shape) % 100
        sent = {name: values.astype(dtype) for name, dtype in DTYPES.items() if name != "BYTES"}
        sent["BYTES"] = strings([b"\xff\0w", b"", b"wine", b"x"]).reshape(2, 2)
        outputs = ask(echo, **sent)
        for spec, output in zip(echo.signature.outputs, outputs, strict=True):
            np.testing.assert_array_equal(output, sent[spec.name], strict=True)


@pytest.mark.full
def test_the_shared_memory_of_a_large_request_comes_back(replica):
    servable = replica.serve("m", models.adder(1), isolation="own")
    assert (ask(servable, x=np.ones((3_000_000, 4), np.float32))[0] == 2).all()
    mappings = psutil.Process().memory_maps(grouped=False)
    assert sum(each.size for each in mappings if "vinoteca-tensors" in each.path) < 1 << 20


@pytest.mark.full
def test_models_share_a_process_up_to_a_limit_and_leave_it_when_unloaded(replica, monkeypatch):
    monkeypatch.setattr(supervisor, "MAX_SHARING", 3)
    monkeypatch.setattr(supervisor, "_EMPTY_SECONDS", 0)
    spec = replica.spec("any", models.adder(1, (-1, -1)))
    replica.load(*(replace(spec, name=name) for name in "abcd"))
    assert len(model_processes()) == 2
    for name in "abcd":
        replica.drop(name)
    wait_for(lambda: not model_processes())


def test_a_version_that_an_older_release_checked_is_protected_too(replica):
    spec = replica.spec("old", hazards.word_counts())
    (old,) = replica.load(replace(spec, info=replace(spec.info, safety=None, batchable=True)))
    assert (old.placement.isolation, len(model_processes())) == ("own", 1)

    async def together():
        requests = [old.submit({"ids": np.int64([ids])}) for ids in ([1, 2], [3, -900], [1, 1])]
        return await asyncio.gather(*requests, return_exceptions=True)

    first, hostile, third = asyncio.run(together())
    assert isinstance(hostile, InvalidInput)
    assert [np.flatnonzero(each[0]).tolist() for each in (first, third)] == [[1, 2], [1]]
    assert old.meter.batches == {1: 3}


@pytest.mark.full
def test_a_sequence_outlives_its_model_process(replica):
    total = replica.serve("total", models.accumulator(), stateful=True, isolation="own")

    async def run():
        x = {"x": np.float32([[1, 2]])}
        await total.submit(x, None, Step(7, start=True))
        (process,) = model_processes()
        process.kill()
        return await total.submit(x, None, Step(7))

    assert asyncio.run(run())[0].tolist() == [[2, 4]]


def test_a_model_in_the_server_refuses_more_rows_than_its_memory_allows(replica):
    wide = models.unary(lambda x: ops.tile(x, np.int64([1, 100_000])), (-1, 1))
    servable = replica.serve("wide", wide)
    assert (servable.placement.isolation, model_processes()) == ("none", [])
    with pytest.raises(OutOfMemory, match="Send fewer rows"):
        ask(servable, x=np.ones((5000, 1), np.float32))
    assert ask(servable, x=np.ones((2, 1), np.float32))[0].shape == (2, 100_000)


@pytest.mark.full
@pytest.mark.parametrize(
    ("arguments", "processes"),
    [({}, 0), ({"isolation": "auto"}, 1), ({"settings": {"isolation": "own"}}, 1)],
)
def test_the_library_isolates_only_if_asked(tmp_path, arguments, processes):
    models.save(models.adder(1, (-1, -1)), tmp_path)[0].parent.rename(tmp_path / "1")
    x, out = np.ones((200, 200), np.float32), np.zeros((200, 200), np.float32)
    with vinoteca.Server(model_path=tmp_path, model_name="m", **arguments) as server:
        server.infer("m", {"x": x}, outputs={"y": out})
        assert ((out == 2).all(), len(model_processes())) == (True, processes)
    assert model_processes() == []
