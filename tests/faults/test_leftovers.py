import uuid

from registry.storage import leftovers, store


def test_a_sweep_spares_what_is_being_written_and_files_that_were_never_in_doubt(db):
    (restored := store.files_dir(uuid.uuid4())).mkdir()
    with store.staging() as scratch:
        (scratch / "files").mkdir()
        kept = store.files_dir(store.keep(scratch / "files"))
        leftovers.sweep()
        assert scratch.exists() and kept.exists()
    leftovers.sweep()
    assert restored.exists() and not kept.exists()


def test_a_sweep_on_another_database_spares_what_this_one_has_in_doubt(db, settings):
    with store.staging() as scratch:
        (scratch / "files").mkdir()
        kept = store.files_dir(store.keep(scratch / "files"))
    ours, settings.SECRET_KEY = settings.SECRET_KEY, "another registry's"
    leftovers.sweep()
    assert kept.exists()
    settings.SECRET_KEY = ours
    leftovers.sweep()
    assert not kept.exists()


def test_a_sweep_spares_files_that_are_not_ours(db, settings, tmp_path):
    settings.DATA_DIR = tmp_path
    names = ["cache/huggingface/a", "cache/vinoteca-cache/a", "copies/thesis.docx", "tmp/notes"]
    for name in names:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    leftovers.sweep()
    assert [name for name in names if (tmp_path / name).exists()] == names
