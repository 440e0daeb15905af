"""Gets a version's files, and what was compiled from them, to the machine that needs them."""

import logging
import shutil
import uuid
from collections.abc import Iterable
from pathlib import Path

from django.conf import settings

from registry.contract.specs import Compiled, Source, Spec
from registry.errors import Rejected
from registry.importers import checksum_of
from registry.importers.folder import files_in
from registry.ovms import remote
from registry.storage import checksums, store
from registry.storage.locks import lock_beside

logger = logging.getLogger(__name__)


def fetch(source: Source) -> None:
    """Makes sure that the files are here and intact. This may take minutes, but needs no
    database."""
    _fetch_own(source)
    if not (draft := source.draft):
        return
    try:
        _fetch_own(draft)
    except (Rejected, OSError) as error:
        # A draft that has been deleted must not stop the model. A damaged one must not be loaded.
        if Path(draft.root).exists():
            raise
        logger.warning("The draft model '%s' is missing. %s", source.settings.draft_model, error)


def _fetch_own(source: Source) -> None:
    root = Path(source.root)
    if source.place:
        _fetch_from_place(source)
        return
    if not settings.STORAGE:
        if not root.is_dir():
            raise Rejected(
                f"The version's files are not in {root}. Every server and worker needs the same "
                "data folder, or the same VINOTECA_STORAGE."
            )
        if not _is_intact(source):
            raise _damaged(str(root))
        return
    with lock_beside(root):
        if not _is_intact(source):
            _download(root.name, source.files, source.checksum, root)


def fetch_for_loading(spec: Spec) -> None:
    if spec.info.pipeline:
        return
    fetch(spec.source)
    if not (settings.STORAGE and (compiled := spec.info.compiled)):
        return
    entry = Path(spec.source.cache_dir, compiled.entry)
    try:
        entry.parent.mkdir(exist_ok=True)
        with lock_beside(entry):
            if not all((entry / name).exists() for name in compiled.files):
                _download(_compiled_prefix(spec.source), compiled.files, compiled.checksum, entry)
    except (Rejected, OSError) as error:
        logger.warning("'%s' version %d is compiled anew. %s", spec.name, spec.version, error)


def share_compiled(source: Source, name: str) -> Compiled | None:
    """Puts a compile cache entry in the bucket. Without it, a replica only takes longer to load."""
    from registry.storage import bucket

    entry, prefix = Path(source.cache_dir, name), _compiled_prefix(source)
    try:
        with lock_beside(entry):
            bucket.remove(prefix)
            bucket.put(prefix, entry)
            files = tuple(path.relative_to(entry).as_posix() for path in files_in(entry))
            return Compiled(name, files, checksum_of(entry))
    except (Rejected, OSError) as error:
        logger.warning("Replicas will have to compile for themselves. %s", error)
        return None


def _is_intact(source: Source) -> bool:
    cache_file = Path(source.cache_dir, "last-read")
    return checksums.recent(Path(source.root), source.files, cache_file) == source.checksum


def _damaged(place: str) -> Rejected:
    return Rejected(
        f"The files under {place}/ do not match their checksum. Restore them, or delete the "
        "version and upload it again."
    )


def _fetch_from_place(source: Source) -> None:
    if remote.is_url(source.place):
        remote.mirror(source.place, source.files, Path(source.root), store.seal)
    elif not Path(source.path).exists():
        raise Rejected(
            f"{source.path} is not there. Every server and worker needs the config file's "
            "folders, under the same paths."
        )


def _compiled_prefix(source: Source) -> str:
    return store.compiled_prefix(uuid.UUID(Path(source.cache_dir).name))


def _download(prefix: str, names: Iterable[str], checksum: str, target: Path) -> None:
    from registry.storage import bucket

    with store.staging() as scratch:
        bucket.get(prefix, names, draft := scratch / "files")
        if checksum_of(draft) != checksum:
            raise _damaged(f"{settings.STORAGE.rstrip('/')}/{prefix}")
        store.seal(draft)
        shutil.rmtree(target, ignore_errors=True)
        draft.rename(target)
