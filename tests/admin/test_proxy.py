"""Behind nginx, with TLS and under a path; and around it, as with `kubectl port-forward`."""

import re
import ssl
import subprocess
import sys
from contextlib import contextmanager

import httpx
import numpy as np
import pytest

from tests import models
from tests.admin.pages import expect
from tests.nginx import Nginx
from tests.server import KEY, PASSWORD, Server, environment, run

pytestmark = pytest.mark.full

PATH = "/Team/ml"


@pytest.fixture(scope="module")
def nginx(tmp_path_factory):
    return Nginx(tmp_path_factory.mktemp("nginx"), PATH)


@pytest.fixture(scope="module")
def proxied(asgi_server, nginx, tmp_path_factory):
    flags = ["--server", asgi_server, "--public_url", f"{nginx.url}/"]
    with Server(tmp_path_factory.mktemp("data"), *flags) as server:
        yield server
        assert not re.search("ERROR|Traceback", server.log)


@contextmanager
def watched_page(browser, root):
    """A request outside `root`, or one that fails, fails the test."""
    from playwright.sync_api import expect

    expect.set_options(timeout=120_000)
    faults, ours = [], (root, "data:")
    with browser.new_context(ignore_https_errors=True) as context:
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(error.message))
        page.on("console", lambda line: line.type == "error" and faults.append(line.text))
        page.on("request", lambda sent: sent.url.startswith(ours) or faults.append(sent.url))
        yield page
    assert faults == []


def log_in(page):
    page.get_by_label("Username").fill("admin")
    page.locator("#id_password").fill(PASSWORD)
    page.get_by_role("button", name="Log in").click()


def try_in_the_playground(page):
    """It appears only once the WebSocket has spoken."""
    page.locator("#playground").get_by_role("button", name="Send").click()
    expect(page.locator(".vino-outcome")).to_contain_text(re.compile(r"Version \d+ answered"))


@pytest.mark.parametrize("strips", [False, True], ids=["path kept", "path stripped"])
def test_the_admin_and_the_api_work_under_the_path(browser, nginx, proxied, strips, name, tmp_path):
    files = models.save(models.adder(1), tmp_path)
    # A body of this size is let in only on the upload route.
    (notes := tmp_path / "notes.txt").write_bytes(np.random.default_rng(0).bytes(3 << 20))
    with nginx.before(proxied, strips=strips), watched_page(browser, f"{nginx.url}/") as page:
        # As left by a Vinoteca that was at this host's root.
        old = {"name": "vinoteca_session", "value": "x" * 32, "domain": "127.0.0.1", "path": "/"}
        page.context.add_cookies([old])
        page.goto(f"{nginx.url}/admin/registry/model/add/")
        log_in(page)
        page.set_input_files("#files", [*files, notes])
        page.get_by_label("Model name").fill(name)
        page.get_by_role("button", name="Upload", exact=True).click()
        try_in_the_playground(page)
        expect(page.locator(".vino-outcome pre")).to_contain_text("2, 2, 2, 2")

        curl = page.locator("#curl").text_content()
        assert f"{nginx.url}/v2/models/" in curl
        variables = environment(VINOTECA_API_KEY=KEY, CURL_CA_BUNDLE=str(nginx.certificate))
        assert b"[2.0,2.0,2.0,2.0]" in subprocess.check_output(curl, shell=True, env=variables)
        links = page.eval_on_selector_all(
            "a[href], form", "all => all.map(e => e.href ?? e.action)"
        )
        assert [link for link in links if not link.startswith(f"{nginx.url}/")] == []
        page.get_by_role("button", name="Reload").click()  # A form that the WebSocket sent.
        expect(page.get_by_text(f"Reloading {name}.")).to_be_visible()
        cookies = [each for each in page.context.cookies() if each["value"] != old["value"]]
        assert {(each["path"], each["secure"]) for each in cookies} == {(PATH, True)}

        page.get_by_role("link", name="REST API").click()
        page.locator(".opblock-get [data-path='/api/workers/']").click()
        page.get_by_role("button", name="Try it out").click()
        with page.expect_response(lambda reply: "/api/workers/" in reply.url) as tried:
            page.get_by_role("button", name="Execute").click()
        assert tried.value.json()["count"] == 1

        (trust := ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)).load_verify_locations(nginx.certificate)
        with httpx.Client(base_url=nginx.url, verify=trust, trust_env=False, timeout=60) as client:
            assert client.get("/v1/models").status_code == 401
            client.headers["Authorization"] = f"Bearer {KEY}"
            for route in ("/v2", "/v1/models", "/v3/models", f"/v1/models/{name}", "/metrics"):
                assert client.get(route).status_code == 200, route
            following = client.get("/api/jobs/?limit=1").json()["next"]
            assert following == f"{nginx.url}/api/jobs/?limit=1&offset=1"
            assert client.get("/").headers["Location"] == f"{PATH}/admin/"
            assert "max-age" in client.get("/admin/login/").headers["Strict-Transport-Security"]
        trusting = {"VINOTECA_API_KEY": KEY, "SSL_CERT_FILE": str(nginx.certificate)}
        assert name in run("list", "--url", nginx.url, **trusting).stdout


def test_the_admin_opens_on_localhost_around_the_proxy(browser, proxied, name, tmp_path):
    proxied.serve(name, models.save(models.adder(1), tmp_path))
    local = f"http://localhost:{proxied.port}"
    with watched_page(browser, f"{local}/") as page:
        page.goto(f"{local}/admin/")
        log_in(page)
        page.locator("#models").get_by_role("link", name=name).click()
        try_in_the_playground(page)
        assert not any(cookie["secure"] for cookie in page.context.cookies())
        program = page.locator("#python").text_content()
    assert f'"localhost:{proxied.port}{PATH}"' in program
    command, variables = [sys.executable, "-c", program], environment(VINOTECA_API_KEY=KEY)
    assert b"[[2. 2. 2. 2.]]" in subprocess.check_output(command, env=variables)


def test_all_other_plain_http_is_sent_to_the_public_url(nginx, proxied):
    for headers in (
        {"Host": "models.example.com"},
        {"X-Forwarded-Proto": "http"},
        {"X-Forwarded-For": "192.0.2.1"},
        {"Origin": "http://models.example.com"},
    ):
        for path in ("", PATH):
            reply = proxied.http.get(f"{path}/admin/login/?next=a", headers=headers)
            assert reply.status_code == 301
            assert reply.headers["Location"] == f"{nginx.url}/admin/login/?next=a"
    assert proxied.api.get("models/", headers={"Host": "vinoteca:8000"}).status_code == 200
    assert proxied.http.get("/v2").status_code == 401
    assert proxied.http.get(f"{PATH}v2/health/live").status_code == 404
    assert f"{nginx.url}/admin/" in proxied.log
