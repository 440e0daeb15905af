from django.db import models

STEP_SECONDS = 5
KEPT_SECONDS = 3600
EVERY_MODEL = ""


class Traffic(models.Model):
    """What one replica did for one version in a few seconds. Quiet versions have no row."""

    at = models.BigIntegerField()  # The step's start, in Unix time.
    name = models.CharField(max_length=200)  # The model's, or EVERY_MODEL for the replica's sum.
    version = models.PositiveBigIntegerField()  # 0 for requests that reached none.
    requests = models.PositiveIntegerField()
    errors = models.PositiveIntegerField()
    tokens = models.PositiveIntegerField()
    queue = models.PositiveIntegerField()  # The most that were seen waiting.
    latencies = (
        models.JSONField()
    )  # Successes in each bucket of `registry.contract.latency` that has any.

    class Meta:
        indexes = [
            models.Index(fields=["at"], name="traffic_at"),
            models.Index(fields=["name", "at"], name="traffic_name_at"),
        ]

    def __str__(self) -> str:
        return f"{self.name} at {self.at}"
