"""Replicas and workers, as they last reported themselves."""

from datetime import timedelta
from typing import Self, TypeVar

import msgspec
from django.db import models
from django.db.models.functions import Now

from registry.contract.specs import ServableReport

HEARTBEAT = timedelta(seconds=3)
_LOST_AFTER = 4 * HEARTBEAT
# A process that has gone still counts as available for this long, since it may be restarting.
ABSENCE = timedelta(minutes=5)
BUSY_LOOP = 0.8  # A loop never gets a whole core, since it also waits for the GIL.

P = TypeVar("P", bound="Process")


class ProcessQuerySet(models.QuerySet[P]):
    """Times use the database's clock, so that the machines' clocks need not agree."""

    def live(self) -> Self:
        return self.filter(stopped=False, seen_at__gt=Now() - _LOST_AFTER)

    def recent(self) -> Self:
        return self.filter(seen_at__gt=Now() - ABSENCE)

    def with_silence(self) -> Self:
        return self.annotate(silence=Now() - models.F("seen_at"))


class Process(models.Model):
    name = models.CharField(max_length=300, unique=True)
    devices = models.JSONField(default=dict, help_text="Each device, with its product name.")
    seen_at = models.DateTimeField("last heartbeat")
    stopped = models.BooleanField(default=False)

    silence: timedelta  # From `with_silence`.

    class Meta:
        abstract = True
        ordering = ["name"]

    def __str__(self) -> str:
        return self.name

    @property
    def status(self) -> str:
        if self.stopped:
            return "stopped"
        return "live" if self.silence < _LOST_AFTER else "lost"


class Worker(Process):
    """One process that runs jobs for the devices that it has."""

    objects = ProcessQuerySet["Worker"].as_manager()


class Replica(Process):
    """One serving process."""

    revision = models.BigIntegerField()
    servables = models.JSONField()
    memory_budget = models.BigIntegerField(default=0)
    loop_load = models.FloatField(
        default=0, db_default=0, help_text="The share of one core that its event loop takes."
    )

    objects = ProcessQuerySet["Replica"].as_manager()

    @property
    def reports(self) -> list[ServableReport]:
        return msgspec.convert(self.servables, list[ServableReport])

    @property
    def memory_used(self) -> int:
        return sum(report.memory for report in self.reports)
