import json
import sqlite3
from contextlib import closing
from zipfile import ZipFile

import pytest
from django.contrib.auth.models import Group, Permission, User
from django.db import IntegrityError, connection
from django.db.migrations.recorder import MigrationRecorder
from django.utils import timezone

from registry.errors import Rejected
from registry.models import ApiKey, ConfigFile, Job, Model, Revision, SecretKey, Tuning, Version
from registry.services import config_file, jobs
from registry.services.keys import create_key
from registry.services.models import create_model, delete_model, update_model
from registry.services.releases import set_alias
from registry.services.tunings import start_tuning
from registry.storage import leftovers
from tests.data.states import back_up, contents, on_disk, restore
from vinoteca.data_dir import DATABASE

pytestmark = pytest.mark.full


@pytest.fixture
def backup(upload, tmp_path):
    """Its path, and the contents of the registry then. Those have changed since."""
    for name, amount in [("m", 1), ("m", 2), ("team/other", 3)]:
        upload(name, amount)
    model = set_alias(Model.objects.get(name="m"), "default", {"1": 90, "2": 10}, by="test")
    create_key(name="old", scopes=["infer"], model_names=["m"], by="test")
    group = Group.objects.create(name="auditors")
    group.permissions.add(Permission.objects.get(codename="view_auditentry"))
    User.objects.create_user("auditor", password="a password").groups.add(group)
    path, expected = back_up(tmp_path / "backup"), contents()

    delete_model(Model.objects.get(name="team/other"), by="test")
    update_model(model, by="test", description="Changed")
    for table in (ApiKey, User):
        table.objects.all().delete()
    group.delete()
    create_key(name="new", scopes=["manage"], by="test")
    return path, expected


def edited(path, edit):
    """A sound zip with other contents."""
    with ZipFile(path) as file:
        members = {name: file.read(name) for name in file.namelist()}
    edit(members)
    with ZipFile(path, "w") as file:
        for name, content in members.items():
            file.writestr(name, content)
    return path


def sql(script):
    def edit(members):
        with closing(sqlite3.connect(":memory:")) as database:
            database.deserialize(members[DATABASE])
            database.executescript(script)
            members[DATABASE] = database.serialize()

    return edit


def test_a_restore_brings_back_all_that_was_stored_and_leaves_no_other_file(backup):
    path, expected = backup
    old_files, secret, revision = on_disk(), SecretKey.current(), Revision.current()
    old_folders = {version.folder.hex for version in Version.objects.all()}
    restore(path, meanwhile=lambda version: leftovers.sweep())
    assert contents() == expected
    assert {each.name for each in old_files - on_disk()} == old_folders
    assert {each.name for each in on_disk() - old_files} == {
        version.folder.hex for version in Version.objects.all()
    }
    assert (SecretKey.current(), Revision.current() > revision) == (secret, True)


def test_no_id_or_version_number_is_used_again(backup, upload):
    latest = upload("m", 4)
    restore(backup[0])
    assert min(Version.objects.values_list("pk", flat=True)) > latest.version.pk
    following = upload("m", 5)
    assert (following.version.number, following.job.pk > latest.job.pk) == (4, True)


def test_unfinished_jobs_start_again_and_their_old_holders_lose_them(upload, tmp_path):
    start_tuning(upload("tuned").version.model, by="test")
    running = jobs.claim(upload("m", passes=False).job.pk, worker="old")
    restore(back_up(tmp_path / "backup"))
    assert not jobs.renew(running)
    assert not jobs.claim(running.pk, worker="one with an old message")
    (queued,) = Job.objects.under_way()
    assert (queued.version.model.name, queued.attempts) == ("m", 0)
    assert queued.sent_at <= timezone.now() - jobs.RESEND_AFTER
    stopped = Tuning.objects.get().job
    assert (stopped.state, stopped.error) == ("stopped", "Stopped by a restore.")


def test_a_config_files_watcher_keeps_its_lease_and_applies_the_file_again(upload, tmp_path):
    Model.objects.create(name="listed", file_fields=["enabled"])
    path = back_up(tmp_path / "backup")
    config_file.take_lease("config.json", "a watcher")
    ConfigFile.objects.update(settled=True)
    restore(path)
    row = ConfigFile.objects.watched().get()
    assert (row.watcher, row.settled, Model.objects.get().enabled) == ("a watcher", False, True)


