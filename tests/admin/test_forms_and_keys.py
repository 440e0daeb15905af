"""Stale and refused forms, keys, people and the history, in a real browser."""

import re
from contextlib import closing
from datetime import UTC, datetime

import pytest

from tests import models
from tests.admin.pages import expect
from tests.server import PASSWORD

pytestmark = pytest.mark.full

TIME = r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d UTC"
PHONE = {"width": 390, "height": 800}


@pytest.fixture(scope="module")
def other(default_server):
    """Another session, which changes things while the browser's form is open."""
    with closing(default_server.log_in()) as client:
        yield client


@pytest.fixture(scope="module")
def model_page(default_server, tmp_path_factory):
    """The address of the page of the model `adder`, which has two versions."""
    for amount in (1, 2):
        default_server.serve(
            "adder", models.save(models.adder(amount), tmp_path_factory.mktemp("m"))
        )
    with closing(default_server.log_in()) as client:
        listing = client.get("/admin/registry/model/?q=adder").text
    return re.search(r"/admin/registry/model/\d+/", listing)[0]


def press(page, name, role="button"):
    with page.expect_navigation():
        page.get_by_role(role, name=name, exact=True).first.click()


def assert_refused(page, words):
    expect(page.locator("#refused")).to_contain_text("Nothing was saved")
    expect(page.locator("#refused")).to_be_in_viewport(ratio=1)
    expect(page.locator("#content").get_by_text(words)).to_be_in_viewport(ratio=1)


def add_user(other, name, *groups):
    user = {"username": name, "password": PASSWORD, "groups": groups}
    return other.post("/api/users/", json=user).json()["id"]


def overflow(page):
    return page.evaluate("document.documentElement.scrollWidth - innerWidth")


def test_a_stale_user_form_saves_only_what_was_edited(page, other):
    number = add_user(other, "leaver", "operator")
    page.goto(f"/admin/auth/user/{number}/change/")
    expect(page.locator("h1 a").last).to_have_text("leaver")
    other.patch(f"/api/users/{number}/", json={"is_active": False, "groups": ["viewer"]})
    page.locator("#id_email").fill("a@b.example")
    press(page, "Save")
    user = other.get(f"/api/users/{number}/").json()
    assert (user["is_active"], user["groups"]) == (False, ["viewer"])
    newest = other.get("/api/history/").json()["results"][0]
    assert newest["details"] == {"email": {"before": "", "after": "a@b.example"}}


def test_a_field_that_both_edited_is_refused_once_and_keeps_what_was_typed(page, other):
    number = add_user(other, "mover")
    page.goto(f"/admin/auth/user/{number}/change/")
    other.patch(f"/api/users/{number}/", json={"groups": ["viewer"], "is_active": False})
    page.get_by_label("operator").check()
    page.locator("#id_email").fill("typed@b.example")
    press(page, "Save")
    assert_refused(page, "It is now “viewer”")
    assert other.get(f"/api/users/{number}/").json()["groups"] == ["viewer"]
    expect(page.locator("#id_email")).to_have_value("typed@b.example")
    press(page, "Save")
    user = other.get(f"/api/users/{number}/").json()
    assert (user["is_active"], user["groups"]) == (False, ["operator"])


def test_a_refusal_by_the_registry_keeps_what_was_typed(page):
    page.goto("/admin/auth/user/1/change/")
    page.locator("#id_is_active").uncheck()
    page.locator("#id_email").fill("typed@b.example")
    press(page, "Save")
    assert_refused(page, "nobody who can manage users")
    expect(page.locator("#id_email")).to_have_value("typed@b.example")


def test_a_groups_pages_fit_merge_and_say_what_a_deletion_does(page, other):
    page.set_viewport_size({"width": 1280, "height": 800})
    page.goto("/admin/auth/group/add/")
    page.locator("#id_name").fill("team")
    press(page, "Save and continue editing")
    second = page.context.new_page()
    second.goto(page.url)
    second.locator("#id_permissions_from").get_by_text("Can view job").dblclick()
    press(second, "Save")
    page.locator("#id_name").fill("crew")
    press(page, "Save and continue editing")
    expect(page.locator("#id_permissions_to option")).to_have_text(["Can view job"])
    assert overflow(page) <= 0
    chosen = page.locator("#id_permissions_to").bounding_box()
    assert chosen["x"] + chosen["width"] < 1280

    member = add_user(other, "member", "crew")
    press(page, "Delete group", "link")
    expect(page.locator("#content")).to_contain_text("Its member member will lose")
    expect(page.locator("#content")).not_to_contain_text("object (")
    page.goto(f"/admin/auth/user/{member}/change/")
    page.get_by_text("Beyond the groups").click()
    expect(page.locator("#id_user_permissions_to")).to_be_visible()
    assert overflow(page) <= 0
    page.goto(f"/admin/auth/user/{member}/delete/")
    expect(page.locator("#content")).to_contain_text("The user member.")
    expect(page.locator("#content")).not_to_contain_text("object (")


