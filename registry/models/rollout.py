import msgspec
from django.db import models

from registry.contract import releases
from registry.contract.rollouts import Copies, Counts, Options


class Shadow(models.Model):
    """A version that gets copies of live requests. Replicas add to the counts."""

    model = models.ForeignKey("Model", models.CASCADE, related_name="shadows")
    version = models.PositiveBigIntegerField()
    percent = models.FloatField()
    created_at = models.DateTimeField("started", auto_now_add=True)
    created_by = models.CharField(max_length=200)
    finished_at = models.DateTimeField(null=True)

    answered = models.BigIntegerField(default=0)
    errors = models.BigIntegerField(default=0)
    compared = models.BigIntegerField(default=0)
    agreed = models.FloatField(default=0)  # The sum of the comparisons' scores.
    changed = models.BigIntegerField(default=0)
    near_ties = models.BigIntegerField(default=0)
    skipped = models.BigIntegerField(default=0, help_text="Copies that yielded to real traffic.")
    method = models.CharField(max_length=200, blank=True, help_text="How answers are compared.")
    last_error = models.TextField(blank=True)  # It may quote a request.

    class Meta:
        ordering = ["-id"]
        default_permissions = ()  # The permissions on models apply instead.

    def __str__(self) -> str:
        return f"Shadow {self.pk}"

    @property
    def state(self) -> str:
        return "stopped" if self.finished_at else "running"

    @property
    def agreement(self) -> float | None:
        return self.agreed / self.compared if self.compared else None

    @property
    def copies(self) -> Copies:
        return Copies(self.answered, self.errors, self.compared, self.agreed, self.changed)


class Step(msgspec.Struct, frozen=True):
    """The figures of one step of a rollout."""

    percent: float  # 0 while the version is only shadowed.
    own: Counts = Counts()
    live: Counts = Counts()


class Rollout(models.Model):
    class State(models.TextChoices):
        RUNNING = "running"
        PROMOTED = "promoted"
        ROLLED_BACK = "rolled_back"
        STOPPED = "stopped"

    model = models.ForeignKey("Model", models.CASCADE, related_name="rollouts")
    version = models.PositiveBigIntegerField()
    shadow = models.OneToOneField(Shadow, models.CASCADE, related_name="rollout")
    stored_options = models.JSONField()
    stored_previous = models.JSONField()  # The default's weights at the start.
    state = models.CharField(max_length=12, choices=State, default=State.RUNNING, db_index=True)
    reason = models.TextField(blank=True, help_text="Why it ended, or what it is waiting for.")
    created_at = models.DateTimeField("started", auto_now_add=True)
    created_by = models.CharField(max_length=200)
    finished_at = models.DateTimeField(null=True)

    stored_steps = models.JSONField()  # Those that have begun. The last is the current one.
    step_started_at = models.DateTimeField()
    last_traffic = models.BigIntegerField()  # The id of the last row of `Traffic` that is counted.
    updates = models.BigIntegerField(default=0)  # So that only one of several workers acts.

    class Meta:
        ordering = ["-id"]
        default_permissions = ()

    def __str__(self) -> str:
        return f"Rollout {self.pk}"

    @property
    def options(self) -> Options:
        return msgspec.convert(self.stored_options, Options)

    @property
    def previous(self) -> releases.Weights:
        return releases.read(self.stored_previous)

    @property
    def steps(self) -> list[Step]:
        return msgspec.convert(self.stored_steps, list[Step], str_keys=True)
