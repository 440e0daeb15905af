import shutil
import uuid

import pytest

from registry import snapshots
from registry.contract.serving import DEFAULTS
from registry.errors import Rejected
from registry.storage import copies, leftovers, store


def test_a_machine_without_the_files_says_what_is_wrong(upload):
    source = snapshots.source(upload().version, DEFAULTS)
    shutil.rmtree(source.root)
    with pytest.raises(Rejected, match="needs the same data folder, or the same VINOTECA_STORAGE"):
        copies.fetch(source)


def test_tidying_takes_what_deleted_versions_left_and_never_an_original(upload, settings):
    known, gone = upload().version.folder.hex, uuid.uuid4().hex
    places = (store.COPIES, store.CACHE, store.ORIGINALS)
    folders = [settings.DATA_DIR / place / name for name in (known, gone) for place in places]
    for folder in folders:
        folder.mkdir(exist_ok=True)
    leftovers.sweep()
    assert [folder.exists() for folder in folders] == [True, True, True, False, False, True]
