"""The versions of a config file's model. Each has its folder's number, and is not copied."""

from collections.abc import Container, Mapping
from functools import partial
from typing import Any

import msgspec
from django.db import transaction
from django.db.models import QuerySet

from registry.models import Job, Model, Version
from registry.ovms.planner import State
from registry.ovms.repository import Listing, folder_id
from registry.ovms.scan import Entry
from registry.services.changes import BY_FILE, change, note_live, record
from registry.services.queueing import queue_check
from registry.storage import store


def state_of(model: Model, pinned: set[int]) -> State:
    """`pinned` are the versions that the config file's own pipelines call by number."""
    known = _present_versions(model)
    return State(
        checked={number: version.listing for number, version in known.items()},
        failed={n for n, version in known.items() if version.state == Version.State.FAILED},
        passed={number: known[number].place for number in model.ready_numbers()},
        serving=model.plan().wanted,
        pinned={*pinned, *model.pinned},
        policy=model.model_version_policy,
        base_path=model.base_path,
    )


def check_folders(model: Model, folders: Mapping[int, Listing], numbers: list[int]) -> None:
    known = _present_versions(model)
    for number in numbers:
        with change():
            version = upsert(model, number, found=msgspec.to_builtins(folders[number]))
            record(BY_FILE, "found changed" if number in known else "found", version)
            queue_check(version, by=BY_FILE)


def upsert(model: Model, number: int, **columns: Any) -> Version:
    """Creates or updates the version's row. Call it inside a change."""
    folder = folder_id(model.name, number)
    blank = {"folder": folder, "created_by": BY_FILE, "files": {}, "size": 0}
    version, _ = Version.objects.get_or_create(model=model, number=number, defaults=blank)
    for field, value in ({"found": None, "stored_blueprint": None} | columns).items():
        setattr(version, field, value)
    if version.state == Version.State.REMOVED:
        version.state = Version.State.PENDING
    if version.state != Version.State.READY and (listing := version.listing):
        version.adopt(listing)
    version.save()
    Model.objects.filter(pk=model.pk, last_version__lt=number).update(last_version=number)
    return version


def retry(versions: QuerySet[Version]) -> None:
    """Checks failed versions again, except folders with no model, which would only fail again."""
    for version in versions.filter(found__fault="").exclude(error=""):
        with change():
            queue_check(version, by=BY_FILE)


def cancel_outgoing_checks(model: Model, entry: Entry, chosen: list[int]) -> None:
    """Versions that are being replaced must not get the settings meant for their successors."""
    folders, leaving = entry.versions, {*model.plan().chosen}.difference(chosen)
    for number, version in _present_versions(model).items():
        unchanged = number in folders and version.checksum == folders[number].stamp
        displaced = unchanged and number in leaving and entry.policy != model.model_version_policy
        if displaced or number not in folders:
            version.jobs.filter(state=Job.State.QUEUED).delete()


def catch_up(model: Model) -> None:
    """Queues again the cancelled checks of versions that stay. Call it only while no check runs."""
    wanted = model.plan().wanted
    for number, version in _present_versions(model).items():
        behind = version.settings != model.settings and not version.error
        if number in wanted and version.found and behind:
            with change():
                queue_check(version, by=BY_FILE)


def reset_changed(model: Model, folders: Mapping[int, Listing]) -> None:
    """Versions whose files changed need a new check, and give way to others if that fails."""
    for number, version in _present_versions(model).items():
        if version.found and number in folders and version.checksum != folders[number].stamp:
            with change():
                model.versions.filter(number=number).update(state=Version.State.PENDING, found=None)


def remove_others(model: Model, present: Container[int]) -> None:
    gone = [each for number, each in _present_versions(model).items() if number not in present]
    if not gone:
        return
    with change():
        for version in gone:
            version.state, version.error = Version.State.REMOVED, ""
            version.save(update_fields=["state", "error"])
            version.jobs.filter(state=Job.State.QUEUED).delete()
            transaction.on_commit(partial(store.discard, version.folder))
            record(BY_FILE, "found removed", version)
        note_live(model.pk, BY_FILE)


def _present_versions(model: Model) -> dict[int, Version]:
    return {v.number: v for v in model.versions.all() if v.state != Version.State.REMOVED}
