"""The worker's side of a tuning. A trial that crashes OpenVINO costs only that trial."""

import logging
import tempfile
import time
from collections.abc import Collection
from pathlib import Path

from msgspec.structs import replace

from inference.jobs import resources
from inference.jobs.child import run_child
from inference.jobs.lease import Interrupted, Lease
from inference.jobs.messages import Experiment
from inference.jobs.transfers import fetch
from inference.process import cores
from registry import routing, snapshots
from registry.contract.specs import Source
from registry.errors import Rejected
from registry.models import Job
from registry.services import dispatch
from registry.services.tunings import save_trials
from registry.storage import store
from registry.tuning.knobs import Space, describe
from registry.tuning.records import Plan, Trial
from registry.tuning.search import ROUNDS, next_step

logger = logging.getLogger(__name__)

LOAD_SECONDS = 900  # A trial's time limit is the tuning's whole budget plus this.


def run(lease: Lease) -> None:
    """Every attempt measures the baseline again, since a retry may run on another machine."""
    with store.staging(lease.job.version.folder) as scratch:
        _search(lease, _space(lease.job, lease.devices), scratch)


def _space(job: Job, present: Collection[str]) -> Space:
    tuning, info = job.tuning, job.version.info
    if tuning.stale or not info:
        raise Rejected(f"The model changed while this job waited. {tuning.stale} Tune again.")
    machines = dispatch.known_machines()
    devices = tuple(device for device in present if not routing.obstacle(device, *machines))
    return Space(tuning.order, tuning.baseline, info, devices, cores.usable())


def _search(lease: Lease, space: Space, scratch: Path) -> None:
    job, trials = lease.job, list[Trial]()
    fetch(source := snapshots.source(job.version, space.baseline, space.info.draft), lease)
    while isinstance(step := next_step(space, trials), Plan):
        repeats, label = sum(t.recheck for t in trials), describe(space.baseline, step.changes)
        if step.recheck:
            job.step = f"Measuring again ({repeats + 1} of {2 * ROUNDS}): {label}"
            job.progress = 0.8 + 0.2 * repeats / (2 * ROUNDS)
        else:
            job.step = f"Trial {len(trials) + 1}: {label}"
            job.progress = min(0.8, sum(t.seconds for t in trials) / space.options.budget_seconds)
        job.log += f"{job.step}\n"
        if not save_trials(job, trials):
            raise Interrupted
        with resources.exclusive_cpu(lease):
            trials.append(_run_trial(lease, space, source, step, scratch))
        if trials[0].error:
            raise Rejected(f"The current settings could not be measured. {trials[0].error}")
    save_trials(job, trials, step)
    logger.info("%s is tuned. %s", job.version, step.summary)


def _run_trial(lease: Lease, space: Space, source: Source, plan: Plan, scratch: Path) -> Trial:
    started, budget = time.monotonic(), space.options.budget_seconds
    # The trial gets its own cache folder, so that it cannot replace a serving model's entry. A
    # language model's claim is named after that folder, so the claims do not collide either.
    with tempfile.TemporaryDirectory(dir=scratch) as cache:
        settings = replace(source.settings, **plan.changes)
        experiment = Experiment(
            source=replace(source, settings=settings, cache_dir=cache, cache_limit=0),
            info=space.info,
            options=space.options,
            plan=plan,
            point_seconds=budget / (300 if len(plan.clients) > 2 else 120),
            reference=str(scratch / "reference"),
        )
        limit = budget + LOAD_SECONDS
        outcome = run_child(lease, "tuning.trial", experiment, noun="trial", seconds=limit)
    return Trial(
        changes=plan.changes,
        recheck=plan.recheck,
        points=outcome.points,
        error=outcome.error.replace("\0", ""),
        seconds=round(time.monotonic() - started, 2),
    )
