"""An evaluation's child process. It loads each version as a replica does, one after the other."""

import asyncio
import faulthandler
import pickle
import tempfile
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, closing, suppress
from pathlib import Path

from inference.engine.errors import LoadError, ServingError
from inference.engine.graph.warmup import invent_inputs, nan_outputs
from inference.engine.interfaces import Loaded, TakesTensors
from inference.engine.lifecycle.pool import Pool
from inference.jobs.evaluation.scoring import Outcome, Scores
from inference.jobs.messages import Examination, Message
from inference.jobs.reporting import Report, serve
from inference.quality.asking import ask
from registry.contract.examples import Example, decode_example
from registry.contract.specs import ModelInfo, Route, Snapshot
from registry.errors import Rejected
from registry.test_sets.requests import to_request

_RESTART_SECONDS = 60


def evaluate(order: Examination, report: Report) -> Message:
    return asyncio.run(_evaluate(order, report))


async def _evaluate(order: Examination, report: Report) -> Message:
    own = _info(order.own[order.name])
    live = _info(order.baseline[order.name]) if order.baseline else None
    # An index means what it means to the live version, so that a change of labels shows.
    scores = Scores(_labels(live or own), _labels(own), shows_all=order.shows_all)
    newly_nan: tuple[str, ...] = ()
    # The baseline's answers wait in a file of our own, since they may not fit in memory.
    with tempfile.TemporaryFile(dir=order.folder) as earlier:
        if order.baseline:
            async with _loaded(order.name, order.baseline, "the live version", report) as pool:
                if own.nan_outputs:
                    newly_nan = await _newly_nan(own, pool.catalogue.find(order.name))
                async for _, outcome in _outcomes(order, pool, report):
                    pickle.dump(outcome, earlier)
            earlier.seek(0)
        if order.count:
            async with _loaded(order.name, order.own, "the version", report) as pool:
                async for example, outcome in _outcomes(order, pool, report):
                    scores.add(example, outcome, pickle.load(earlier) if live else None)
    return Message(result=scores.result(newly_nan), differences=scores.differences())


def _info(route: Route) -> ModelInfo:
    return next(iter(route.specs.values())).info


def _labels(info: ModelInfo) -> tuple[str, ...]:
    return info.classifier.labels if info.classifier else info.labels


@asynccontextmanager
async def _loaded(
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


async def _outcomes(
    order: Examination, pool: Pool, report: Report
) -> AsyncIterator[tuple[Example, Outcome]]:
    reported_at = time.monotonic()
    for index, example in enumerate(_examples(order)):
        model = await _running(pool, order.name)
        if not index and order.count > 1:
            await _outcome(model, example)  # The first run of a new shape is slow.
        yield example, await _outcome(model, example)
        if time.monotonic() - reported_at > 0.5:
            report(Message(progress=(index + 1) / order.count))
            reported_at = time.monotonic()


def _examples(order: Examination) -> Iterator[Example]:
    return (decode_example(Path(order.folder, str(n)).read_bytes()) for n in range(order.count))


async def _running(pool: Pool, name: str) -> Loaded:
    """Waits, if the last example has killed the model's process."""
    deadline = time.monotonic() + _RESTART_SECONDS
    while True:
        try:
            return pool.catalogue.find(name)
        except ServingError as error:
            if time.monotonic() > deadline:
                raise LoadError(str(error)) from None
        await asyncio.sleep(0.1)


async def _outcome(model: Loaded, example: Example) -> Outcome:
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


async def _newly_nan(own: ModelInfo, live: Loaded) -> tuple[str, ...]:
    """Some sound models give NaN for invented input, so the live version gets it too."""
    signature, shapes = live.spec.info.signature, live.spec.info.warmup_shapes
    if isinstance(live, TakesTensors) and shapes is not None:
        with suppress(ServingError):
            names = [each.name for each in signature.inputs]
            inputs = dict(zip(names, invent_inputs(signature, shapes), strict=True))
            old = nan_outputs(signature, await live.submit(inputs))
            return tuple(
                n for n in own.nan_outputs if n not in old and (signature.output(n) or not old)
            )
    return ()


if __name__ == "__main__":
    faulthandler.enable(all_threads=False)  # Puts a crash's traceback into the job's log.
    serve(Examination, evaluate)
