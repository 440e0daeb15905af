from datetime import timedelta

import msgspec
from django.db import models
from django.utils import timezone

from registry.specs import ServableReport

HEARTBEAT = timedelta(seconds=3)


class ReplicaQuerySet(models.QuerySet["Replica"]):
    def live(self) -> "ReplicaQuerySet":
        return self.filter(seen_at__gt=timezone.now() - 4 * HEARTBEAT)


class Replica(models.Model):
    """One serving process, as it last reported itself."""

    name = models.CharField(max_length=300, unique=True)
    revision = models.BigIntegerField()
    servables = models.JSONField()
    seen_at = models.DateTimeField()

    objects = ReplicaQuerySet.as_manager()

    def __str__(self) -> str:
        return self.name

    @property
    def reports(self) -> list[ServableReport]:
        return msgspec.convert(self.servables, list[ServableReport])
