from django.db import models
from django.db.models import Q
from django.db.models.functions import Now

from registry import job_types


class JobQuerySet(models.QuerySet["Job"]):
    def preparing(self) -> "JobQuerySet":
        """The jobs that decide a version's state."""
        types = job_types.JOB_TYPES.values()
        return self.filter(kind__in=[each.kind for each in types if each.decides_state])

    def under_way(self) -> "JobQuerySet":
        return self.filter(state__in=[Job.State.QUEUED, Job.State.RUNNING])

    def unfinished(self) -> "JobQuerySet":
        """The jobs that versions are waiting for."""
        return self.preparing().under_way()

    def claimable(self) -> "JobQuerySet":
        lapsed = Q(state=Job.State.RUNNING, lease_until__lt=Now())
        return self.filter(Q(state=Job.State.QUEUED) | lapsed)


class Job(models.Model):
    """A durable record of background work. The broker's message carries only the job's id."""

    class State(models.TextChoices):
        QUEUED = "queued"
        RUNNING = "running"
        SUCCEEDED = "succeeded"
        FAILED = "failed"
        STOPPED = "stopped"

    kind = models.CharField(max_length=10, choices=job_types.choices, default=job_types.CHECK.kind)
    version = models.ForeignKey("Version", models.CASCADE, related_name="jobs")
    state = models.CharField(max_length=10, choices=State, default=State.QUEUED, db_index=True)
    error = models.TextField(blank=True)
    step = models.TextField(blank=True, help_text="What the job is doing now.")
    progress = models.FloatField(null=True, help_text="The step's progress from 0 to 1, if known.")
    log = models.TextField(blank=True)
    attempts = models.PositiveIntegerField(default=0)
    worker = models.CharField(max_length=300, blank=True)
    # These two times use the database's clock, so that the machines' clocks need not agree.
    lease_until = models.DateTimeField(null=True)
    sent_at = models.DateTimeField(db_default=Now())
    created_by = models.CharField("requested by", max_length=200)
    created_at = models.DateTimeField("created", auto_now_add=True)
    started_at = models.DateTimeField("started", null=True)
    finished_at = models.DateTimeField("finished", null=True)

    objects = JobQuerySet.as_manager()

    class Meta:
        ordering = ["-id"]

    def __str__(self) -> str:
        return f"Job {self.pk}"

    @property
    def type(self) -> job_types.JobType:
        return job_types.JOB_TYPES[self.kind]

    @property
    def retryable(self) -> bool:
        return self.type.decides_state and self.state in (Job.State.FAILED, Job.State.STOPPED)

    @property
    def seconds(self) -> float | None:
        started, finished = self.started_at, self.finished_at
        return (finished - started).total_seconds() if started and finished else None

    def is_latest(self) -> bool:
        """Whether no later check or import of the same model has replaced this job."""
        later = Job.objects.preparing().filter(pk__gt=self.pk)
        return not later.filter(version__model=self.version.model_id).exists()
