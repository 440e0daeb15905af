"""Makes a backup. It takes no lock, so serving and changes go on."""

import shutil
import tempfile
from pathlib import Path
from uuid import UUID

from django.conf import settings

from registry.consistent_reads import consistent_read
from registry.errors import Rejected, StorageFailed
from registry.models import Version
from registry.storage import checksums, store
from vinoteca import data_dir
from vinoteca.backups import archive, contents, rows, schema

_MAX_ROUNDS = 20


def save(path: Path, report: contents.Report) -> contents.Summary:
    """If a version is deleted before its files are copied, the rows are read again.

    Files never change, so a further round copies only the files of new versions.
    """
    with archive.writing(path) as draft:
        copied: set[UUID] = set()
        database = draft.scratch / data_dir.DATABASE
        for _ in range(_MAX_ROUNDS):
            with schema.attached(draft.scratch):
                _save_rows()
                versions, summary = contents.stored_versions(), contents.summary()
            for version in versions:
                if version.folder not in copied:
                    report(version)
                    if _save_files(version, draft):
                        copied.add(version.folder)
            if all(version.folder in copied for version in versions):
                draft.add(data_dir.DATABASE, database, compress=True)
                return summary
            database.unlink()
        raise Rejected("Versions are being deleted faster than they can be copied. Try again.")


def _save_rows() -> None:
    with consistent_read():
        if schema.is_older(schema.LIVE) or schema.is_newer(schema.LIVE):
            raise Rejected(
                "The database holds no registry of this release. Make the backup with the "
                "release that last served it."
            )
        schema.create()
        rows.save()


def _save_files(version: Version, draft: archive.Draft) -> bool:
    """Returns False if the version was deleted meanwhile. A row is deleted before its files."""
    scratch = Path(tempfile.mkdtemp(dir=draft.scratch))
    try:
        root = _fetch(version, scratch)
        for name in version.files:
            draft.add(f"{contents.folder_of(version)}/{name}", root / name)
        if checksums.of_files(root, version.files) == version.checksum:
            return True
        reason = "They do not match their checksum."
    except FileNotFoundError as error:
        reason = f"{error.filename} is missing."
    except StorageFailed as error:
        if error.transient:
            raise
        reason = str(error)
    finally:
        shutil.rmtree(scratch)
    if Version.objects.filter(folder=version.folder).exists():
        raise Rejected(
            f"The files of {version} cannot be backed up. {reason} Mend that, or delete the "
            "version."
        )
    return False


def _fetch(version: Version, scratch: Path) -> Path:
    if not settings.STORAGE:
        return store.files_dir(version.folder)
    from registry.storage import bucket  # It needs the s3 extra.

    bucket.get(version.folder.hex, version.files, scratch)
    return scratch
