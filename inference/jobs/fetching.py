"""Gets a job's files onto this machine, holding the job's lease meanwhile."""

import logging
from concurrent.futures import ThreadPoolExecutor, wait

from inference.jobs.lease import Interrupted, Lease
from registry import copies
from registry.errors import StorageFailed
from registry.specs import Source

logger = logging.getLogger(__name__)


def fetch(source: Source, lease: Lease) -> None:
    thread = ThreadPoolExecutor(1, "vinoteca-fetch")
    work = thread.submit(copies.fetch, source)
    thread.shutdown(wait=False)
    lease.job.step = "Fetching the files"
    while not wait([work], timeout=0.1).done:
        lease.keep()
    try:
        work.result()
    except StorageFailed as error:
        if not error.passing:
            raise
        logger.warning("Job %d waits. %s", lease.job.pk, error)
        raise Interrupted from None
