"""The import job: downloads a version's files, converts them, or both."""

import logging

from django.conf import settings

from inference.jobs import resources
from inference.jobs.child import run_child
from inference.jobs.importing.convert_extra import require_extra
from inference.jobs.lease import Lease
from inference.jobs.messages import Conversion, Download
from inference.jobs.transfers import fetch, keep
from registry import snapshots
from registry.errors import Rejected
from registry.importers import Package
from registry.services.versions import finish_import
from registry.storage import store

logger = logging.getLogger(__name__)

TIME_LIMIT_SECONDS = 86_400


def run(lease: Lease) -> None:
    with store.staging(lease.job.version.folder) as scratch:
        package = _import(lease, str(scratch))
        finish_import(lease.job, package, keep(package.root, lease))
    logger.info("%s is imported", lease.job.version)


def _import(lease: Lease, scratch: str) -> Package:
    version = lease.job.version
    order, limit = version.pending_import, settings.MAX_UPLOAD_BYTES
    assert order, "only a version with an order gets an import job"
    if order.convert:
        require_extra()

    config = store.files_dir(version.folder) / version.entry
    if order.paths:
        download = Download(version.source, version.revision, order.paths, scratch, limit)
        with resources.download_slot(lease):
            package = _run_step(lease, "importing.downloader", download)
        if not order.convert:
            return package
        config = package.root / package.entry
    conversion = Conversion(str(config.parent), order.weight_format, scratch, limit)
    # A job that has downloaded files waits here, since going back to the queue would lose them.
    # Any other job goes back, so that an idle worker can take it.
    with resources.conversion_slot(lease, wait=bool(order.paths)):
        if not order.paths:
            fetch(snapshots.source(version, version.model.settings), lease)
        with resources.shared_cpu(lease):
            return _run_step(lease, "importing.converter", conversion)


def _run_step(lease: Lease, module: str, request: object) -> Package:
    lease.job.step = "Starting"
    outcome = run_child(lease, module, request, noun="import", seconds=TIME_LIMIT_SECONDS)
    if not outcome.package:
        raise Rejected(outcome.error)
    return outcome.package
