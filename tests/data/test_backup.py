import stat
from pathlib import Path

import pytest
from click.testing import CliRunner
from django.db import connection
from django.db.migrations.recorder import MigrationRecorder

from registry.contract.provenance import Provenance
from registry.errors import Rejected
from registry.models import Model
from registry.services.models import create_model, delete_model
from registry.services.provenance import annotate
from registry.storage import store
from tests.data.states import back_up, contents, restore
from tests.registry import test_drafts
from vinoteca.cli import main


def test_a_backup_is_private_and_replaces_only_a_backup(upload, tmp_path):
    upload("first")
    path = back_up(tmp_path / "backup")
    path.chmod(0o644)
    upload("second")
    back_up(path)
    assert (stat.S_IMODE(path.stat().st_mode), [*tmp_path.iterdir()]) == (0o600, [path])
    restore(path)
    assert Model.objects.count() == 2

    path.write_text("Somebody's notes")
    with pytest.raises(Rejected, match="exists and is no backup"):
        back_up(path)
    assert path.read_text("utf-8") == "Somebody's notes"
    with pytest.raises(Rejected, match="not a folder that can be written to"):
        back_up(tmp_path / "missing" / "backup")


def test_a_backup_keeps_where_a_version_came_from(upload, tmp_path):
    said = Provenance("Größer", {"git_sha": "4f2a9c1"}, {"f1": 0.9}, "mit")
    version = annotate(upload("m").version, said, by="test")
    path = back_up(tmp_path / "backup")
    delete_model(version.model, by="test")
    restore(path)
    assert Model.objects.get().versions.get().provenance == {
        **{"notes": "Größer", "license": "mit"},
        **{"tag git_sha": "4f2a9c1", "metric f1": 0.9},
    }


def test_a_restored_model_has_its_draft_without_a_new_check(upload, tmp_path):
    upload("small")
    create_model(name="big", by="test", draft_model="small")
    upload("big", passes=False)
    test_drafts.pass_check()
    restore(back_up(tmp_path / "backup"))
    assert Path(test_drafts.spec().source.draft.path).is_file() and not test_drafts.waiting()


def test_rows_and_files_agree_though_versions_come_and_go_meanwhile(upload, tmp_path):
    for name in ("stays", "goes"):
        upload(name)
    copied = []

    def meanwhile(version):
        copied.append(version.model.name)
        if version.model.name == "goes":
            delete_model(Model.objects.get(name="goes"), by="test")
            upload("comes", 2)

    path, expected = back_up(tmp_path / "backup", meanwhile), contents()
    assert copied == ["stays", "goes", "comes"]
    delete_model(Model.objects.get(name="comes"), by="test")
    restore(path)
    assert contents() == expected


@pytest.mark.parametrize(("content", "reason"), [(None, "is missing"), (b"four", "checksum")])
def test_a_damaged_version_fails_the_backup_and_the_last_one_mends_it(
    upload, tmp_path, content, reason
):
    weights = store.files_dir(upload("m").version.folder) / "model.bin"
    path, expected = back_up(tmp_path / "backup"), contents()
    weights.unlink()
    if content:
        weights.write_bytes(content)
    with pytest.raises(Rejected, match=f"m version 1 cannot be backed up.*{reason}"):
        back_up(path)
    assert [*tmp_path.iterdir()] == [path]
    restore(path)
    assert contents() == expected


def test_a_database_of_a_later_release_is_not_backed_up_in_part(upload, tmp_path):
    recorder = MigrationRecorder(connection)
    recorder.record_applied("registry", "9999_later")
    try:
        with pytest.raises(Rejected, match="no registry of this release"):
            back_up(tmp_path / "backup")
    finally:
        recorder.record_unapplied("registry", "9999_later")


def test_a_wrong_command_leaves_no_file_and_no_registry(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("VINOTECA_DATA_DIR", "data")
    monkeypatch.setattr("signal.signal", lambda *_: None)
    for arguments, reason in [
        (["backup", "backup.zip"], "There is no registry in"),
        (["backup", "-"], "cannot be written to a pipe"),
        (["restore", __file__], "is not a file that `vinoteca backup` made"),
    ]:
        result = CliRunner().invoke(main, arguments)
        assert (result.exit_code > 0, reason in result.output) == (True, True), result.output
    assert not [*tmp_path.iterdir()]
