from datetime import timedelta

import pytest
from django.contrib.auth.models import Permission, User
from django.core.files.uploadedfile import SimpleUploadedFile
from django.core.management import call_command
from django.utils import timezone
from rest_framework.test import APIClient

from registry.models import ApiKey
from registry.services.keys import create_key
from tests import models


def client_with(*scopes, **limits):
    secret = create_key(name="k", scopes=scopes, by="test", **limits)[1]
    return APIClient(headers={"Authorization": f"Bearer {secret}"})


@pytest.fixture
def api(db):
    return client_with("manage")


def test_a_login_has_its_django_permissions_and_needs_a_csrf_token(upload, admin_user):
    upload()
    viewer = User.objects.create_user("viewer", is_staff=True)
    viewer.user_permissions.add(Permission.objects.get(codename="view_model"))
    client = APIClient()
    client.force_login(viewer)
    assert client.get("/api/models/m/").status_code == 200
    assert client.delete("/api/models/m/").json()["code"] == "forbidden"
    assert APIClient().get("/api/models/m/").json()["code"] == "unauthorized"

    strict = APIClient(enforce_csrf_checks=True)
    strict.force_login(admin_user)
    assert "CSRF" in strict.delete("/api/models/m/").json()["error"]


def test_a_key_is_shown_once_and_stored_hashed(admin_client):
    body = {"name": "ci", "scopes": ["publish"]}
    created = admin_client.post("/api/keys/", body, content_type="application/json").json()
    secret = created["key"]
    assert secret not in str(list(ApiKey.objects.values()))
    assert secret not in admin_client.get("/api/keys/").text

    holder = APIClient(headers={"Authorization": f"bearer {secret}"})
    assert holder.get("/api/models/").status_code == 200
    assert admin_client.delete(f"/api/keys/{created['id']}/").status_code == 204
    assert holder.get("/api/models/").status_code == 401


@pytest.mark.parametrize(("seconds_ago", "recorded"), [(None, True), (61, True), (1, False)])
def test_a_read_is_a_use_of_the_key_once_a_minute(api, seconds_ago, recorded):
    before = seconds_ago and timezone.now() - timedelta(seconds=seconds_ago)
    ApiKey.objects.update(last_used_at=before)
    assert api.get("/api/models/").status_code == 200
    assert (ApiKey.objects.get().last_used_at != before) == recorded


def test_an_upload_keeps_the_paths_that_come_with_it(api, tmp_path):
    model = models.linear_onnx(tmp_path / "m.onnx", external="weights/all")
    files = [SimpleUploadedFile("f", p.read_bytes()) for p in (model, tmp_path / "weights/all")]
    form = {"files": files, "paths": ["top/m.onnx", "top/weights/all"]}
    response = api.post("/api/models/team/m/versions/", form)
    assert (response.status_code, response.json()["version"]) == (202, 1)
    version = api.get("/api/models/team%2Fm/versions/1/").json()
    assert (version["state"], version["signature"]) == ("pending", None)
    assert set(version["files"]) == {"m.onnx", "weights/all"}


def test_settings_take_the_forms_of_config_json(api, upload):
    upload()
    settings = {
        "shape": {"x": "(1:8,4)"},
        "batch_size": 8,
        "target_device": "auto: gpu, cpu",
        "plugin_config": {"NUM_STREAMS": 2},
        "mean": str([0.123456789] * 500),
        "model_version_policy": {"all": {}},
    }
    body = api.patch("/api/models/m/", settings, format="json").json()
    assert body | settings | {"batch_size": "8", "target_device": "AUTO:GPU,CPU"} == body
    assert api.patch("/api/models/m/", body, format="json").status_code == 200
    cleared = api.patch("/api/models/m/", {"shape": None, "batch_size": None}, format="json").json()
    assert (cleared["shape"], cleared["batch_size"]) == (None, "")
    lists = api.patch("/api/models/m/", {"mean": [1, 2.5], "scale": [2, 4]}, format="json").json()
    assert (lists["mean"], lists["scale"]) == ("[1, 2.5]", "[2, 4]")


