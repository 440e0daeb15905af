"""Loads a version in a job's child process, as a replica does, and sends it examples."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing
from pathlib import Path

from inference.engine.errors import LoadError, ServingError
from inference.engine.interfaces import Loaded
from inference.engine.lifecycle.pool import Pool
from inference.jobs.evaluation.scoring import Outcome
from inference.jobs.messages import Message
from inference.jobs.reporting import Report
from inference.quality.asking import ask
from registry.contract.examples import Example, decode_example
from registry.contract.specs import ModelInfo, Route, Snapshot
from registry.errors import Rejected
from registry.test_sets.requests import to_request

_RESTART_SECONDS = 60


def labels(info: ModelInfo) -> tuple[str, ...]:
    return info.classifier.labels if info.classifier else info.labels


@asynccontextmanager
async def loaded(
    name: str, routes: dict[str, Route], noun: str, report: Report
) -> AsyncIterator[Pool]:
    report(Message(step=f"Loading {noun}"))
    with closing(Pool()) as pool:
        pool.apply(Snapshot(0, routes))
        while not pool.ready:  # noqa: ASYNC110 (it is loaded on another thread)
            await asyncio.sleep(0.02)
        try:
            pool.catalogue.describe(name)
        except ServingError as error:
            raise LoadError(f"The worker could not load {noun}. {error}") from None
        report(Message(step=f"Running {noun}", progress=0))
        yield pool


def read_example(folder: str, place: int) -> Example:
    return decode_example(Path(folder, str(place)).read_bytes())


async def when_up(pool: Pool, name: str) -> Loaded:
    """Waits, if the last example has killed the model's process."""
    deadline = time.monotonic() + _RESTART_SECONDS
    while True:
        try:
            return pool.catalogue.find(name)
        except ServingError as error:
            if time.monotonic() > deadline:
                raise LoadError(str(error)) from None
        await asyncio.sleep(0.1)


async def outcome(model: Loaded, example: Example) -> Outcome:
    is_class = _names_a_class(example.expected)
    try:
        request = to_request(example.input, model.spec.info)
        return Outcome(*await asyncio.create_task(ask(model, request, expects_class=is_class)))
    except (Rejected, ServingError) as error:
        return Outcome(None, 0, str(error))


def _names_a_class(expected: object) -> bool:
    """Also as a whole float, in a list of one, or one-hot, as pandas and Keras save labels."""
    if isinstance(expected, list) and len(expected) != 1:
        return expected.count(1) == 1 == len(expected) - expected.count(0)
    value = expected[0] if isinstance(expected, list) else expected
    return isinstance(value, int | str) or (isinstance(value, float) and value.is_integer())
