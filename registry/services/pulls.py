import uuid

from registry.contract.names import check_name
from registry.importers import hub_links
from registry.importers.formats import HUB
from registry.services import jobs
from registry.services.changes import change, record
from registry.services.versions import Upload, create_version, origin_of


def pull_version(
    *,
    source: str,
    by: str,
    name: str = "",
    revision: str = "",
    file: str = "",
    weight_format: str = "",
    worker: str = "",
) -> Upload:
    """Adds a version whose files an import job is to fetch. A wrong id is refused at once.

    With `worker`, the caller claims that job before any other worker can see it.
    """
    from registry.importers import hub  # Imported late, since most servers never pull.

    address = hub_links.parse(source, revision=revision, file=file)
    source = address.repository
    name = name or source
    check_name(name)
    commit, pending = hub.find(address, weight_format)
    with change():
        upload = create_version(
            name,
            by=by,
            pending=pending,
            origin=origin_of(source, commit, pending),
            folder=uuid.uuid4(),
            format=HUB,
            files={},
            size=0,
            source=source,
            revision=commit,
            import_options={
                "revision": address.revision,
                "file": address.file,
                "weight_format": weight_format,
            },
        )
        if upload.created:
            record(by, "pulled", upload.version, source=source, revision=commit)
        if worker and upload.version.pending_import:
            upload = upload._replace(job=jobs.claim(upload.job.pk, worker=worker) or upload.job)
    return upload