@pytest.mark.parametrize(
    ("method", "route", "body", "status", "says"),
    [
        ("patch", "models/m/", '{"shap": "(1,4)"}', 400, "shap: There is no such field"),
        ("patch", "models/m/", '{"shape": "wide"}', 400, "shape: 'wide' is not a shape"),
        ("patch", "models/m/", '{"shape": {"\\ud800": "(1)"}}', 400, "shape: "),
        ("patch", "models/m/", '{"plugin_config": {"NUM_STREAMS": "\\ud800"}}', 400, "plugin_"),
        ("patch", "models/m/", '{"name": "other"}', 400, "cannot be renamed"),
        ("patch", "models/m/", '{"nireq": "many"}', 400, "nireq: A valid integer"),
        ("patch", "models/m/", '{"mean": [1, "2", null]}', 400, "not a number or a list"),
        ("patch", "models/m/", "[]", 400, "Expected a dictionary"),
        ("patch", "models/m/", "null", 400, "No data"),
        ("patch", "models/m/", "{", 400, "JSON parse error"),
        pytest.param("patch", "models/m/", "[" * 100_000, 400, "nested too deeply", id="deep"),
        ("post", "models/", '{"name": "m"}', 400, "exists already"),
        ("post", "models/", '{"name": "n", "base_path": "/models/n"}', 400, "Only a config file"),
        ("post", "models/", '{"name": "a b"}', 400, "not a valid name"),
        ("post", "models/m/versions/", "{}", 415, "Unsupported media type"),
        ("post", "models/m/versions", "", 404, "Routes end with '/'"),
        ("options", "models/m/aliases/a/", "", 200, ""),
        ("options", "pipelines/p/", "", 200, ""),
        ("get", "models/other/", "", 404, "no model named 'other'"),
        ("get", f"models/m/versions/{'9' * 30}/", "", 404, "has no version 999"),
        ("get", f"jobs/{'9' * 30}/", "", 404, "No Job"),
        ("get", f"jobs/?limit={'9' * 30}&offset={'9' * 30}", "", 200, ""),
        ("get", f"models/?limit={'9' * 30}", "", 200, ""),
    ],
)
def test_a_bad_call_names_its_cause(api, upload, method, route, body, status, says):
    upload()
    response = api.generic(method.upper(), f"/api/{route}", body, "application/json")
    assert response.status_code == status
    assert says in response.json().get("error", "")


def test_a_mistyped_name_gets_a_near_one_that_the_caller_may_see(api):
    for name in ("ResNet-50", "resnet-18"):
        api.post("/api/models/", {"name": name}, format="json")
    route, absent = "/api/models/resnet50/versions/", "There is no model named 'resnet50'."
    limited = client_with("read", model_names=["resnet50", "resnet-18"])
    assert api.get(route).json()["error"] == f"{absent} Did you mean 'ResNet-50'?"
    assert limited.get(route).json()["error"] == f"{absent} Did you mean 'resnet-18'?"

    user = User.objects.create_user("versions only", is_staff=True)
    user.user_permissions.add(Permission.objects.get(codename="view_version"))
    (login := APIClient()).force_login(user)
    assert login.get(route).json() == {"error": absent, "code": "not_found"}


def test_an_upload_without_files_names_the_field(api):
    response = api.post("/api/models/m/versions/", {"file": SimpleUploadedFile("m.onnx", b"1")})
    assert response.status_code == 400
    assert "parts named 'files'" in response.json()["error"]


def test_the_openapi_schema_is_valid_and_needs_access(api, tmp_path):
    call_command("spectacular", "--validate", "--fail-on-warn", "--file", tmp_path / "schema.yml")
    assert "/api/models/{name}/versions/" in api.get("/api/schema/").text
    assert APIClient().get("/api/schema/").status_code == 401
    assert APIClient().get("/api/").status_code == 302
