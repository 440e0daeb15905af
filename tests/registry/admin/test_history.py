from io import StringIO

import pytest
from django.contrib.auth.models import Group, User
from django.core.management import call_command

from registry.admin.history_details import rows
from registry.admin.people import OwnPasswordForm
from registry.models import AuditEntry
from registry.services.keys import create_key, revoke_key

PASSWORD = "a long enough password"
MANY = [f"permission_{number}" for number in range(9)]


def changed(before, after):
    return {"before": before, "after": after}


@pytest.mark.parametrize(
    ("name", "value", "shown"),
    [
        ("enabled", changed(True, False), ("enabled", "yes", "no")),
        ("nireq", changed(0, 4), ("nireq", "0", "4")),
        ("alias a", changed(None, {"1": 9, "2": 1}), ("alias a", "none", "90% v1, 10% v2")),
        ("live", changed({"2": 100}, {"1": 100}), ("live", "v2", "v1")),
        ("groups", changed(["a", "b"], []), ("groups", "a, b", "none")),
        ("permissions", changed(MANY, [*MANY, "x"]), ("permissions added", None, "x")),
        ("text", changed("a" * 99 + "b", "a" * 99), ("text", f"…{'a' * 10}b", f"…{'a' * 10}")),
        ("ends_at", "2030-01-02T03:04:05+02:00", ("ends_at", None, "2030-01-02 01:04:05 UTC")),
    ],
)
def test_a_summary_shows_the_part_that_changed_in_words(name, value, shown):
    assert rows({name: value}, width=40) == [shown]


def test_a_key_that_two_people_revoke_is_recorded_once(db):
    key, secret = create_key(name="k", scopes=["read"], model_names=["m"], by="t")
    revoke_key(key, by="first")
    revoke_key(key, by="second")
    entry = AuditEntry.objects.get(action="revoked key")
    assert entry.by == "first"
    assert entry.details == {"prefix": secret[:11], "scopes": ["read"], "models": ["m"]}


def test_a_deleted_groups_entry_says_who_was_in_it(admin_client, admin_user):
    group = admin_user.groups.create(name="team")
    admin_client.post(f"/admin/auth/group/{group.pk}/delete/", {"post": "yes"})
    assert not Group.objects.filter(name="team").exists()
    assert AuditEntry.objects.get().details["members"] == changed(["admin"], None)


def test_a_new_password_does_not_undo_a_deactivation_made_meanwhile(db):
    user = User.objects.create_user("a", password="old")
    typed = {"old_password": "old", "new_password1": PASSWORD, "new_password2": PASSWORD}
    form = OwnPasswordForm(user, typed)
    assert form.is_valid()
    User.objects.update(is_active=False)
    form.save()
    user.refresh_from_db()
    assert user.check_password(PASSWORD) and not user.is_active


def test_setting_anothers_password_names_who_did(admin_client):
    user = User.objects.create_user("a")
    typed = {"password1": PASSWORD, "password2": PASSWORD, "usable_password": "true"}
    admin_client.post(f"/admin/auth/user/{user.pk}/password/", typed)
    entry = AuditEntry.objects.get()
    assert (str(entry), entry.details) == ("admin changed user a", {"password": "set"})


def test_the_command_lines_changes_to_users_are_recorded(db, monkeypatch):
    monkeypatch.setattr("getpass.getpass", lambda prompt: PASSWORD)
    quiet = {"stdout": StringIO()}
    call_command("createsuperuser", username="a", email="a@b.example", interactive=False, **quiet)
    call_command("changepassword", "a", **quiet)
    assert [*map(str, AuditEntry.objects.order_by("pk"))] == [
        "command line created user a",
        "command line changed user a",
    ]


def test_a_mistyped_old_password_makes_no_entry(admin_client):
    def change(old):
        typed = {"old_password": old, "new_password1": PASSWORD, "new_password2": PASSWORD}
        return admin_client.post("/admin/password_change/", typed, follow=True)

    assert "Nothing was saved" in change("wrong").text
    assert not AuditEntry.objects.exists()
    assert change("password").redirect_chain == [("/admin/password_change/done/", 302)]
    assert str(AuditEntry.objects.get()) == "admin changed user admin"
