import uuid
from functools import partial

from django.db import transaction

from registry import store
from registry.importers import Package
from registry.models import Job, Version
from registry.services import jobs
from registry.services.changes import change
from registry.services.versions import file_columns


def finish_import(job: Job, package: Package, folder: uuid.UUID) -> None:
    """Gives the job's version its final files, which the store has kept, and queues their check."""
    unused = folder
    try:
        with change():
            if jobs.finish(job, Job.State.SUCCEEDED):
                version = Version.objects.filter(pk=job.version_id)
                version.update(folder=folder, stored_order=None, **file_columns(package))
                jobs.queue_check(version.get(), by=job.created_by)
                unused = job.version.folder
            transaction.on_commit(partial(store.discard, unused))
    except Exception:
        if not Version.objects.filter(folder=folder).exists():
            store.discard(folder)
        raise
