import msgspec
from django.db import models

from registry.contract.optimizations import Attempt, Findings, Limits


class Optimization(models.Model):
    """An optimize job's order and result. The job's version is the original."""

    job = models.OneToOneField("Job", models.CASCADE, primary_key=True, related_name="optimization")
    test_set = models.CharField(max_length=100, blank=True)  # If empty, the captured requests.
    max_drop = models.FloatField()
    min_speedup = models.FloatField()
    stored_findings = models.JSONField(null=True)
    version = models.PositiveBigIntegerField(null=True)  # The number of the version that it added.

    class Meta:
        ordering = ["-job_id"]
        default_permissions = ()  # The permissions on models apply instead.

    def __str__(self) -> str:
        return f"Optimization {self.pk}"

    @property
    def limits(self) -> Limits:
        return Limits(max_drop=self.max_drop, min_speedup=self.min_speedup)

    @property
    def findings(self) -> Findings | None:
        stored = self.stored_findings
        return None if stored is None else msgspec.convert(stored, Findings)

    @property
    def winner(self) -> Attempt | None:
        return findings.winner(self.limits) if (findings := self.findings) else None

    @property
    def summary(self) -> str:
        return findings.summary(self.limits) if (findings := self.findings) else ""
