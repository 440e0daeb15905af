"""Queues the jobs that a change calls for. Call these functions inside a change."""

from functools import partial

from django.db import transaction
from django.utils import timezone

from registry import job_types
from registry.models import Job, Model, Version
from registry.services import dispatch


def check_wanted(model: Model, *, by: str, again: bool = False) -> list[Job]:
    """Queues a job for each wanted version that has not passed with the requested settings.

    With `again`, it queues every wanted or pending version. It also queues the newest upload if
    that failed, since other settings may let it pass.
    """
    versions = [
        version
        for version in model.versions.all()
        if not version.stored_blueprint and version.state != Version.State.REMOVED
    ]
    numbers = model.plan().wanted
    wanted = [version for version in reversed(versions) if version.number in numbers]
    if again:
        wanted += [
            version
            for version in versions
            if version.state == Version.State.PENDING
            or (version.state == Version.State.FAILED and version is versions[0])
        ]
    else:
        wanted = [version for version in wanted if version.settings != model.settings]
    return [queue_check(version, by=by) for version in wanted]


def queue_check(version: Version, *, by: str) -> Job:
    """Queues a check. For a version that lacks its files, it queues an import instead.

    A job that is still queued is reused, since that job will see the current change too.
    """
    if version.state == Version.State.FAILED:
        version.state = Version.State.PENDING
    version.error = ""
    version.save(update_fields=["state", "error"])
    if version.pending_import:
        kind, pending = job_types.IMPORT.kind, Job.objects.unfinished()
    else:
        kind, pending = job_types.CHECK.kind, Job.objects.filter(state=Job.State.QUEUED)
    # The lock keeps a worker from claiming it, with the old settings, before this change commits.
    job = pending.select_for_update().filter(version=version, kind=kind).first()
    job = job or Job.objects.create(version=version, kind=kind, created_by=by)
    if fail_if_unrunnable(job.pk):
        job.refresh_from_db()
        version.refresh_from_db(fields=["state", "error"])
    else:
        transaction.on_commit(partial(dispatch.send, job))
    return job


def queue_job(kind: str, version: Version, *, by: str) -> Job:
    job = Job.objects.create(kind=kind, version=version, created_by=by)
    transaction.on_commit(partial(dispatch.send, job))
    return job


def fail_if_unrunnable(job_id: int) -> bool:
    """Fails a job that no machine can run. The change's lock keeps `target_device` as read."""
    job = Job.objects.claimable().select_for_update().filter(pk=job_id).first()
    if job is None or not (reason := dispatch.obstacle(job, dispatch.known_machines())):
        return False
    Job.objects.filter(pk=job_id).update(
        state=Job.State.FAILED, error=reason, finished_at=timezone.now()
    )
    fail_version(job, reason)
    return True


def fail_version(job: Job, error: str) -> None:
    """Records the job's error. A version that was ready stays ready, with its last good
    settings."""
    # Only the latest job counts.
    if Job.objects.preparing().filter(version_id=job.version_id).first() == job:
        version = Version.objects.filter(pk=job.version_id)
        version.update(error=error)
        version.filter(state=Version.State.PENDING).update(state=Version.State.FAILED)
