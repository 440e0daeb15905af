import uuid

from registry import leftovers, store


def test_a_sweep_spares_what_is_being_written_and_files_that_were_never_in_doubt(db):
    (restored := store.files_dir(uuid.uuid4())).mkdir()
    with store.staging() as scratch:
        (scratch / "files").mkdir()
        kept = store.files_dir(store.keep(scratch / "files"))
        leftovers.sweep()
        assert scratch.exists() and kept.exists()
    leftovers.sweep()
    assert restored.exists() and not kept.exists()
