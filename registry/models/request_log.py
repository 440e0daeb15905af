from django.db import models
from django.db.models import Q

from registry.contract import examples, names


class LoggedRequest(models.Model):
    """One inference request. `services/request_log.py` bounds these rows."""

    request_id = models.CharField("id", max_length=128, db_index=True)
    at = models.DateTimeField("when")
    # The key is null if the request named no existing model.
    model = models.ForeignKey("Model", models.CASCADE, null=True, db_index=False, related_name="+")
    name = models.CharField("model", max_length=names.MAX_LENGTH)
    version = models.PositiveBigIntegerField(null=True, help_text="The version that answered.")
    key = models.CharField(max_length=200, blank=True, help_text="The name of the caller's key.")
    route = models.CharField(max_length=300)
    status = models.PositiveSmallIntegerField()
    failed = models.BooleanField()
    latency_ms = models.FloatField()

    # Only those who may see bodies see the rest, since an error may quote the request.
    error = models.TextField(blank=True)
    stored_request = models.BinaryField(null=True)  # A `Body`.
    stored_response = models.BinaryField(null=True)  # As it was sent, or a `Body` of tensors.
    captured_bytes = models.PositiveIntegerField(default=0)

    class Meta:
        ordering = ["-id"]
        verbose_name = "request"
        default_permissions = ("view",)
        permissions = [("view_bodies", "Can view captured requests, test sets and examples")]
        indexes = [
            models.Index(fields=["model", "failed", "id"], name="request_model"),
            models.Index(
                fields=["id", "captured_bytes", "at"],
                condition=Q(captured_bytes__gt=0),
                name="request_captured",
            ),
        ]

    def __str__(self) -> str:
        return f"Request {self.request_id}"

    @property
    def body(self) -> examples.Body | None:
        return examples.decode_body(self.stored_request) if self.stored_request else None
