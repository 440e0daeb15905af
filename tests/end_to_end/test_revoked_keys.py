"""On loopback no key is needed, but one that was revoked or has expired is still refused."""

from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest
from tritonclient.grpc import service_pb2

from tests.access import table
from tests.grpc_clients import message, refusal, stub_for
from tests.server import wait_for

GUARDED = [route.split() for route, who in table.INFERENCE.items() if who and "nobody" not in who]


def bearer(secret):
    return {"authorization": f"Bearer {secret}"}


@pytest.fixture(scope="module")
def ended(stocked):
    """The headers of two keys that have ended, by what the server says of them."""
    with closing(stocked.log_in()) as admin:

        def create(**fields):
            return admin.post("/api/keys/", json={"name": "k", "scopes": ["manage"], **fields})

        def expiring():  # On a slow machine, the moment may have passed when the request arrives.
            soon = datetime.now(UTC) + timedelta(seconds=0.5)
            return create(expires_at=soon.isoformat()).json().get("key")

        expired, revoked = wait_for(expiring), create().json()
        url = f"/api/keys/{revoked['id']}/"
        assert admin.delete(url).status_code == 204
        assert (admin.get(url).status_code, admin.delete(url).status_code) == (404, 404)
        assert revoked["id"] not in [key["id"] for key in admin.get("/api/keys/").json()["results"]]
    headers = {"has been revoked": bearer(revoked["key"]), "has expired": bearer(expired)}
    for each in headers.values():
        wait_for(lambda each=each: stocked.http.get("/v2", headers=each).status_code == 401)
    return headers


def test_a_key_that_has_ended_gets_401_on_all_but_the_health_routes(stocked, ended):
    for reason, headers in ended.items():
        for method, path in [*GUARDED, ("GET", "/api/models/")]:
            body = {"model": "m"} if method == "POST" else None
            reply = stocked.http.request(method, path, json=body, headers=headers)
            assert (reply.status_code, reason in reply.text) == (401, True), path
        for path in ("/v2/health/live", "/v2/health/ready", "/v2/models/plus-one/ready"):
            assert stocked.http.get(path, headers=headers).status_code == 200
    assert stocked.http.get("/v2", headers=bearer("vino_never-issued")).status_code == 200


def test_a_key_that_has_ended_is_refused_over_grpc(stocked, ended):
    request = message("plus-one")
    with stub_for(stocked) as stub:
        for headers in ended.values():
            sent = {"metadata": [*headers.items()], "timeout": 60}
            assert refusal(stub.ModelInfer, request, **sent)[0] == "UNAUTHENTICATED"
            stream = stub.ModelStreamInfer(iter([request]), **sent)
            assert refusal(next, stream)[0] == "UNAUTHENTICATED"
            assert stub.ServerLive(service_pb2.ServerLiveRequest(), **sent).live
        assert stub.ModelInfer(request, metadata=[*bearer("never-issued").items()]).outputs
