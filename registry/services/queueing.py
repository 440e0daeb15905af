"""Queues the jobs that a change calls for. Call these functions inside a change."""

from functools import partial

from django.db import transaction
from django.utils import timezone

from registry import job_types
from registry.models import Job, Model, Version
from registry.services import dispatch


def check_wanted(model: Model, *, by: str, again: bool = False) -> list[Job]:
    """Queues a job for each wanted version that has not met the requested settings.

    With `again`, it queues all of them, and the newest upload too if that has not passed: other
    settings may be all that it lacked.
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
    """Queues a check or, for a version that lacks its files, the import that leads to one.

    Call it inside a change. A job that has not started yet will see that change too.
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


def fail_if_unrunnable(job_id: int) -> bool:
    """Call it inside a change, so that the model's device stays what was read."""
    job = Job.objects.claimable().select_for_update().filter(pk=job_id).first()
    if job is None or not (reason := dispatch.obstacle(job, dispatch.known_machines())):
        return False
    Job.objects.filter(pk=job_id).update(
        state=Job.State.FAILED, error=reason, finished_at=timezone.now()
    )
    fail_version(job, reason)
    return True


def fail_version(job: Job, error: str) -> None:
    """A version that was ready stays so, under its last good settings."""
    if Job.objects.preparing().filter(version_id=job.version_id).first() == job:  # The latest.
        version = Version.objects.filter(pk=job.version_id)
        version.update(error=error)
        version.filter(state=Version.State.PENDING).update(state=Version.State.FAILED)