def test_a_stale_settings_form_undoes_nothing(page, default_server, model_page):
    page.goto(f"{model_page}change/")
    default_server.change("adder", description="theirs\nin two lines", timeout_seconds=7)
    page.locator("#id_description").fill("mine")
    press(page, "Save")
    assert_refused(page, "It is now “theirs")
    press(page, "Save")
    model = default_server.api.get("models/adder/").json()
    assert (model["description"], model["timeout_seconds"]) == ("mine", 7)


def test_a_stale_alias_form_undoes_nothing(page, default_server, model_page):
    def point(versions):
        url = "models/adder/aliases/staging/"
        default_server.api.put(url, json={"versions": versions}).raise_for_status()

    def stored():
        return default_server.api.get("models/adder/aliases/staging/").json()["versions"]

    point({"1": 100})
    page.goto(f"{model_page}alias/?alias=staging")
    point({"2": 100})
    page.locator("#weight-1").fill("70")
    press(page, "Release")
    assert_refused(page, "It is now v2")
    assert stored() == {"2": 100}
    expect(page.locator("#weight-1")).to_have_value("70")
    press(page, "Release")
    assert stored() == {"1": 100}


def test_a_stale_pipeline_form_undoes_nothing(page, default_server, model_page):
    def rename_node(tab, name):
        box = tab.locator("#id_definition")
        box.fill(box.input_value().replace('"first"', f'"{name}"'))

    def versions():
        return default_server.api.get("models/chain/versions/").json()["count"]

    page.goto("/admin/registry/model/pipeline/")
    page.locator("#id_name").fill("chain")
    press(page, "Save")
    second = page.context.new_page()
    for tab, name in ((page, "mine"), (second, "theirs")):
        tab.goto("/admin/registry/model/pipeline/?name=chain")
        rename_node(tab, name)
    press(second, "Save")
    press(page, "Check and draw")
    press(page, "Save")
    assert_refused(page, "It is now version 2")
    assert versions() == 2
    assert '"mine"' in page.locator("#id_definition").input_value()
    press(page, "Save")
    assert versions() == 3


@pytest.mark.parametrize("size", [{"width": 1280, "height": 720}, PHONE], ids=["wide", "phone"])
def test_a_refused_forms_error_is_in_view(page, model_page, size):
    page.set_viewport_size(size)
    page.goto(f"{model_page}change/")
    page.locator("#id_shape").fill("1,4")
    press(page, "Save")
    expect(page.locator("#playground")).to_be_visible()  # It has grown above the form by now.
    assert_refused(page, page.locator(".errorlist").inner_text())
    expect(page.locator("#id_shape")).to_be_in_viewport()

    page.goto(f"{model_page}tune/")
    page.locator("#id_goal").select_option("throughput")
    page.locator("#id_p99_ms").fill("-1")
    press(page, "Start tuning")
    assert_refused(page, page.locator("form .vino-note-error").inner_text())


def test_a_new_key_is_made_once_and_shown_with_its_limits(page, other, model_page):
    def made():
        return [key for key in other.get("/api/keys/").json()["results"] if key["name"] == "once"]

    page.goto("/admin/registry/apikey/add/")
    expect(page.locator("#no-key-needed")).to_contain_text("programs on its own machine")
    for field, text in {"name": "once", "models": "Adedr", "requests_per_minute": "60"}.items():
        page.locator(f"#id_{field}").fill(text)
    page.locator("#id_days").fill("30")
    with page.expect_request(lambda request: request.method == "POST") as sent:
        press(page, "Save")
    secret = page.locator("#new-key").text_content()
    expect(page.locator("#key-warning")).to_contain_text("named 'Adedr'. Did you mean 'adder'?")
    metadata = rf"Models\s*Adedr\s*Rate\s*60 requests a minute\s*Expires\s*{TIME}"
    expect(page.locator("#content table")).to_contain_text(re.compile(metadata))

    page.reload()
    assert secret not in page.content()
    assert "already created the key" in page.request.fetch(sent.value).text()
    assert len(made()) == 1

    expect(page.locator("#main")).not_to_contain_text(re.compile("delet", re.IGNORECASE))
    press(page, "Revoke API key", "link")
    press(page, "Yes, revoke")
    assert page.url.endswith("/admin/registry/apikey/")
    expect(page.get_by_text("Revoked the key “once”.")).to_be_visible()
    page.request.fetch(sent.value)
    assert made() == []
    page.goto("/admin/registry/auditentry/?action=revoked+key&q=once")
    expect(page.locator("#result_list")).to_contain_text(secret[:11])


