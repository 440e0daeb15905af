import pytest

from tests.server import KEY, on_both_servers, tensor

pytestmark = on_both_servers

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
