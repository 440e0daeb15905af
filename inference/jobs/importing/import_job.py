"""The import job: downloads a version's files, converts them, or both."""

import logging
import shlex
import sys
import threading
from functools import partial
from importlib.metadata import distributions

from django.conf import settings

from inference.jobs.child import run_child
from inference.jobs.lease import Interrupted, Lease
from inference.jobs.messages import Conversion, Download
from inference.jobs.transfers import fetch, keep
from registry import snapshots
from registry.errors import Rejected
from registry.importers import Package
from registry.models import Job
from registry.services import jobs
from registry.services.versions import finish_import
from registry.storage import store

logger = logging.getLogger(__name__)

TIME_LIMIT_SECONDS = 86_400


def run_import_job(job: Job, stopping: threading.Event) -> None:
    """The job must have been claimed."""
    try:
        with store.staging(job.version.folder) as scratch:
            package = _import(lease := Lease(job, stopping), str(scratch))
            finish_import(job, package, keep(package.root, lease))
        logger.info("%s is imported", job.version)
    except Interrupted:
        jobs.release(job)
    except (Rejected, OSError) as error:
        jobs.fail(job, error=str(error))
        logger.info("%s could not be imported: %s", job.version, error)


def _import(lease: Lease, scratch: str) -> Package:
    version = lease.job.version
    order, limit = version.order, settings.MAX_UPLOAD_BYTES
    assert order, "only a version with an order gets an import job"
    if order.convert and not any(distributions(name="optimum-intel")):
        raise Rejected(
            "This model comes as safetensors, and converting it needs the convert extra. Run "
            f"`{shlex.quote(sys.executable)} -m pip install 'vinoteca[convert]'` or, with Docker, "
            "`VINOTECA_CONVERT=1 docker compose up --build`. Then try again."
        )

    run = partial(_run, lease)
    config = store.files_dir(version.folder) / version.entry
    if order.paths:
        download = Download(version.source, version.revision, order.paths, scratch, limit)
        package = run("importing.downloader", download)
        if not order.convert:
            return package
        config = package.root / package.entry
    else:
        fetch(snapshots.source(version, version.model.settings), lease)
    return run(
        "importing.converter", Conversion(str(config.parent), order.weight_format, scratch, limit)
    )


def _run(lease: Lease, module: str, request: object) -> Package:
    lease.job.step = "Starting"
    outcome = run_child(lease, module, request, noun=lease.job.noun, seconds=TIME_LIMIT_SECONDS)
    if not outcome.package:
        raise Rejected(outcome.error)
    return outcome.package
