"""A trial's child process. It loads the model as a replica does, and measures it under load."""

import asyncio
import faulthandler
import pickle
import time
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from inference.engine.check import check_model_files
from inference.engine.errors import DeadlineExceeded, QueueFull, ServingError
from inference.engine.kind import kind_of
from inference.engine.workload import Workload
from inference.jobs.messages import Experiment, Message
from inference.jobs.reporting import Report, serve
from inference.jobs.tuning.agreement import Answers, disagreement
from registry.contract.specs import Spec
from registry.tuning.records import Point
from registry.tuning.search import is_exhausted

_MIN_REQUESTS = 5


def run_trial(experiment: Experiment, report: Report) -> Message:
    workload = open_workload(experiment)
    try:
        return asyncio.run(_run(experiment, workload))
    except ServingError as error:
        return Message(error=str(error))
    finally:
        workload.model.close()


def open_workload(experiment: Experiment) -> Workload:
    """Loads the model with the trial's settings, together with the requests to send it."""
    spec = Spec(name="trial", version=1, source=experiment.source, info=experiment.info, job=0)
    if experiment.plan.changes and kind_of(spec).check_each_trial:
        # Settings decide whether the model is batched, and whether it runs on the event loop.
        spec = replace(spec, info=check_model_files(spec.source, lambda step: None))
    return kind_of(spec).workload(spec, experiment.options)


async def _run(experiment: Experiment, workload: Workload) -> Message:
    # The file is in the job's own scratch folder, and only the baseline's trial writes it.
    plan, reference = experiment.plan, Path(experiment.reference)
    if not plan.recheck:
        answers = await _answers(workload)
        if not plan.changes:
            await asyncio.to_thread(reference.write_bytes, pickle.dumps(answers))
        elif fault := disagreement(
            pickle.loads(await asyncio.to_thread(reference.read_bytes)), answers
        ):
            return Message(error=fault)
    points: list[Point] = []
    for clients in plan.clients:
        try:
            points.append(await _measure(workload, clients, experiment.point_seconds))
        except (QueueFull, DeadlineExceeded):
            if not points:
                raise
            break  # The model's queue or timeout allows no more clients.
        if not plan.recheck and is_exhausted(experiment.options, points):
            break
    return Message(points=tuple(points))


async def _answers(workload: Workload) -> Answers:
    """Sends each sample alone, and then all at once, so that batches are checked too."""
    samples = range(workload.samples)
    alone = [await workload.answer(index) for index in samples]
    room = workload.model.spec.source.settings.max_queue_size
    together = await asyncio.gather(*map(workload.answer, samples[:room]))
    return Answers([*alone, *together], workload.precision())


async def _measure(workload: Workload, clients: int, seconds: float) -> Point:
    # Warm up first, since the first run of a new batch size is slow.
    await _send_load(workload, clients, seconds / 5, 0)
    started = time.perf_counter()
    latencies = await _send_load(workload, clients, seconds, _MIN_REQUESTS)
    rate = len(latencies) / (time.perf_counter() - started)
    p50, p99 = np.percentile(latencies, [50, 99]) * 1000
    return Point(clients, *(float(f"{value:.4g}") for value in (rate, p50, p99)))


async def _send_load(workload: Workload, clients: int, seconds: float, least: int) -> list[float]:
    latencies: list[float] = []
    deadline = time.perf_counter() + seconds

    async def call(index: int) -> None:
        while True:
            sent = time.perf_counter()
            await asyncio.sleep(0)  # As in a server, a request waits for its turn on the loop.
            await workload.request(index)
            latencies.append((now := time.perf_counter()) - sent)
            if now > deadline and len(latencies) >= least:
                return

    await asyncio.gather(*map(call, range(clients)))
    return latencies


if __name__ == "__main__":
    faulthandler.enable(all_threads=False)  # Puts a crash's traceback into the job's log.
    serve(Experiment, run_trial)
