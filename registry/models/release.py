from django.db import models

from registry import releases


class Release(models.Model):
    """From this moment, these versions were to answer the requests that name none."""

    model = models.ForeignKey("Model", models.CASCADE, related_name="releases")
    versions = models.JSONField(help_text="Each version's weight. Empty if none answered.")
    at = models.DateTimeField("since", auto_now_add=True)
    by = models.CharField("who", max_length=200)

    class Meta:
        ordering = ["-id"]

    def __str__(self) -> str:
        return releases.describe(releases.read(self.versions))
