"""A job's life: queued, claimed under a lease, then finished or taken over by another worker."""

from collections.abc import Collection
from datetime import timedelta

import msgspec
from django.db import transaction
from django.db.models import F, QuerySet
from django.db.models.functions import Now
from django.utils import timezone

from registry.contract import devices
from registry.contract.serving import Settings
from registry.contract.specs import ModelInfo
from registry.errors import Rejected
from registry.job_types import JOB_TYPES
from registry.models import Job, Version
from registry.models.version import FILE_COLUMNS
from registry.services import dispatch, gates
from registry.services.changes import change, note_live, record
from registry.services.queueing import fail_if_unrunnable, fail_version, queue_check

MAX_ATTEMPTS = 3
LEASE = timedelta(seconds=15)
RESEND_AFTER = timedelta(seconds=10)


def stop(job: Job, *, by: str) -> None:
    """Ends a queued or running job. Its worker notices within a second, and kills its child."""
    with change():
        ending = {"error": f"Stopped by {by}.", "step": "", "progress": None}
        row = Job.objects.under_way().filter(pk=job.pk)
        if not row.update(state=Job.State.STOPPED, finished_at=timezone.now(), **ending):
            raise Rejected(f"{job} has ended already.")
        job.refresh_from_db()
        fail_version(job, f"Its {job.type.noun} was stopped by {by}.")
        record(by, f"stopped {job.type.noun}", job.version, job=job.pk)


def retry(job: Job, *, by: str) -> Job:
    """Queues a new job for the version of a job that failed or was stopped."""
    if not job.type.decides_state:
        raise Rejected(f"This {job.type.noun} cannot be retried. Start a new one instead.")
    with change():
        failed = Job.objects.filter(pk=job.pk).first()
        if not (failed and failed.retryable):
            raise Rejected(f"{job} has not failed or been stopped, so there is nothing to retry.")
        if later := failed.version.jobs.preparing().filter(pk__gt=job.pk).first():
            raise Rejected(f"{later} has taken the place of {job}.")
        record(by, "retried", failed.version)
        return queue_check(failed.version, by=by)


def claim(job_id: int, *, worker: str, present: Collection[str] | None = None) -> Job | None:
    """None if the job is finished, gone, held by a live worker, or needs a device not `present`."""
    with transaction.atomic():
        claimable = Job.objects.claimable().filter(pk=job_id, attempts__lt=MAX_ATTEMPTS)
        if not claimable.update(
            state=Job.State.RUNNING,
            worker=worker,
            attempts=F("attempts") + 1,
            started_at=timezone.now(),
            lease_until=Now() + LEASE,
        ):
            return None
        job = Job.objects.select_related("version__model").get(pk=job_id)
        target = job.version.model.target_device
        if present is None or not job.type.needs_device or devices.placements(target, present):
            return job
        transaction.set_rollback(True)
        return None


def renew(job: Job) -> bool:
    """Extends the lease and saves the progress. False means that the job is no longer ours."""
    progress = {"log": _storable(job.log), "step": _storable(job.step), "progress": job.progress}
    return bool(_held(job).update(lease_until=Now() + LEASE, **progress))


def is_held(job: Job) -> bool:
    """False once the job has been stopped, deleted or taken over by another worker."""
    return _held(job).exists()


def release(job: Job) -> None:
    """Hands a job back when its worker is told to stop, which is no fault of the job."""
    long_ago = Now() - RESEND_AFTER
    _held(job).update(state=Job.State.QUEUED, sent_at=long_ago, attempts=F("attempts") - 1)


def succeed(job: Job, *, settings: Settings, info: ModelInfo) -> None:
    with change():
        if finish(job, Job.State.SUCCEEDED):
            columns = {c: getattr(job.version, c) for c in FILE_COLUMNS if job.version.found}
            version = Version.objects.filter(pk=job.version_id, passed_job__lt=job.pk)
            version = version.exclude(state=Version.State.REMOVED)
            version = version.filter(stored_blueprint__isnull=True)
            is_new_upload = version.filter(good_settings__isnull=True, found__isnull=True).exists()
            version.update(
                **columns,
                state=Version.State.READY,
                good_settings=msgspec.to_builtins(settings),
                stored_findings=msgspec.to_builtins(info),
                passed_job=job.pk,
            )
            if is_new_upload:
                gates.intercept(job.version_id, by=job.created_by)
            note_live(job.version.model_id, job.created_by)


def fail(job: Job, *, error: str) -> None:
    with change():
        if finish(job, Job.State.FAILED, _storable(error)):
            fail_version(job, _storable(error))


def finish(job: Job, state: str, error: str = "") -> bool:
    """False means that the job is no longer ours, and its outcome must be dropped."""
    outcome = {"state": state, "error": error, "log": _storable(job.log), "step": ""}
    return bool(_held(job).update(finished_at=timezone.now(), progress=None, **outcome))


def resend_stalled(*, settled: bool = True) -> None:
    """Makes up for lost messages and dead workers, and fails what nobody can run.

    `settled` is false while other processes have not had time to report, as after an outage. None
    of them is presumed dead until then.
    """
    machines, broker_answers = dispatch.known_machines(), True
    stalled = Job.objects.claimable().filter(sent_at__lte=Now() - RESEND_AFTER)
    # During an upgrade, a newer server may queue a type of job that this process does not know.
    known = Job.objects.claimable().filter(kind__in=JOB_TYPES)
    for job in known.select_related("version__model").order_by("pk"):
        if job.state == Job.State.RUNNING and not settled:
            continue
        if job.attempts >= MAX_ATTEMPTS:
            fail(
                job,
                error=f"The worker died during each of {MAX_ATTEMPTS} attempts. Check that its "
                "machine has memory enough for this model, then reload it.",
            )
        elif settled and dispatch.obstacle(job, machines):
            with change():
                fail_if_unrunnable(job.pk)
        elif broker_answers and stalled.filter(pk=job.pk).update(sent_at=Now()):
            broker_answers = dispatch.send(job)


def _held(job: Job) -> QuerySet[Job]:
    # Each claim sets a new start time, which distinguishes our claim from a later worker's.
    return Job.objects.filter(pk=job.pk, state=Job.State.RUNNING, started_at=job.started_at)


def _storable(text: str) -> str:
    return text.replace("\0", "")  # A damaged file's bytes get into errors; PostgreSQL refuses NUL.
