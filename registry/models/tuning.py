from functools import cached_property

import msgspec
from django.db import models

from registry.contract.serving import FIELDS, Settings
from registry.tuning.records import Changes, Trial, TuningOptions, Verdict


class Tuning(models.Model):
    """A tune job's options, and what the job has measured."""

    job = models.OneToOneField("Job", models.CASCADE, primary_key=True, related_name="tuning")
    stored_order = models.JSONField()
    stored_baseline = models.JSONField()
    checksum = models.CharField(max_length=64)  # The files of a config file's version can change.
    stored_trials = models.JSONField(default=list)
    stored_verdict = models.JSONField(null=True)

    class Meta:
        ordering = ["-job_id"]
        default_permissions = ()  # The permissions on models apply instead.

    def __str__(self) -> str:
        return f"Tuning {self.pk}"

    @cached_property
    def order(self) -> TuningOptions:
        return msgspec.convert(self.stored_order, TuningOptions)

    @cached_property
    def baseline(self) -> Settings:
        return msgspec.convert(self.stored_baseline, Settings)

    @property
    def trials(self) -> list[Trial]:
        return msgspec.convert(self.stored_trials, list[Trial])

    @property
    def verdict(self) -> Verdict | None:
        stored = self.stored_verdict
        return None if stored is None else msgspec.convert(stored, Verdict)

    @property
    def winner(self) -> Changes | None:
        return verdict.winner if (verdict := self.verdict) else None

    @property
    def remaining(self) -> Changes:
        """The winner's settings that the model does not have yet."""
        model = self.job.version.model
        return {f: value for f, value in (self.winner or {}).items() if getattr(model, f) != value}

    @property
    def applied(self) -> bool:
        return bool(self.winner) and not self.remaining

    @property
    def for_config_file(self) -> Changes:
        """The remaining settings that only the model's config file can set."""
        fields = self.job.version.model.file_fields
        return {field: value for field, value in self.remaining.items() if field in fields}

    @property
    def stale(self) -> str:
        """Why the result no longer describes the model. It is empty while the result is current."""
        version, winner = self.job.version, self.winner or {}
        if version.number not in version.model.plan().live:
            return f"It measured version {version.number}, which no longer answers by default."
        if version.checksum != self.checksum:
            return f"The files of version {version.number} have changed since."
        changed = [
            field
            for field in FIELDS
            if (now := getattr(version.model, field)) != getattr(self.baseline, field)
            and (field not in winner or now != winner[field])
        ]
        return f"These settings have changed since: {', '.join(changed)}." if changed else ""