def test_models_are_replaced_only_when_asked_even_one_added_meanwhile(backup):
    path, expected = backup
    with pytest.raises(Rejected, match="Give --replace"):
        restore(path, replace=False)
    delete_model(Model.objects.get(), by="test")
    files = on_disk()
    with pytest.raises(Rejected, match="Give --replace"):
        restore(path, lambda version: create_model(name=f"m{version.pk}", by="test"), False)
    assert on_disk() == files
    Model.objects.all().delete()
    restore(path, replace=False)
    assert contents() == expected


def test_a_restore_that_fails_among_its_rows_loses_nothing(backup):
    before = contents(), on_disk()
    with connection.cursor() as cursor:  # The backup has two versions with the number 1.
        cursor.execute("CREATE UNIQUE INDEX obstacle ON registry_version (number)")
        try:
            with pytest.raises(IntegrityError):
                restore(backup[0])
        finally:
            cursor.execute("DROP INDEX obstacle")
    assert (contents(), on_disk()) == before


def test_a_restore_that_fails_at_its_very_end_leaves_no_folder_in_doubt(backup):
    before = contents(), on_disk()
    with connection.cursor() as cursor:
        cursor.execute(
            "CREATE TRIGGER obstacle BEFORE INSERT ON registry_auditentry "
            "WHEN NEW.action = 'restored' BEGIN SELECT RAISE(ABORT, 'full'); END"
        )
        try:
            with pytest.raises(IntegrityError):
                restore(backup[0])
        finally:
            cursor.execute("DROP TRIGGER obstacle")
    assert (contents(), on_disk()) == before


def test_a_registry_that_a_later_release_has_migrated_is_not_restored_into(backup):
    (recorder := MigrationRecorder(connection)).record_applied("registry", "9999_later")
    try:
        with pytest.raises(Rejected, match="A later release has migrated"):
            restore(backup[0])
    finally:
        recorder.record_unapplied("registry", "9999_later")


def test_a_backup_that_is_cut_off_or_has_a_wrong_byte_never_restores_wrongly(backup):
    path, expected = backup
    whole, before, refused = path.read_bytes(), (contents(), on_disk()), 0
    for length in [*range(60, len(whole), len(whole) // 20), len(whole) - 1]:
        path.write_bytes(whole[:length])
        with pytest.raises(Rejected, match="damaged or cut off"):
            restore(path)
    assert (contents(), on_disk()) == before
    places = [*range(0, len(whole), len(whole) // 30), *range(len(whole) - 600, len(whole), 47)]
    for place in places:
        path.write_bytes(whole[:place] + bytes([whole[place] ^ 0xFF]) + whole[place + 1 :])
        try:
            restore(path)
        except Rejected:
            refused += 1
            assert on_disk() == before[1]
        else:  # Such as a member's date.
            assert contents() == expected
            before = expected, on_disk()
    assert (contents(), refused > len(places) / 2) == (before[0], True)


def test_a_sound_zip_with_the_wrong_contents_is_refused(backup):
    path, before = backup[0], (contents(), on_disk())
    whole = path.read_bytes()
    with ZipFile(path) as file:
        header, weights = (next(n for n in file.namelist() if e in n) for e in (".json", ".bin"))
    later = json.dumps({"format": 2, "release": "9.0", "created_at": "2999-01-01T00:00:00Z"})
    migration = "INSERT INTO django_migrations VALUES (999, 'registry', '9999_later', '2999-01-01')"
    for edit, reason in [
        (lambda members: members.update({weights: b"four"}), "m version 1 do not match"),
        (lambda members: members.pop(weights), "m version 1 do not match"),
        (lambda members: members.pop(DATABASE), "it has no database"),
        (lambda members: members.update({header: later}), "Vinoteca 9.0, in a form that is newer"),
        (sql(migration), "in a form that is newer"),
    ]:
        path.write_bytes(whole)
        with pytest.raises(Rejected, match=reason):
            restore(edited(path, edit))
    assert (contents(), on_disk()) == before


def test_a_backup_with_an_older_schema_and_other_permissions_is_migrated(backup):
    path, expected = backup
    older = """
        DROP TABLE django_admin_log;
        DELETE FROM django_migrations WHERE app = 'admin';
        UPDATE auth_permission SET id = id + 100000;
        UPDATE auth_group_permissions SET permission_id = permission_id + 100000;
        INSERT INTO auth_permission (id, name, codename, content_type_id)
            SELECT 1, 'Gone since', 'gone', min(id) FROM django_content_type;
        INSERT INTO auth_group_permissions (group_id, permission_id) SELECT id, 1 FROM auth_group;
    """
    restore(edited(path, sql(older)))
    assert contents() == expected
