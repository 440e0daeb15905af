from django.db import models
from django.db.models.functions import Now


class Webhook(models.Model):
    """One row at most: where events are sent."""

    url = models.CharField(max_length=2000)
    secret = models.CharField(max_length=100, help_text="It signs each event.")
    last_error = models.TextField(blank=True, help_text="Why the last attempt failed, if it did.")

    class Meta:
        default_permissions = ("view", "change")

    def __str__(self) -> str:
        return "Webhook"


class WebhookEvent(models.Model):
    """An event that has yet to be delivered."""

    uuid = models.UUIDField()
    body = models.TextField()
    attempts = models.PositiveIntegerField(default=0)
    due_at = models.DateTimeField(db_default=Now())

    class Meta:
        ordering = ["id"]
        default_permissions = ()

    def __str__(self) -> str:
        return f"Event {self.uuid}"
