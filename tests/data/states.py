"""Backups and restores in the test's own process, and what tests compare of them."""

from django.conf import settings
from django.contrib.auth.models import Group, User
from django.core import serializers

from registry.models import ApiKey, AuditEntry, Job, Model, Release, Tuning, Version
from registry.storage import store
from vinoteca.backups import restoring, saving


def back_up(path, meanwhile=lambda version: None):
    saving.save(path, meanwhile)
    return path


def restore(path, meanwhile=lambda version: None, replace=True):
    restoring.restore(path, meanwhile, replace=replace, by="test")


def contents():
    """All that users store, without the ids and folders that a restore renews."""
    found = {table: _rows(table.objects) for table in (Model, Release, ApiKey, User, Group, Tuning)}
    found[AuditEntry] = _rows(AuditEntry.objects.exclude(action="restored"))
    versions = {version.pk: version for version in Version.objects.all()}
    found[Job] = _rows(Job.objects.exclude(state=Job.State.QUEUED))
    for job in found[Job]:
        job["fields"]["version"] = str(versions[job["fields"]["version"]])
    for row in _rows(Version.objects):
        version = versions[row["pk"]]
        root = store.files_dir(version.folder)
        del row["fields"]["folder"]
        files = [(root / name).read_bytes() for name in sorted(version.files) if not version.place]
        found[str(version)] = row["fields"], files
    return found


def on_disk():
    return {path for name in ("models", "tmp") for path in (settings.DATA_DIR / name).iterdir()}


def _rows(rows):
    return serializers.serialize("python", rows.order_by("pk"), use_natural_foreign_keys=True)
