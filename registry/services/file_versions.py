"""The versions of a config file's model. They take their folders' numbers, and stay in place."""

from collections.abc import Container, Mapping
from functools import partial
from typing import Any

import msgspec
from django.db import transaction
from django.db.models import QuerySet

from registry import policy
from registry.models import Job, Model, Version
from registry.ovms.repository import Listing, folder_id
from registry.services import jobs
from registry.services.changes import BY_FILE, change, note_live, record
from registry.storage import store


def awaits_copy(
    model: Model,
    folders: Mapping[int, Listing],
    version_policy: dict[str, Any],
    pinned: set[int],
    changing: Container[str],
) -> bool:
    """Whether a folder that is to be served is still being written to."""
    needed = {*_chosen(model, folders, version_policy), *pinned, *model.plan().wanted}
    return any(folders[number].place in changing for number in needed & _news(model, folders))


def add_and_refresh(
    model: Model,
    folders: Mapping[int, Listing],
    version_policy: dict[str, Any],
    pinned: set[int],
    changing: Container[str],
) -> None:
    """Only what is to be served gets a check. If that fails, the next call tries the next one."""
    known = _known(model)
    news = {number for number in _news(model, folders) if folders[number].place not in changing}
    wanted = {*_chosen(model, folders, version_policy), *pinned, *model.pinned, *known}
    for number in sorted(news & wanted, reverse=True):
        with change():
            version = entered(model, number, found=msgspec.to_builtins(folders[number]))
            record(BY_FILE, "found changed" if number in known else "found", version)
            jobs.queue_check(version, by=BY_FILE)


def entered(model: Model, number: int, **columns: Any) -> Version:
    """Call it inside a change."""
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
    """Not a folder that holds no model, which would only fail again."""
    for version in versions.filter(found__fault="").exclude(error=""):
        with change():
            jobs.queue_check(version, by=BY_FILE)


def spare_outgoing(
    model: Model, folders: Mapping[int, Listing], version_policy: dict[str, Any]
) -> None:
    """Files on their way out must not take settings that are meant for their successors."""
    leaving = {*model.plan().chosen}.difference(_chosen(model, folders, version_policy))
    for number, version in _known(model).items():
        unchanged = number in folders and version.checksum == folders[number].stamp
        displaced = unchanged and number in leaving and version_policy != model.model_version_policy
        if displaced or number not in folders:
            version.jobs.filter(state=Job.State.QUEUED).delete()


def catch_up(model: Model) -> None:
    """For a version that was spared, and stays after all. No check may be under way."""
    wanted = model.plan().wanted
    for number, version in _known(model).items():
        behind = version.settings != model.settings and not version.error
        if number in wanted and version.found and behind:
            with change():
                jobs.queue_check(version, by=BY_FILE)


def reset_changed(model: Model, folders: Mapping[int, Listing]) -> None:
    """They count as ready only after a new check, and so give way if that fails."""
    for number, version in _known(model).items():
        if version.found and number in folders and version.checksum != folders[number].stamp:
            with change():
                model.versions.filter(number=number).update(state=Version.State.PENDING, found=None)


def remove_others(model: Model, present: Container[int]) -> None:
    if not (gone := [each for number, each in _known(model).items() if number not in present]):
        return
    with change():
        for version in gone:
            version.state, version.error = Version.State.REMOVED, ""
            version.save(update_fields=["state", "error"])
            version.jobs.filter(state=Job.State.QUEUED).delete()
            transaction.on_commit(partial(store.discard, version.folder))
            record(BY_FILE, "found removed", version)
        note_live(model.pk, BY_FILE)


def _known(model: Model) -> dict[int, Version]:
    return {v.number: v for v in model.versions.all() if v.state != Version.State.REMOVED}


def _news(model: Model, folders: Mapping[int, Listing]) -> set[int]:
    known = _known(model)
    return {n for n, each in folders.items() if n not in known or known[n].listing != each}


def _chosen(
    model: Model, folders: Mapping[int, Listing], version_policy: dict[str, Any]
) -> list[int]:
    failed = {n for n, version in _known(model).items() if version.state == Version.State.FAILED}
    return policy.choose(version_policy, folders.keys() - (failed - _news(model, folders)))
