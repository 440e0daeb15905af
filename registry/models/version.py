from collections.abc import Sequence
from typing import Any

import msgspec
from django.db import models

from registry.contract.serving import Settings
from registry.contract.specs import ModelInfo, PendingImport
from registry.ovms.repository import Listing
from registry.pipelines.definition import Blueprint

FILE_COLUMNS = ("place", "entry", "format", "files", "size", "checksum")
MAX_NUMBER = 2**53 - 1  # The highest that may be chosen. JavaScript would round higher ones.
_SEARCHED = ("model__name", "notes", "license", "source", "revision", "checksum", "created_by")


class VersionQuerySet(models.QuerySet["Version"]):
    def ready(self) -> "VersionQuerySet":
        return self.filter(state=Version.State.READY)

    def matching(self, words: Sequence[str], tags: Sequence[str] = ()) -> "VersionQuerySet":
        """The versions that hold every word, in any case, and have every tag: KEY or KEY=VALUE.

        This is done in Python, since SQLite and PostgreSQL search JSON and fold case differently.
        """
        if not (words or tags):
            return self
        words = [word.casefold() for word in words]
        wanted = [tag.partition("=") for tag in tags]
        found = []
        for pk, own, metrics, *texts in self.values_list("pk", "tags", "metrics", *_SEARCHED):
            pairs = [f"{key}={value}" for key, value in (*own.items(), *metrics.items())]
            text = "\n".join(texts + pairs).casefold()
            if all(word in text for word in words) and all(
                own.get(key) == value if equals else key in own for key, equals, value in wanted
            ):
                found.append(pk)
        return self.filter(pk__in=found)


class Version(models.Model):
    """A numbered set of files, and the result of its last check.

    A version with a pending import gets its files from an import job. After that, files change only
    for a config file's versions, which stay in their owner's folders. A pipeline's version has a
    blueprint and no files.
    """

    class State(models.TextChoices):
        PENDING = "pending"
        READY = "ready"
        FAILED = "failed"
        REMOVED = "removed"  # Its folder has gone from the config file's repository.

    class Admission(models.TextChoices):
        """Why a ready version takes no traffic."""

        PENDING = "pending"  # It is being evaluated.
        HELD = "held"

    model = models.ForeignKey("Model", models.CASCADE, related_name="versions")
    number = models.PositiveBigIntegerField()
    created_at = models.DateTimeField("uploaded", auto_now_add=True)
    created_by = models.CharField("uploaded by", max_length=200)

    folder = models.UUIDField(unique=True)
    entry = models.TextField("model file")
    format = models.CharField(max_length=30)
    files = models.JSONField()
    size = models.BigIntegerField()
    checksum = models.CharField(max_length=64)

    source = models.CharField(max_length=200, blank=True, help_text="The repository on the hub.")
    revision = models.CharField(max_length=200, blank=True, help_text="The repository's commit.")
    # The file, revision and weight_format that the user asked for, if they were recorded.
    import_options = models.JSONField(null=True)
    stored_order = models.JSONField(null=True)
    # A digest, to recognize a repeated import.
    origin = models.CharField(max_length=64, blank=True)
    optimized_from = models.PositiveBigIntegerField(null=True)  # The number of its original.
    # The checksum of the uploaded safetensors, which their conversion replaces.
    unconverted_checksum = models.CharField(max_length=64, blank=True, db_default="", default="")
    notes = models.TextField(blank=True, db_default="", default="")
    license = models.CharField("licence", max_length=200, blank=True, db_default="", default="")
    tags = models.JSONField(default=dict, db_default={})
    metrics = models.JSONField(default=dict, db_default={})
    place = models.TextField("folder", blank=True)
    # The latest listing of `place`. It is copied to the file columns when a check passes.
    found = models.JSONField(null=True)
    stored_blueprint = models.JSONField(null=True)
    # For each model whose default a pipeline calls, the version that the pipeline last passed with.
    passed_with = models.JSONField(default=dict, db_default={})

    state = models.CharField(max_length=10, choices=State, default=State.PENDING)
    # On a ready version, this is why the model's requested settings were not taken.
    error = models.TextField(blank=True)
    good_settings = models.JSONField(null=True)
    stored_findings = models.JSONField(null=True)
    passed_job = models.BigIntegerField(default=0)
    admission = models.CharField(
        max_length=10, choices=Admission, blank=True, db_default="", default=""
    )
    hold_reason = models.TextField(blank=True, db_default="", default="")

    objects = VersionQuerySet.as_manager()

    class Meta:
        ordering = ["model_id", "-number"]
        constraints = [models.UniqueConstraint(fields=["model", "number"], name="version_number")]

    def __str__(self) -> str:
        return f"{self.model.name} version {self.number}"

    @property
    def provenance(self) -> dict[str, Any]:
        """What was said about it, by the names that the history and a comparison show."""
        return {
            **({"notes": self.notes} if self.notes else {}),
            **({"license": self.license} if self.license else {}),
            **{f"tag {key}": value for key, value in self.tags.items()},
            **{f"metric {key}": float(value) for key, value in self.metrics.items()},
        }

    @property
    def has_files(self) -> bool:
        """False for a pipeline, for a pull that has not ended, and for a folder that has gone."""
        return bool(self.files) and self.state != self.State.REMOVED

    @property
    def uploaded_checksum(self) -> str:
        """Of the files as they were uploaded. It is empty if there was no upload."""
        if self.origin or self.place:
            return self.unconverted_checksum
        return self.checksum

    @property
    def admitted(self) -> bool:
        return self.state == self.State.READY and not self.admission

    @property
    def broken(self) -> bool:
        """Whether this pipeline version passed once, and so is still ready, but now fails its
        check."""
        return self.state == self.State.READY and not self.stored_findings

    @property
    def check_state(self) -> str:
        return self.State.FAILED if self.broken else self.state

    @property
    def settings(self) -> Settings | None:
        return None if self.good_settings is None else msgspec.convert(self.good_settings, Settings)

    @property
    def pending_import(self) -> PendingImport | None:
        stored = self.stored_order
        return None if stored is None else msgspec.convert(stored, PendingImport)

    @property
    def listing(self) -> Listing | None:
        return None if self.found is None else msgspec.convert(self.found, Listing)

    @property
    def blueprint(self) -> Blueprint | None:
        stored = self.stored_blueprint
        return None if stored is None else msgspec.convert(stored, Blueprint)

    def adopt(self, listing: Listing) -> None:
        self.place, self.entry, self.format = listing.place, listing.entry, listing.format
        self.files, self.checksum = listing.files, listing.stamp
        self.size = sum(listing.files.values())

    @property
    def held(self) -> dict[str, int]:
        """The older versions that a pipeline keeps calling, while a live version does not fit
        it."""
        info = self.info
        return self.passed_with if info and info.warning else {}

    @property
    def info(self) -> ModelInfo | None:
        stored = self.stored_findings
        return None if stored is None else msgspec.convert(stored, ModelInfo)
