import msgspec
from django.db import models
from django.db.models.functions import Now

from registry.contract.specs import Monitoring


class ConfigFileQuerySet(models.QuerySet["ConfigFile"]):
    def watched(self) -> "ConfigFileQuerySet":
        return self.filter(lease_until__gt=Now())


class ConfigFile(models.Model):
    """At most one row: which server watches the config file, and the result of its last scan."""

    origin = models.TextField()
    watcher = models.CharField(max_length=300)
    lease_until = models.DateTimeField(null=True)
    fault = models.TextField(blank=True)  # Why the file, as it is now, has not been applied.
    # Problems and warnings, kept so that each is logged once.
    notes = models.JSONField(default=list)
    stored_monitoring = models.JSONField(default=dict)
    settled = models.BooleanField(default=False)  # True once none of its models is being checked.

    objects = ConfigFileQuerySet.as_manager()

    def __str__(self) -> str:
        return self.origin

    @property
    def monitoring(self) -> Monitoring:
        return msgspec.convert(self.stored_monitoring, Monitoring)
