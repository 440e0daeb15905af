import shutil

import pytest

from tests.server import PASSWORD, Server


@pytest.fixture(scope="module")
def default_server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("data")) as server:
        yield server
    shutil.rmtree(server.data_dir)  # It may hold gigabytes, and pytest would keep it.


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    # The headless shell takes half the CPU time of the whole browser.
    names = ("chromium-headless-shell", "chromium", "chromium-browser")
    if not (program := next(filter(None, map(shutil.which, names)), None)):
        pytest.skip("needs chromium on the PATH")
    with sync_playwright() as playwright:
        microphone = ["--use-fake-device-for-media-stream", "--use-fake-ui-for-media-stream"]
        yield playwright.chromium.launch(
            executable_path=program, args=["--disable-quic", *microphone]
        )


@pytest.fixture(scope="module")
def login_cookies():
    """Logging in takes over a second of CPU time, so a module's tests share a login."""
    return []


@pytest.fixture
def page(browser, default_server, login_cookies):
    """A logged-in page. An error in the console, or a request to another host, fails the test."""
    from playwright.sync_api import expect

    expect.set_options(timeout=120_000)
    faults = []
    with browser.new_context(base_url=default_server.url) as context:
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(error.message))
        page.on("console", lambda line: line.type == "error" and faults.append(line.text))
        page.faults = faults
        ours = (default_server.url, "data:", "blob:")
        page.on("request", lambda sent: sent.url.startswith(ours) or faults.append(sent.url))
        context.add_cookies(login_cookies)
        page.goto("/")
        if "/login/" in page.url:  # This is the first test, or an earlier one has ended the login.
            page.get_by_label("Username").fill("admin")
            page.locator("#id_password").fill(PASSWORD)
            page.get_by_role("button", name="Log in").click()
        page.get_by_role("link", name="Dashboard").wait_for()
        login_cookies[:] = context.cookies()
        yield page
    assert faults == []
