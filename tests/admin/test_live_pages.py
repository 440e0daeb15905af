"""What the admin shows when something is wrong: stale pages, refusals and mistyped fields."""

import re
import signal

import pytest

from tests import language_models, models
from tests.admin.pages import expect
from tests.server import PASSWORD, Server

pytestmark = pytest.mark.full

MACHINES = "/admin/registry/replica/"


def adopt_login(page, server, **user):
    cookies = server.log_in(**user).cookies.items()
    page.context.add_cookies([{"name": k, "value": v, "url": server.url} for k, v in cookies])


def open_live(page, url):
    with page.expect_websocket(timeout=120_000) as opening:
        assert page.goto(url).ok
    opening.value.wait_for_event("framereceived", timeout=120_000)


def open_model(page, server, name, files, **settings):
    server.serve(name, files, **settings)
    page.goto("/admin/")
    page.locator("#models").get_by_role("link", name=name, exact=True).click()


def test_machines_says_when_the_server_has_frozen_or_stopped(page, tmp_path):
    notice, badge = page.locator("#live-notice"), page.locator(".vino-replica .vino-live")
    page.clock.install()
    with Server(tmp_path, "--no_worker") as server:
        adopt_login(page, server)
        open_live(page, server.url + MACHINES)
        expect(badge).to_have_css("filter", "none")

        server.process.send_signal(signal.SIGSTOP)
        try:
            page.clock.fast_forward(15_000)
            expect(notice).to_contain_text("The server is not answering. This page is out of date")
        finally:
            server.process.send_signal(signal.SIGCONT)
        expect(notice).to_be_hidden()
        expect(badge).to_have_css("filter", "none")
    expect(notice).to_contain_text(re.compile(r"not answering.* \d\d:\d\d:\d\d UTC"))
    expect(badge).to_have_css("filter", "grayscale(1)")
    page.close()
    page.faults[:] = [fault for fault in page.faults if f":{server.port}/" not in fault]


def test_every_live_page_says_when_it_is_logged_out(page, default_server, tmp_path):
    job = default_server.upload("watched", models.save(models.adder(1), tmp_path)).json()["job"]
    default_server.settled("models/watched/")
    model = page.locator("#models").get_by_role("link", name="watched").evaluate("a => a.href")
    urls = ["/admin/", MACHINES, f"/admin/registry/job/{job}/change/", model]
    tabs = [page.context.new_page() for _ in urls]
    for tab, url in zip(tabs, urls, strict=True):
        open_live(tab, url)
    tabs[-1].get_by_role("button", name="Save", exact=True).scroll_into_view_if_needed()
    page.locator("form[action$='/logout/']").first.evaluate("form => form.submit()")
    for tab in tabs:
        expect(tab.locator("#live-notice")).to_contain_text("You are logged out")
        expect(tab.locator("#live-notice")).to_be_in_viewport()

    tabs[-1].locator("#playground").get_by_role("button", name="Send").click()
    expect(tabs[-1].locator(".vino-outcome")).to_contain_text("You are logged out")
    tabs[1].get_by_role("link", name="Log in again").click()
    expect(tabs[1]).to_have_url(re.compile(f"/admin/login/.next={MACHINES}"))


def test_refusals_are_in_the_theme_with_their_reasons(page, default_server):
    def shows(reason):
        expect(page.locator("#reason")).to_contain_text(reason)
        expect(page.get_by_role("link", name="Machines")).to_be_visible()
        expect(page.locator("#error-page")).to_have_css("border-top-width", "1px")

    page.goto("/admin/password_change/")
    user = {"username": "guest", "password": PASSWORD, "groups": ["viewer"]}
    default_server.log_in().post("/api/users/", json=user).raise_for_status()
    adopt_login(page, default_server, username="guest")  # As in another tab.
    page.locator("#content form").evaluate("form => form.submit()")
    shows("Nothing was changed. The form is out of date")

    assert page.goto("/admin/registry/apikey/").status == 403
    shows("The account guest may not view API keys. Its groups: viewer.")
    assert page.goto("/admin/registry/model/999/compare/").status == 404
    shows("There is no such model.")
    page.get_by_role("link", name="Open the dashboard").click()
    expect(page.locator("#models")).to_be_visible()
    page.faults[:] = [fault for fault in page.faults if not re.search("status of 40[34]", fault)]


def test_the_chat_names_a_wrong_setting_and_times_no_short_answer(page, default_server, tmp_path):
    files = [language_models.babbler(tmp_path / "b.gguf")]
    open_model(page, default_server, "talk", files, max_tokens_limit=100)
    message, alert = (
        page.get_by_label("Message", exact=True),
        page.locator("#playground [role=alert]"),
    )
    message.fill("Go on")
    page.get_by_text("Sampling").click()
    for label, wrong, right, words in [
        ("Max tokens", "1.5", "4", "Max tokens must be a whole number, 1 or more."),
        ("Max tokens", "101", "4", "Max tokens may be at most 100"),  # The server's refusal.
        ("Seed", "1e30", "", "Seed must be a whole number, at most 9,007,199,254,740,991."),
        ("Top p", "7", "0.93", "Top p must be a number from 0 to 1."),
        ("Temperature", "1e", "0", "Temperature must be a number from 0 to 2."),
    ]:
        (field := page.get_by_label(label, exact=True)).clear()
        field.press_sequentially(wrong)
        page.get_by_text("Sampling").click()
        message.press("Enter")
        expect(alert).to_contain_text(words)
        expect(alert).to_be_in_viewport()
        expect(field).to_be_focused()
        expect(message).to_have_value("Go on")
        field.fill(right)
        expect(alert).to_have_count(0)

    message.press("Enter")
    expect(page.locator(".vino-asked")).to_have_count(1)
    figures = re.compile(r"First token in \d+ ms · 4 tokens · reached its limit")
    expect(page.locator(".vino-transcript")).to_contain_text(figures)
    assert [fault[-17:] for fault in page.faults] == ["400 (Bad Request)"]
    page.faults.clear()


def test_a_malformed_tensor_request_is_explained(page, default_server, tmp_path):
    open_model(page, default_server, "typed", models.save(models.adder(1), tmp_path))
    editor = page.locator("#playground textarea")
    good = editor.input_value()
    for old, new, words in [
        ("[1,4]", "[1.5,4]", """Input 'x' needs a "shape", a list of whole numbers"""),
        ('"name"', '"nam"', 'Input 1 needs a "name"'),
        ('"inputs"', '"input"', 'The request needs "inputs"'),
        ("]}", "]", "The request is not valid JSON."),
        ("[1,1,1,1]", "[1,NaN,-Infinity,1]", "2, NaN, -Infinity, 2"),
    ]:
        editor.fill(good.replace(old, new, 1))
        page.locator("#playground").get_by_role("button", name="Send").click()
        expect(page.locator(".vino-outcome")).to_contain_text(words)
