import pytest

from tests import models
from tests.server import KEY, Server, tensor, wait_for

X = tensor("x", [[0, 0, 0, 0]])


def bearer(key):
    return {"Authorization": f"Bearer {key}"}


@pytest.mark.parametrize(
    "headers",
    [
        {},
        bearer("whatever an SDK sends"),
        {"Host": "[::1]:80"},
        {"Origin": "http://localhost:3000"},
    ],
)
def test_a_local_request_needs_no_key(stocked, headers):
    assert stocked.infer("plus-one", X, headers=headers).status_code == 200


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "models.example"},
        {"Host": "127.0.0.1.example"},
        {"Origin": "https://page.example"},
        {"Origin": "null"},
        {"X-Forwarded-For": "127.0.0.1"},
        {"Forwarded": "for=192.0.2.1"},
    ],
)
def test_loopback_does_not_vouch_for_a_proxy_or_a_web_page(stocked, headers):
    assert stocked.infer("plus-one", X, headers=headers).status_code == 401
    assert stocked.http.get("/v2/models/plus-one", headers=headers).status_code == 401
    assert stocked.http.get("/v2/health/ready", headers=headers).status_code == 200
    assert stocked.infer("plus-one", X, headers=headers | bearer(KEY)).status_code == 200


def test_the_admin_and_the_api_always_need_a_login_or_key(server):
    assert server.http.get("/api/models/").status_code == 401
    assert server.http.get("/", follow_redirects=True).url.path == "/admin/login/"


def test_required_keys_have_scopes_and_can_be_revoked(asgi_server, tmp_path):
    with Server(tmp_path / "data", "--server", asgi_server, "--require_key") as server:
        admin = server.log_in()
        keys = {
            scope: admin.post("/api/keys/", json={"name": scope, "scopes": [scope]}).json()
            for scope in ("read", "infer", "publish", "manage")
        }
        server.serve("m", models.save(models.adder(1), tmp_path))

        def infer(scope):
            return server.infer("m", X, headers=bearer(keys[scope]["key"])).status_code

        statuses = {scope: infer(scope) for scope in keys}
        assert statuses == {"read": 403, "infer": 200, "publish": 403, "manage": 200}
        for key in keys.values():
            assert server.http.get("/v2/models/m", headers=bearer(key["key"])).status_code == 200

        refusal = server.infer("m", X)
        assert (refusal.status_code, refusal.headers["WWW-Authenticate"]) == (401, "Bearer")
        assert server.http.get("/v2").status_code == 401
        assert server.http.get("/v2/health/live").status_code == 200
        assert server.http.get("/v2/models/m/ready").status_code == 200
        assert server.http.get("/v2/models/m/versions/9/ready").json()["error"] == (
            "The model is not ready."
        )

        admin.delete(f"/api/keys/{keys['infer']['id']}/").raise_for_status()
        wait_for(lambda: infer("infer") == 401)
