import uuid

from registry.importers import Package
from registry.models import Job, Version
from registry.services import jobs
from registry.services.changes import change
from registry.services.versions import file_columns
from registry.storage import leftovers


def finish_import(job: Job, package: Package, folder: uuid.UUID) -> None:
    """Gives the job's version its final files, which the store has kept, and queues their check."""
    try:
        with change():
            if jobs.finish(job, Job.State.SUCCEEDED):
                version = Version.objects.filter(pk=job.version_id)
                version.update(folder=folder, stored_order=None, **file_columns(package))
                jobs.queue_check(version.get(), by=job.created_by)
                leftovers.discard_on_commit(job.version.folder)
    finally:
        leftovers.settle(folder)
