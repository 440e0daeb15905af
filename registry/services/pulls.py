import uuid
from dataclasses import replace
from typing import NamedTuple

from registry.contract.names import check_name
from registry.contract.provenance import Provenance
from registry.contract.specs import PendingImport
from registry.importers import hub_links
from registry.importers.formats import HUB
from registry.services import jobs
from registry.services.changes import change
from registry.services.versions import Upload, create_version, origin_of, record_added


class Found(NamedTuple):
    name: str
    address: hub_links.Address
    commit: str
    pending: PendingImport
    license: str


def find(*, source: str, name: str, revision: str, file: str, weight_format: str) -> Found:
    """Asks the hub what a pull would fetch, and changes nothing."""
    from registry.importers import hub  # Imported late, since most servers never pull.

    address = hub_links.parse(source, revision=revision, file=file)
    check_name(name := name or address.repository)
    return Found(name, address, *hub.find(address, weight_format))


def pull_version(
    *,
    source: str,
    by: str,
    name: str = "",
    revision: str = "",
    file: str = "",
    weight_format: str = "",
    worker: str = "",
    number: int | None = None,
    provenance: Provenance | None = None,
) -> Upload:
    """Adds a version whose files an import job is to fetch. A wrong id is refused at once.

    With `worker`, the caller claims that job before any other worker can see it.
    """
    name, address, commit, pending, license_name = find(
        source=source, name=name, revision=revision, file=file, weight_format=weight_format
    )
    source = address.repository
    with change():
        upload = create_version(
            name,
            by=by,
            pending=pending,
            number=number,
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
        given = provenance or Provenance()
        given = replace(given, license=given.license or upload.version.license or license_name)
        record_added(upload, given, by, "pulled", source=source, revision=commit)
        if worker and upload.version.pending_import:
            upload = upload._replace(job=jobs.claim(upload.job.pk, worker=worker) or upload.job)
    return upload
