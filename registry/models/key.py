from django.db import models


class ApiKey(models.Model):
    """A bearer key. Only its digest is stored, so it can be shown once and never again."""

    name = models.CharField(max_length=100, help_text="Who or what uses this key.")
    scopes = models.JSONField()
    prefix = models.CharField("starts with", max_length=12, editable=False)
    digest = models.CharField(max_length=64, unique=True, editable=False)
    created_at = models.DateTimeField("created", auto_now_add=True)
    created_by = models.CharField(max_length=200, editable=False)

    class Meta:
        verbose_name = "API key"
        ordering = ["name", "id"]

    def __str__(self) -> str:
        return self.name
