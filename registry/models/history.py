from typing import Any

from django.db import connection, models


class Revision(models.Model):
    """One row, whose number rises with every change. Replicas poll it."""

    number = models.BigIntegerField(default=0)

    def __str__(self) -> str:
        return f"Revision {self.number}"

    @classmethod
    def current(cls) -> int:
        # Replicas ask five times a second, on cores that models need, so this avoids the ORM's
        # cost.
        with connection.cursor() as cursor:
            cursor.execute("SELECT max(number) FROM registry_revision")
            return cursor.fetchone()[0] or 0


class AuditQuerySet(models.QuerySet["AuditEntry"]):
    def visible_to(self, user: Any) -> "AuditQuerySet":
        """Hides the entries about users, groups and keys from people who may not view those
        objects."""
        guarded = {
            "user": "auth.view_user",
            "group": "auth.view_group",
            "key": "registry.view_apikey",
        }
        entries = self
        for noun, permission in guarded.items():
            if not user.has_perm(permission):
                entries = entries.exclude(action__endswith=f" {noun}")
        return entries


class AuditEntry(models.Model):
    """Who changed what. The subject is stored as text, so an entry outlives its subject."""

    at = models.DateTimeField("when", auto_now_add=True)
    by = models.CharField("who", max_length=200)
    action = models.CharField(max_length=30)
    subject = models.CharField(max_length=300)
    details = models.JSONField(default=dict)

    objects = AuditQuerySet.as_manager()

    class Meta:
        ordering = ["-id"]
        verbose_name = "history entry"
        verbose_name_plural = "history entries"

    def __str__(self) -> str:
        return f"{self.by} {self.action} {self.subject}"
