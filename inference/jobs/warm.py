"""The warm job: inspects one version in a child process."""

import logging
import threading

from inference.jobs.child import Interrupted, run_child
from inference.jobs.messages import Message
from registry import snapshots
from registry.services import jobs

logger = logging.getLogger(__name__)

TIME_LIMIT_SECONDS = 3600


def run_warm_job(job_id: int, *, worker: str, stopping: threading.Event) -> None:
    job = None if stopping.is_set() else jobs.claim(job_id, worker=worker)
    if job is None:
        return
    settings = job.version.model.settings
    source = snapshots.source(job.version, settings)
    try:
        outcome = run_child(job, "inspector", source, stopping, seconds=TIME_LIMIT_SECONDS)
    except Interrupted:
        jobs.release(job)
        return
    except OSError as error:
        outcome = Message(error=f"The worker could not run the check: {error}")
    if outcome.findings:
        jobs.succeed(job, settings=settings, findings=outcome.findings)
        logger.info("%s is ready", job.version)
    else:
        jobs.fail(job, error=outcome.error)
        logger.warning("%s failed its check: %s", job.version, outcome.error)
