from django.db import models

from registry.contract import names, releases


class Release(models.Model):
    """Records which versions a model's default pointed to, and since when.

    A release outlives its model, and a later model of the same name does not inherit it.
    """

    model = models.ForeignKey("Model", models.SET_NULL, null=True, related_name="releases")
    name = models.CharField("model", max_length=names.MAX_LENGTH, db_default="")
    versions = models.JSONField(help_text="Each version's weight. Empty if no version answered.")
    at = models.DateTimeField("since", auto_now_add=True)
    by = models.CharField("who", max_length=200)

    class Meta:
        ordering = ["-id"]

    def __str__(self) -> str:
        return releases.describe(releases.read(self.versions))
