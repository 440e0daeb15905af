from collections.abc import Iterable
from functools import partial
from typing import NamedTuple

from django.conf import settings
from django.db import transaction

from registry import policy, store
from registry.errors import Rejected
from registry.importers import Incoming, Limits, Package, build_package
from registry.models import Job, Model, Version
from registry.names import check_name
from registry.services import jobs
from registry.services.changes import change, record
from registry.services.models import create_model, current, warm_wanted


class Upload(NamedTuple):
    version: Version
    job: Job
    created: bool  # False when the files are those of the latest version.


def add_version(*, name: str, files: Iterable[Incoming], by: str) -> Upload:
    """Stores the files as the model's next version, creating the model if it is new."""
    check_name(name)
    with store.staging() as scratch:
        package = build_package(files, scratch, Limits(settings.MAX_UPLOAD_BYTES))
        folder = store.keep(package.root)
    try:
        with change():
            model = Model.objects.filter(name=name).first() or create_model(name=name, by=by)
            latest = model.versions.first()
            if latest and latest.checksum == package.checksum:
                transaction.on_commit(partial(store.discard, folder))
                return Upload(latest, _job_for_repeat(latest, by), created=False)
            version = _create(model, package, folder=folder, created_by=by)
            record(by, "uploaded", version, checksum=version.checksum)
            return Upload(version, jobs.queue_warm(version, by=by), created=True)
    except Exception:
        if not Version.objects.filter(folder=folder).exists():
            store.discard(folder)
        raise


def delete_version(version: Version, *, by: str) -> None:
    with change():
        model = current(version.model)
        others = model.versions.ready().exclude(pk=version.pk).values_list("number", flat=True)
        if others and not policy.choose(model.model_version_policy, others):
            raise Rejected(
                f"The version policy of '{model}' loads only version {version.number}. Change the "
                "policy first, so that another version takes over."
            )
        Version.objects.filter(pk=version.pk).delete()
        transaction.on_commit(partial(store.discard, version.folder))
        record(by, "deleted", version)
        warm_wanted(model, by=by)


def _create(model: Model, package: Package, **fields: object) -> Version:
    model.last_version += 1
    model.save(update_fields=["last_version"])
    return model.versions.create(
        number=model.last_version,
        entry=package.entry,
        format=package.format,
        files=package.files,
        size=sum(package.files.values()),
        checksum=package.checksum,
        **fields,
    )


def _job_for_repeat(version: Version, by: str) -> Job:
    """Repeating a failed upload tries it again, since the cause may have been the machine."""
    job = version.jobs.first()
    if job is None or version.state == Version.State.FAILED:
        return jobs.queue_warm(version, by=by)
    return job
