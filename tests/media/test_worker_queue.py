"""The queue in front of a pipeline's process."""

import asyncio
from contextlib import ExitStack, closing
from pathlib import Path

import pytest

from inference.engine.errors import DeadlineExceeded, QueueFull
from inference.engine.genai.model import WorkerModel
from inference.engine.kind import NO_HOST
from registry.contract.specs import ModelInfo, Signature, Spec
from tests import models
from tests.media.patient_worker import Said, Say


def test_waiting_is_bounded_and_abandoned_work_stops(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[2]))
    source = models.source("unused", max_queue_size=1, timeout_seconds=0.05)
    spec = Spec(
        name="m", version=1, source=source, info=ModelInfo(signature=Signature((), ())), job=1
    )

    async def scenario(model):
        with ExitStack() as held:
            model.admit(held)
            model.admit(held)
            with pytest.raises(QueueFull):
                model.admit(held)
            assert not model.idle
        assert model.idle
        endless = asyncio.create_task(model.call(Say("for ever"), Said, first=False))
        later = asyncio.create_task(model.call(Say("later"), Said, first=False))
        await asyncio.sleep(0)
        with pytest.raises(DeadlineExceeded):
            await model.call(Say("too late"), Said, first=True)
        endless.cancel()
        assert (await later).text == "later"

    with closing(WorkerModel(spec, NO_HOST, "tests.media.patient_worker")) as model:
        asyncio.run(scenario(model))
