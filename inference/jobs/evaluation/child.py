"""An evaluation's child process. It loads each version as a replica does, one after the other."""

import asyncio
import faulthandler
import pickle
import tempfile
import time
from collections.abc import AsyncIterator
from contextlib import suppress

from inference.engine.errors import ServingError
from inference.engine.graph.warmup import invent_inputs, nan_outputs
from inference.engine.interfaces import Loaded, TakesTensors
from inference.engine.lifecycle.pool import Pool
from inference.jobs.evaluation import running
from inference.jobs.evaluation.scoring import Outcome, Scores
from inference.jobs.messages import Examination, Message
from inference.jobs.reporting import Report, serve
from registry.contract.examples import Example
from registry.contract.specs import ModelInfo, Route


def evaluate(order: Examination, report: Report) -> Message:
    return asyncio.run(_evaluate(order, report))


async def _evaluate(order: Examination, report: Report) -> Message:
    own = _info(order.own[order.name])
    live = _info(order.baseline[order.name]) if order.baseline else None
    # An index means what it means to the live version, so that a change of labels shows.
    scores = Scores(running.labels(live or own), running.labels(own), shows_all=order.shows_all)
    newly_nan: tuple[str, ...] = ()
    # The baseline's answers wait in a file of our own, since they may not fit in memory.
    with tempfile.TemporaryFile(dir=order.folder) as earlier:
        if order.baseline:
            async with running.loaded(
                order.name, order.baseline, "the live version", report
            ) as pool:
                if own.nan_outputs:
                    newly_nan = await _newly_nan(own, pool.catalogue.find(order.name))
                async for _, outcome in _outcomes(order, pool, report):
                    pickle.dump(outcome, earlier)
            earlier.seek(0)
        if order.count:
            async with running.loaded(order.name, order.own, "the version", report) as pool:
                async for example, outcome in _outcomes(order, pool, report):
                    scores.add(example, outcome, pickle.load(earlier) if live else None)
    return Message(result=scores.result(newly_nan), differences=scores.differences())


def _info(route: Route) -> ModelInfo:
    return next(iter(route.specs.values())).info


async def _outcomes(
    order: Examination, pool: Pool, report: Report
) -> AsyncIterator[tuple[Example, Outcome]]:
    reported_at = time.monotonic()
    for index in range(order.count):
        example = running.read_example(order.folder, index)
        model = await running.when_up(pool, order.name)
        if not index and order.count > 1:
            await running.outcome(model, example)  # The first run of a new shape is slow.
        yield example, await running.outcome(model, example)
        if time.monotonic() - reported_at > 0.5:
            report(Message(progress=(index + 1) / order.count))
            reported_at = time.monotonic()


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
