"""The check: inspects one version in a child process."""

import logging

from django.db import DataError
from msgspec.structs import replace

from inference.jobs import resources
from inference.jobs.child import run_child
from inference.jobs.lease import Lease
from inference.jobs.messages import Message
from inference.jobs.transfers import fetch, share
from registry import snapshots
from registry.errors import Rejected
from registry.models import Job
from registry.services import drafts, jobs

logger = logging.getLogger(__name__)

TIME_LIMIT_SECONDS = 3600


def run(lease: Lease) -> None:
    job, settings = lease.job, lease.job.version.model.settings
    if listing := job.version.listing:
        if listing.fault:
            _fail(job, listing.fault)
            return
        job.version.adopt(listing)
    draft = drafts.live_draft(settings.draft_model)
    source = snapshots.source(job.version, settings, draft)
    source = replace(source, keep_cache=bool(listing) and job.version.jobs.count() == 1)
    source = replace(source, labels=listing.labels if listing else {})
    try:
        fetch(source, lease)
        job.step = "Starting"
        with resources.shared_cpu(lease):
            outcome = run_child(
                lease, "check.child", source, noun="check", seconds=TIME_LIMIT_SECONDS
            )
        if outcome.info:
            compiled = share(source, outcome.cache_entry, lease)
            outcome.info = replace(outcome.info, compiled=compiled, draft=draft)
    except (Rejected, OSError) as error:
        outcome = Message(error=f"The worker could not run the check: {error}")
    if outcome.info:
        try:
            jobs.succeed(job, settings=settings, info=outcome.info)
        except DataError as error:  # PostgreSQL refuses a NUL, even in a tensor's name.
            outcome.error = f"The database cannot store the model's description: {error}"
        else:
            logger.info("%s is ready", job.version)
            if settings.draft_model and outcome.info.warning:
                logger.warning("%s: %s", job.version, outcome.info.warning)
            return
    _fail(job, outcome.error)


def _fail(job: Job, error: str) -> None:
    jobs.fail(job, error=error)
    logger.warning("%s failed its check: %s", job.version, error)
