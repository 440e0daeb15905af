"""TLS of the server's own, and a proxy's."""

import re
import ssl

import grpc
import httpx
import pytest
from tritonclient.grpc import service_pb2, service_pb2_grpc

from tests.certificates import PEM, UNPROTECTED, certify
from tests.server import KEY, PASSWORD, Server, run

PUBLIC = "https://models.example.com"


@pytest.fixture
def pem(tmp_path):
    """Clients trust only the root, so the server has to send the whole chain."""
    root = certify("root")
    middle = certify("middle", root)
    leaf = certify("leaf", middle, authority=False)
    (tmp_path / "root").write_bytes(root[0].public_bytes(PEM))
    (tmp_path / "chain").write_bytes(leaf[0].public_bytes(PEM) + middle[0].public_bytes(PEM))
    (tmp_path / "key").write_bytes(leaf[1].private_bytes(*UNPROTECTED))
    (tmp_path / "other key").write_bytes(root[1].private_bytes(*UNPROTECTED))
    return tmp_path


def log_in(client, **headers):
    page = client.get("/admin/login/", headers=headers)
    token = re.search(r'name="csrfmiddlewaretoken" value="(\w+)"', page.text)[1]
    form = {"username": "admin", "password": PASSWORD, "csrfmiddlewaretoken": token}
    cookie = {"Cookie": f"vinoteca_csrf={page.cookies['vinoteca_csrf']}"}
    return client.post("/admin/login/", data=form, headers=headers | cookie)


@pytest.mark.full
def test_every_port_speaks_tls(asgi_server, pem):
    flags = ["--tls_certificate", pem / "chain", "--tls_key", pem / "key", "--no_worker"]
    server = Server(pem / "data", "--server", asgi_server, *flags, grpc=True)
    url, trust = f"https://127.0.0.1:{server.port}", ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    trust.load_verify_locations(pem / "root")
    server.http = httpx.Client(base_url=url, verify=trust, trust_env=False, timeout=60)
    credentials = grpc.ssl_channel_credentials((pem / "root").read_bytes())
    with server, grpc.secure_channel(server.grpc_address, credentials) as channel:
        assert f"{url}/admin/" in server.log
        long = server.http.post("/v2/models/nothing/infer", content=bytes(3 << 20))
        assert long.json()["code"] == "model_not_found"
        login = log_in(server.http, Origin=url)
        assert login.status_code == 302
        assert all("; Secure" in cookie for cookie in login.headers.get_list("Set-Cookie"))
        stub = service_pb2_grpc.GRPCInferenceServiceStub(channel)
        assert stub.ServerReady(service_pb2.ServerReadyRequest()).ready
        with pytest.raises(httpx.TransportError):
            httpx.get(f"{server.url}/v2", trust_env=False)
        server.process.terminate()  # While a connection is idle.
        assert server.process.wait(30) == 0
    assert not re.search("Traceback|cut off", server.log)


def test_a_key_that_is_not_the_certificates_is_named(pem):
    flags = ["--tls_certificate", pem / "chain", "--tls_key", pem / "other key"]
    assert "another certificate's" in run("serve", "--data_dir", pem / "data", *flags).stderr


@pytest.mark.full
def test_behind_a_proxy_logins_work_keys_are_needed_and_the_checks_are_clean(tmp_path):
    def check(**variables):
        command = ["manage", "check", "--deploy", "--fail-level", "WARNING"]
        return run(*command, VINOTECA_DATA_DIR=str(tmp_path), **variables)

    assert "security.W008" in check().stderr
    with Server(tmp_path, "--public_url", f"{PUBLIC.upper()}:443/", "--no_worker") as server:
        proxied = {"X-Forwarded-Proto": "https", "Origin": PUBLIC}
        login = log_in(server.http, **proxied)
        assert (login.status_code, "max-age" in login.headers["Strict-Transport-Security"]) == (
            302,
            True,
        )
        assert all("; Secure" in cookie for cookie in login.headers.get_list("Set-Cookie"))
        assert log_in(server.http, **proxied | {"Origin": "https://a.example"}).status_code == 403
        plain = server.http.get("/admin/", headers={"X-Forwarded-Proto": "http"})
        assert plain.headers["Location"] == f"{PUBLIC}/admin/"
        assert server.log_in().get("/admin/").status_code == 200  # As over kubectl port-forward.

        assert server.http.get("/v2").status_code == 401
        assert server.http.get("/v2", headers={"Authorization": f"Bearer {KEY}"}).is_success
        assert server.api.get("models/").is_success
        result = check(VINOTECA_PUBLIC_URL=PUBLIC)
        assert result.returncode == 0, result.stderr
