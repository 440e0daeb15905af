from datetime import timedelta

from django.contrib.auth.models import Group, User
from django.core.files.uploadedfile import SimpleUploadedFile
from django.db.models import F
from django.utils import timezone
from rest_framework.test import APIClient

from registry.models import ApiKey, AuditEntry, Job, LoginAttempts
from registry.services.keys import create_key

VIEWER, OPERATOR, ADMINISTRATOR = ("viewer", "operator", "administrator")
PASSWORD = "a long enough password"


def member(role):
    user = User.objects.create_user(role, is_staff=True)
    user.groups.add(Group.objects.get(name=role))
    return user


def test_users_are_managed_over_the_api_and_the_history_keeps_no_password(admin_client):
    def send(method, url, **body):
        return getattr(admin_client, method)(url, body, content_type="application/json")

    assert "too short" in send("post", "/api/users/", username="a", password="x").json()["error"]
    made = send("post", "/api/users/", username="a", password=PASSWORD, groups=[VIEWER]).json()
    send("patch", f"/api/users/{made['id']}/", groups=[OPERATOR], password=f"new {PASSWORD}")
    user = User.objects.get(username="a")
    assert user.is_staff and user.check_password(f"new {PASSWORD}")
    assert AuditEntry.objects.first().details == {
        "groups": {"before": [VIEWER], "after": [OPERATOR]},
        "password": "set",
    }
    assert "md5" not in admin_client.get("/api/history/").text


def test_a_user_added_in_the_admin_can_log_in_with_their_group(admin_client):
    form = {"username": "a", "password1": PASSWORD, "password2": PASSWORD}
    admin_client.post("/admin/auth/user/add/", form | {"groups": Group.objects.get(name=VIEWER).pk})
    user = User.objects.get(username="a")
    assert user.is_staff and user.has_perm("registry.view_model")
    assert AuditEntry.objects.get().action == "created user"


def test_the_history_tells_of_keys_only_those_who_may_see_them(client, db):
    create_key(name="a private name", scopes=["read"], by="t")
    for role in (VIEWER, ADMINISTRATOR):
        client.force_login(member(role))
        for url in ("/api/history/", "/admin/registry/auditentry/"):
            assert ("a private name" in client.get(url).text) == (role == ADMINISTRATOR)


def test_the_last_administrator_cannot_be_removed(client, db):
    client.force_login(user := member(ADMINISTRATOR))
    assert "nobody who can manage users" in client.delete(f"/api/users/{user.pk}/").json()["error"]
    client.post(f"/admin/auth/user/{user.pk}/change/", {"username": "a", "is_staff": "on"})
    client.post(f"/admin/auth/group/{user.groups.get().pk}/delete/", {"post": "yes"})
    assert User.objects.get().has_perm("auth.change_user")


def test_repeated_failed_logins_are_slowed_for_that_name_and_address(client, db):
    def log_in(password, name="a", **caller):
        return client.post("/admin/login/", {"username": name, "password": password}, **caller)

    def let_pass(seconds):
        LoginAttempts.objects.update(last_at=F("last_at") - timedelta(seconds=seconds))

    User.objects.create_user("a", password=PASSWORD, is_staff=True)
    assert not any("Too many" in log_in("wrong").text for _ in range(5))
    assert "Too many failed logins" in log_in(PASSWORD).text
    assert "Too many" not in log_in("wrong", name="b").text
    assert "Too many" not in log_in("wrong", REMOTE_ADDR="192.0.2.1").text
    let_pass(5)
    assert "Too many" not in log_in("wrong").text
    let_pass(5)
    assert "Too many" in log_in(PASSWORD).text  # The pause has doubled.
    let_pass(5)
    assert log_in(PASSWORD).status_code == 302


def test_a_key_for_some_models_sees_and_touches_no_other(upload):
    upload(name="mine")
    other = upload(name="other").job
    secret = create_key(name="k", scopes=["manage"], model_names=["mine"], by="t")[1]
    api = APIClient(headers={"Authorization": f"Bearer {secret}"})
    assert [each["name"] for each in api.get("/api/models/").json()["results"]] == ["mine"]
    assert [each["model"] for each in api.get("/api/jobs/").json()["results"]] == ["mine"]
    assert api.get("/api/models/mine/traffic/").status_code == 200
    assert api.get(f"/api/jobs/{other.pk}/").status_code == 404
    assert api.post(f"/api/jobs/{other.pk}/retry/").status_code == 404
    refused = [
        *(
            api.get(f"/api/{route}/")
            for route in ("history", "traffic", "replicas", "models/other")
        ),
        api.post("/api/models/", {"name": "new"}, format="json"),
        api.post("/api/pulls/", {"source": "team/new"}, format="json"),
        api.post("/api/models/new/versions/", {"files": SimpleUploadedFile("a.onnx", b"1")}),
    ]
    assert {reply.status_code for reply in refused} == {403}
    assert Job.objects.count() == 2


def test_an_expired_key_is_refused(db):
    secret = create_key(name="k", scopes=["read"], by="t")[1]
    ApiKey.objects.update(expires_at=timezone.now())
    reply = APIClient(headers={"Authorization": f"Bearer {secret}"}).get("/api/models/")
    assert (reply.status_code, reply.json()["error"]) == (401, "This API key has expired.")
