from django.db import models

STEP_SECONDS = 5
KEPT_SECONDS = 3600
EVERY_MODEL = ""


class Traffic(models.Model):
    """One replica's counts for one version over a few seconds. An idle version has no row."""

    at = models.BigIntegerField()  # The step's start, in Unix time.
    name = models.CharField(max_length=200)  # The model's name, or EVERY_MODEL for a total.
    version = models.PositiveBigIntegerField()  # 0 if none answered, or if its number was reused.
    requests = models.PositiveIntegerField()
    errors = models.PositiveIntegerField()
    faults = models.PositiveIntegerField(default=0, db_default=0)  # Errors that are not 4xx.
    tokens = models.PositiveIntegerField()
    queue = models.PositiveIntegerField()  # The most requests that were seen waiting.
    # The successful requests in each non-empty bucket of `registry.contract.latency`.
    latencies = models.JSONField()

    class Meta:
        indexes = [
            models.Index(fields=["at"], name="traffic_at"),
            models.Index(fields=["name", "at"], name="traffic_name_at"),
        ]

    def __str__(self) -> str:
        return f"{self.name} at {self.at}"
