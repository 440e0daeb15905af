"""Replaces the registry with a backup's, in one change, which replicas follow like any other."""

import uuid
from contextlib import ExitStack
from pathlib import Path

from django.db.models.functions import Now
from django.utils import timezone

from registry.errors import Rejected
from registry.importers import checksum_of
from registry.models import ConfigFile, Job, Model, Rollout, Version
from registry.roles import provide_groups
from registry.services import config_file, jobs
from registry.services.changes import change, record
from registry.storage import leftovers, store
from vinoteca.backups import archive, contents, rows, schema


def restore(path: Path, report: contents.Report, *, replace: bool, by: str) -> contents.Summary:
    if schema.is_newer(schema.LIVE):  # Its migrations would not run again on the older rows.
        raise Rejected(
            "A later release has migrated this registry. Restore into a new --data_dir, or a new "
            "database."
        )
    _refuse_to_overwrite(replace)
    with store.staging() as folder, schema.attached(folder), ExitStack() as cleanup:
        header = archive.unpack(path, folder)
        _upgrade(folder, header)
        versions = contents.stored_versions()
        for version in versions:
            if checksum_of(folder / contents.folder_of(version)) != version.checksum:
                raise archive.damaged(f"the files of {version} do not match their checksum")
        # Each version gets a new folder, so no file in use is touched before the commit.
        moved = {}
        for version in versions:
            report(version)
            kept = store.keep(folder / contents.folder_of(version))
            cleanup.callback(leftovers.settle, kept)
            moved[str(version.folder)] = str(kept)
            _move(version, kept)
        _move_drafts(moved)
        for version in Version.objects.using(schema.BACKUP).filter(stored_order__isnull=False):
            if not version.files:  # A worker may be pulling into the old folder.
                _move(version, uuid.uuid4())
        summary = contents.summary()
        with change():
            _refuse_to_overwrite(replace)
            old_folders = set(Version.objects.values_list("folder", flat=True))
            _replace_rows()
            for old in old_folders.difference(Version.objects.values_list("folder", flat=True)):
                leftovers.discard_on_commit(old)
                cleanup.callback(leftovers.settle, old)
            made_at = header.created_at.isoformat(timespec="seconds")
            record(by, "restored", "the registry", made_at=made_at, release=header.release)
        return summary


def _refuse_to_overwrite(replace: bool) -> None:
    if not replace and Model.objects.exists():
        raise Rejected(
            "This registry has models. Give --replace to exchange them, and its keys, users and "
            "history, for the backup's."
        )


def _upgrade(folder: Path, header: archive.Header) -> None:
    if not schema.applied(schema.BACKUP):  # It would be migrated into an empty registry.
        raise archive.damaged("it has no database")
    if schema.is_newer(schema.BACKUP):
        raise archive.too_new(header)
    if schema.is_older(schema.BACKUP):
        schema.migrate(folder)


def _move(version: Version, folder: uuid.UUID) -> None:
    version.folder = folder
    if version.stored_findings:
        version.stored_findings["compiled"] = None  # It was stored under the old folder.
    version.save(using=schema.BACKUP, update_fields=["folder", "stored_findings"])


def _move_drafts(moved: dict[str, str]) -> None:
    """A version's check records the folder of its draft model."""
    for version in Version.objects.using(schema.BACKUP).filter(stored_findings__isnull=False):
        if (draft := version.stored_findings.get("draft")) and draft["folder"] in moved:
            draft["folder"] = moved[draft["folder"]]
            version.save(using=schema.BACKUP, update_fields=["stored_findings"])


def _replace_rows() -> None:
    last_versions = dict(Model.objects.values_list("name", "last_version"))
    rows.restore()
    provide_groups()
    for name, number in last_versions.items():  # Never reuse a number that clients have seen.
        Model.objects.filter(name=name, last_version__lt=number).update(last_version=number)
    _restart_jobs()
    Rollout.objects.update(last_traffic=0)  # The traffic that it had counted is gone.
    # Make the config file's watcher apply the file again. With no watcher, retire its models.
    if not ConfigFile.objects.update(settled=False):
        ConfigFile.objects.create(pk=1)
        config_file.forget()


def _restart_jobs() -> None:
    """Requeues the jobs that versions wait for. Stops the rest, which would load a worker."""
    unfinished = Job.objects.under_way()
    unfinished.update(step="", progress=None, lease_until=None)
    unfinished.exclude(pk__in=Job.objects.preparing()).update(
        state=Job.State.STOPPED, error="Stopped by a restore.", finished_at=timezone.now()
    )
    unfinished.update(
        state=Job.State.QUEUED,
        attempts=0,
        worker="",
        started_at=None,
        sent_at=Now() - jobs.RESEND_AFTER,
    )
