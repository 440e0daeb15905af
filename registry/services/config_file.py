"""Makes the registry agree with a config file. Applying the same scan twice changes nothing."""

import logging
from collections.abc import Container
from datetime import timedelta

import msgspec
from django.db import transaction
from django.db.models import Q
from django.db.models.functions import Now

from registry.errors import Rejected
from registry.models import ConfigFile, Job, Model, Revision, Version
from registry.ovms.scan import Scan
from registry.services import file_entries, file_versions
from registry.services.changes import BY_FILE, change, record
from registry.services.models import apply_values

logger = logging.getLogger(__name__)

LEASE = timedelta(seconds=12)
NAME_TAKEN = "The registry has an uploaded model of this name. Delete it, or rename the entry."


def take_lease(origin: str, watcher: str, *, by_force: bool = False) -> bool:
    """A starting server takes the lease by force, since it has the newest copy of the file."""
    ConfigFile.objects.bulk_create([ConfigFile(pk=1)], ignore_conflicts=True)
    free = Q(watcher=watcher) | Q(lease_until__lt=Now()) | Q(lease_until=None)
    rows = ConfigFile.objects.all() if by_force else ConfigFile.objects.filter(free)
    return bool(rows.update(origin=origin, watcher=watcher, lease_until=Now() + LEASE))


def release_lease(watcher: str) -> None:
    ConfigFile.objects.filter(watcher=watcher).update(lease_until=None)


def note_fault(fault: str) -> None:
    if ConfigFile.objects.exclude(fault=fault).update(fault=fault) and fault:
        logger.error("Nothing has changed, because the config file cannot be used. %s", fault)


def forget() -> None:
    """For a start without a config file: disables the file's models, and leaves their folders."""
    if ConfigFile.objects.exists():
        with change():
            _retire(None)
            ConfigFile.objects.all().delete()


def retry_failed() -> None:
    """Checks failed versions again, since the cause may have been a device, an extension or
    memory."""
    file_versions.retry(Version.objects.filter(model__enabled=True))


def apply(scan: Scan, *, changing: Container[str] = (), cold: bool = False) -> bool:
    """Returns whether anything changed. `changing` are folders that are being written to.

    `cold` says that no server has anything loaded. Call this function again after each change of
    the registry, until `ConfigFile.settled` is true.
    """
    with change():
        revision, notes = Revision.current(), list(scan.problems)
        models = {model.name: model for model in Model.objects.prefetch_related("versions")}
        for name, entry in scan.entries.items():
            problem = _apply_entry(name, models.get(name), scan, changing, cold)
            notes += [f"'{name}': {text}" for text in (problem, *entry.warnings) if text]
        _retire(scan)
        changed = Revision.current() != revision
        _save_outcome(scan, notes)
        # If the scan changed nothing, roll back, so that replicas see no new revision.
        transaction.set_rollback(Revision.current() == revision)
    return changed


def _apply_entry(
    name: str, model: Model | None, scan: Scan, changing: Container[str], cold: bool
) -> str:
    """Returns the entry's problem, if any. A problem leaves the serving versions as they were."""
    if model and not model.from_file:
        return NAME_TAKEN
    entry = scan.entries[name]
    if model is None:
        with change():
            model = Model.objects.create(name=name, file_fields=["enabled"])
            record(BY_FILE, "created", model)
    elif cold or not model.enabled:
        model = file_entries.forget_stale(model, entry)
    problem = entry.problem
    if not problem:
        try:
            with transaction.atomic():
                problem = file_entries.apply_entry(model, entry, scan.pinned(name), changing)
        except Rejected as error:
            problem = str(error)
    if (model.file_problem, model.file_parent) != (problem, entry.parent):
        with change():
            Model.objects.filter(pk=model.pk).update(file_problem=problem, file_parent=entry.parent)
    return problem


def _retire(scan: Scan | None) -> None:
    """Disables models whose entry is gone. The rows stay, so a returning entry keeps its
    aliases."""
    for model in Model.objects.filter(Q(enabled=True) | ~Q(file_problem="")):
        if model.from_file and not (scan and scan.keeps(model.name, model.file_parent)):
            apply_values(model, {"enabled": False, "file_problem": ""}, by=BY_FILE)


def _save_outcome(scan: Scan, notes: list[str]) -> None:
    row = ConfigFile.objects.get()
    outcome = {
        "notes": notes,
        "stored_monitoring": msgspec.json.decode(msgspec.json.encode(scan.monitoring)),
        "settled": not Job.objects.unfinished().filter(version__found__isnull=False).exists(),
    }
    if any(getattr(row, field) != value for field, value in outcome.items()):
        with change():
            ConfigFile.objects.update(**outcome)
        for note in notes:
            if note not in row.notes:
                logger.warning("In %s, %s", row.origin, note)
