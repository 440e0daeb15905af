from collections.abc import Iterator

import msgspec
from django.db import models

from registry.contract.gates import Difference, Result
from registry.errors import Rejected

_BATCH = 20


class TestSet(models.Model):
    """Examples for one model. They are rows, so that backups and every worker have them."""

    __test__ = False  # For pytest, which goes by the name.

    model = models.ForeignKey("Model", models.CASCADE, related_name="test_sets")
    name = models.CharField(max_length=100)
    size = models.PositiveIntegerField(default=0, help_text="The number of examples.")
    labelled = models.PositiveIntegerField(default=0, help_text="Those with an expected answer.")
    stored_bytes = models.BigIntegerField(default=0)
    created_at = models.DateTimeField("created", auto_now_add=True)
    created_by = models.CharField(max_length=200)

    class Meta:
        ordering = ["model_id", "name"]
        default_permissions = ()  # The permissions on models apply instead.
        constraints = [models.UniqueConstraint(fields=["model", "name"], name="test_set_name")]

    def __str__(self) -> str:
        return f"{self.model.name} test set {self.name}"

    def contents(self) -> Iterator[bytes]:
        """The stored examples, a few at a time, with no transaction open in between."""
        ids = list(self.examples.values_list("pk", flat=True))
        for start in range(0, len(ids), _BATCH):
            batch = ids[start : start + _BATCH]
            rows = self.examples.filter(pk__in=batch).values_list("content", flat=True)
            if len(rows) != len(batch):
                raise Rejected(f"The test set '{self.name}' was replaced or deleted meanwhile.")
            yield from map(bytes, rows)


class StoredExample(models.Model):
    test_set = models.ForeignKey(TestSet, models.CASCADE, related_name="examples")
    content = models.BinaryField()  # An `Example`.

    class Meta:
        ordering = ["id"]
        default_permissions = ()

    def __str__(self) -> str:
        return f"Example {self.pk}"


class Evaluation(models.Model):
    """An evaluate job's order and result. It runs a test set, or replays one captured request.
    With neither, it only looks for outputs that are NaN."""

    job = models.OneToOneField("Job", models.CASCADE, primary_key=True, related_name="evaluation")
    test_set = models.CharField(max_length=100, blank=True)  # A name, which outlives the test set.
    replayed = models.BinaryField(null=True)  # An `Example`.
    baseline = models.PositiveBigIntegerField(null=True)  # The version that it is compared with.
    stored_result = models.JSONField(null=True)
    stored_differences = models.JSONField(default=list)

    class Meta:
        ordering = ["-job_id"]
        default_permissions = ()

    def __str__(self) -> str:
        return f"Evaluation {self.pk}"

    @property
    def result(self) -> Result | None:
        return None if self.stored_result is None else msgspec.convert(self.stored_result, Result)

    @property
    def differences(self) -> list[Difference]:
        return msgspec.convert(self.stored_differences, list[Difference])
