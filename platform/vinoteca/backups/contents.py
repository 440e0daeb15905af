"""Queries on the backup that `schema.attached` has opened."""

from collections.abc import Callable
from typing import NamedTuple

from registry.models import Model, Version
from registry.storage import store
from vinoteca.backups.schema import BACKUP

Report = Callable[[Version], None]  # Called with each version before its files are copied.


class Summary(NamedTuple):
    models: int
    versions: int
    without_files: list[str]  # The models of a config file.


def summary() -> Summary:
    models = Model.objects.using(BACKUP)
    without_files = models.filter(versions__place__gt="").distinct().values_list("name", flat=True)
    return Summary(models.count(), Version.objects.using(BACKUP).count(), list(without_files))


def stored_versions() -> list[Version]:
    """The versions with stored files. Pipelines, config files and unfinished pulls have none."""
    versions = Version.objects.using(BACKUP).filter(place="").select_related("model")
    return [version for version in versions.order_by("pk") if version.files]


def folder_of(version: Version) -> str:
    return f"{store.ORIGINALS}/{version.folder.hex}"