def test_several_keys_are_revoked_from_the_list(page, other):
    for name in ("batch-1", "batch-2"):
        key = {"name": name, "scopes": ["read"], "models": ["absent"]}
        assert "no model named 'absent'" in other.post("/api/keys/", json=key).json()["warning"]
    page.goto("/admin/registry/apikey/?q=batch")
    page.locator("#action-toggle").check()
    page.locator("select[name=action]").select_option(label="Revoke selected API keys")
    with page.expect_navigation():
        page.locator("button[name=index]").click()
    assert "batch-1" in other.get("/api/keys/").text
    press(page, "Yes, revoke")
    left = other.get("/api/keys/").text
    assert "batch" not in left and "VINOTECA_API_KEY" in left


def test_changing_ones_own_password_makes_an_entry(page, default_server, other):
    add_user(other, "forgetful", "administrator")
    with closing(default_server.log_in(username="forgetful")) as client:
        cookies = client.cookies.items()
    page.context.add_cookies(
        [{"name": name, "value": value, "url": default_server.url} for name, value in cookies]
    )
    page.goto("/admin/password_change/")
    page.locator("#id_old_password").fill(PASSWORD)
    for field in ("#id_new_password1", "#id_new_password2"):
        page.locator(field).fill(f"another {PASSWORD}")
    with page.expect_navigation():
        page.keyboard.press("Enter")
    page.goto("/admin/registry/auditentry/")
    entry = r"forgetful\s*changed user\s*forgetful\s*password\s*set"
    expect(page.locator("#result_list tbody tr").first).to_contain_text(re.compile(entry))


def test_times_are_in_utc_wherever_the_browser_is(page, browser, default_server, model_page):
    options = {"base_url": default_server.url, "storage_state": page.context.storage_state()}
    with browser.new_context(timezone_id="Asia/Kathmandu", **options) as context:
        far = context.new_page()
        lists = [f"/admin/registry/{name}/" for name in ("auditentry", "release", "job", "version")]
        others = [f"{model_page}{name}/" for name in ("change", "compare", "alias")]
        others += [f"/admin/registry/{name}/1/change/" for name in ("auditentry", "apikey", "job")]
        for url in ["/admin/auth/user/", *lists, *others]:
            far.goto(url)
            text = far.locator("#content").text_content()
            times = re.findall(r"\d{4}-\d\d-\d\d \d\d:\d\d(?::\d\d)?(?: UTC)?|[ap]\.m\.", text)
            assert times and all(re.fullmatch(TIME, each) for each in times), url
        far.goto("/admin/")
        far.locator("#charts canvas").first.wait_for()
        axis = "Object.values(Chart.instances)[0].config.options.scales.x"
        assert far.evaluate(f"[{axis}.ticks.callback(3600), {axis}.title.text]") == ["01:00", "UTC"]


def test_the_history_filters_by_date(page, other):
    oldest = other.get("/api/history/?limit=1000").json()["results"][-1]
    at = datetime.fromisoformat(oldest["at"]).astimezone(UTC)
    page.goto(f"/admin/registry/auditentry/?at__year={at.year}&at__month={at.month}")
    press(page, f"{at:%B} {at.day}", "link")
    expect(page.locator("#result_list")).to_contain_text(f"{at:%Y-%m-%d %H:%M:%S} UTC")
    page.goto(page.url.replace(f"at__year={at.year}", "at__year=2020"))
    expect(page.locator("#result_list")).to_have_count(0)


def test_jobs_call_a_check_a_check(page, default_server, model_page):
    page.goto("/admin/registry/job/?kind__exact=warm")
    expect(page.locator("td.field-kind").first).to_have_text("Check")
    assert "Warm" not in page.locator("#main").text_content()
    assert "warm" in [job["kind"] for job in default_server.api.get("jobs/").json()["results"]]
