"""Changes that could break what is live, and the model's page, in a browser."""

import re

import numpy as np
import pytest

from inference.engine.runtime import ops
from tests import models
from tests.admin.pages import expect, wait_until_serving
from tests.ovms.files import node, pipeline
from tests.server import PASSWORD, tensor, wait_for

pytestmark = pytest.mark.full

ZEROS = [[0] * 4]
SURE = "Yes, I’m sure"  # noqa: RUF001


class Admin:
    def __init__(self, page, server, folder):
        self.page, self.server, self.folder = page, server, folder

    def add(self, name, amount=1, takes="x"):
        x = models.parameter(takes, [-1, 4])
        graph = models.build([x], y=ops.add(x, np.float32(amount)))
        return self.server.add(name, models.save(graph, self.folder))

    def define(self, name, calls):
        definition = pipeline(node("a", calls, x="request.x"), y="a.y")
        self.server.api.put(f"pipelines/{name}/", json=definition).raise_for_status()
        self.server.settled(f"models/{name}/")

    def release(self, name, weights, alias="default"):
        route = f"models/{name}/aliases/{alias}/"
        self.server.api.put(route, json={"versions": weights}).raise_for_status()

    def get(self, name):
        return self.server.api.get(f"models/{name}/")

    def open(self, name):
        self.page.goto(f"/admin/registry/model/?q={name}")
        self.page.locator("#result_list").get_by_role("link", name=name, exact=True).click()

    def click(self, name, role="button"):
        self.page.get_by_role(role, name=name, exact=True).click()

    def ask_to_delete(self, name, version=None):
        self.open(name)
        if version:
            self.click(f"Version {version}", "link")
        self.click("Delete version" if version else "Delete model", "link")

    def is_refused(self, words):
        expect(self.page.locator("#error")).to_contain_text(words)
        expect(self.page.get_by_role("button", name=SURE)).to_have_count(0)


@pytest.fixture
def admin(page, default_server, tmp_path):
    return Admin(page, default_server, tmp_path)


def test_what_a_pipeline_needs_is_deleted_only_together_with_it(admin, page):
    def ask_to_delete_ticked(*names):
        page.goto("/admin/registry/model/?q=needed")
        for name in names:
            row = page.get_by_role("row").filter(has=page.get_by_text(name, exact=True))
            row.get_by_role("checkbox").check()
        page.locator("select[name=action]").select_option("delete_selected")
        page.locator("button[name=index]").click()

    admin.add("needed")
    admin.define("needed-by", "needed")
    admin.open("needed")
    expect(page.locator("#callers")).to_contain_text("needed-by names the default")
    for version in (1, None):
        admin.ask_to_delete("needed", version)
        admin.is_refused("The pipeline 'needed-by' will stop answering")
    ask_to_delete_ticked("needed")
    admin.is_refused("The pipeline 'needed-by'")
    assert admin.server.predict("needed-by", ZEROS) == [1] * 4

    admin.open("needed")
    page.get_by_label("Enabled").uncheck()
    admin.click("Save")
    expect(page.locator("#breaks")).to_contain_text("The pipeline 'needed-by' will stop answering")
    expect(page.locator("#breaks")).to_be_in_viewport()
    assert admin.get("needed").json()["enabled"]
    admin.click("Save anyway")
    expect(page.locator("#model-status")).to_have_text("disabled")

    ask_to_delete_ticked("needed", "needed-by")
    expect(page.locator("#deleted")).to_contain_text("needed, with the files of 1 version")
    admin.click(SURE)
    expect(page.get_by_text("Deleted 2 models.")).to_be_visible()
    assert [admin.get(name).status_code for name in ("needed", "needed-by")] == [404, 404]
    page.goto("/admin/registry/release/?q=needed-by")
    expect(page.locator("#result_list")).to_contain_text(re.compile(r"needed-by \(deleted\)\s*v1"))


def test_deleting_the_only_serving_version_says_so_even_if_it_became_that_meanwhile(admin, page):
    for amount in (1, 2):
        admin.add("last", amount)
    admin.ask_to_delete("last", 2)
    expect(page.locator("#deleted")).to_have_text("last version 2, with its files")
    expect(page.locator("#breaks")).to_have_count(0)
    admin.server.api.delete("models/last/versions/1/").raise_for_status()
    admin.click(SURE)
    expect(page.locator("#breaks")).to_contain_text("The model 'last' will stop answering.")
    assert admin.server.predict("last", ZEROS) == [2] * 4
    admin.click(SURE)
    expect(page.locator("#model-status")).to_have_text("no versions")


def test_a_canary_that_does_not_fit_names_the_pipeline_which_goes_on_answering(admin, page):
    def answers():
        return {admin.server.predict("outer", ZEROS)[0] for _ in range(30)}

    def direct():
        return admin.server.infer("inner", tensor("z", ZEROS)).status_code

    admin.add("inner")
    admin.release("inner", {"1": 100})
    admin.define("outer", "inner")
    admin.add("inner", 2, takes="z")
    admin.open("inner")
    admin.click("Canary", "link")
    expect(page.locator("#breaks")).to_contain_text(
        "The pipeline 'outer' will not follow this change. It goes on calling version 1 of 'inner'"
    )
    page.get_by_label("Version 1").fill("99")
    page.get_by_label("Version 2").fill("1")
    admin.click("Release")
    expect(page.locator("#live")).to_have_text("99% v1, 1% v2")
    assert answers() == {1}

    admin.release("inner", {"2": 100})
    wait_for(lambda: answers() == {1} and direct() == 200)
    assert answers() == {1}
    expect(page.locator("#callers")).to_contain_text("since version 2 does not fit")

    expect(page.locator("#live")).to_have_text("v2")
    admin.click("Roll back to v1")  # Version 2 has clients of its own by now.
    expect(page.locator("#breaks")).to_contain_text("Version 1 will break clients of the model")
    admin.click(SURE)
    expect(page.locator("#live")).to_have_text("v1")


def test_a_pipelines_failed_version_is_not_offered_and_never_green(admin, page):
    for name in ("gone", "stays"):
        admin.add(name)
        admin.define("flow", name)
    admin.open("flow")
    promotion = page.get_by_role("link", name="Promote").get_attribute("href")
    admin.server.api.delete("models/gone/").raise_for_status()
    expect(page.get_by_role("button", name="Roll back")).to_have_count(0)
    expect(page.get_by_role("link", name="Promote")).to_have_count(0)
    page.goto(promotion)
    admin.click("Release")
    expect(page.locator("#error")).to_contain_text("Version 1 now fails its check. It calls 'gone'")
    assert admin.get("flow").json()["live"] == {"2": 100}

    admin.add("gone")
    admin.release("flow", {"1": 100})
    admin.open("flow")
    wait_until_serving(page)
    admin.server.api.delete("models/gone/").raise_for_status()
    expect(page.locator("#model-status")).to_have_text("failed")
    assert admin.get("flow").json()["serving"] == [2]


def test_a_name_that_is_taken_moves_no_alias_and_replaces_no_pipeline(admin, page):
    for amount in (1, 2):
        admin.add("named", amount)
    admin.release("named", {"1": 100}, "staging")
    admin.open("named")
    admin.click("Add an alias", "link")
    page.get_by_label("Version 2").fill("1")
    for name in ("staging", "staging", "default"):
        page.get_by_label("Name", exact=True).fill(name)
        admin.click("Release")
        expect(page.locator("#error")).to_contain_text(f"has an alias '{name}' already")
    page.get_by_label("Name", exact=True).fill("next")
    admin.click("Release")
    expect(page.locator("#aliases")).to_contain_text("next")
    page.get_by_role("row", name="next").get_by_role("link", name="Edit").click()
    admin.click("Delete the alias")
    expect(page.locator("#breaks")).to_contain_text("The alias 'next' of the model 'named' will")
    admin.click(SURE)
    expect(page.get_by_text("Deleted the alias next.")).to_be_visible()
    assert admin.get("named").json()["aliases"] == {"staging": {"1": 100}}

    admin.define("taken", "named")
    page.goto("/admin/registry/model/pipeline/")
    page.get_by_label("Name").fill("taken")
    admin.click("Save")
    expect(page.locator("#error")).to_contain_text("A pipeline named 'taken' exists already")
    assert admin.get("taken").json()["live"] == {"1": 100}


def test_after_a_canary_and_a_promotion_one_click_leaves_the_bad_version(admin, page):
    for amount in (1, 2):
        admin.add("canary", amount)
    for weights in ({"1": 100}, {"1": 80, "2": 20}, {"2": 100}):
        admin.release("canary", weights)
    admin.open("canary")
    expect(page.get_by_role("button", name="Roll back")).to_have_text(
        ["Roll back to 80% v1, 20% v2", "Roll back to v1"]
    )
    admin.click("Roll back to v1")
    expect(page.locator("#live")).to_have_text("v1")
    admin.server.api.delete("models/canary/aliases/default/").raise_for_status()
    expect(page.locator("#live")).to_have_text("v2")
    admin.click("Roll back to v1")
    expect(page.locator("#live")).to_have_text("v1")
    page.goto("/admin/registry/auditentry/?q=canary")
    expect(page.get_by_role("row", name="rolled back").first).to_contain_text("v2 → v1")

    page.set_viewport_size({"width": 375, "height": 800})
    admin.open("canary")
    admin.click("Compare", "link")
    for side in ("First", "Second"):
        expect(page.get_by_label(f"{side} version")).to_be_in_viewport(ratio=1)


def test_a_new_models_form_drops_other_kinds_settings_and_keeps_what_was_typed(admin, page):
    admin.server.api.post("models/", json={"name": "fresh"}).raise_for_status()
    admin.open("fresh")
    expect(page.get_by_label("Chat template")).to_be_visible()
    page.get_by_label("Description").fill("Typed meanwhile")
    admin.add("fresh")
    expect(page.get_by_label("Chat template")).to_be_hidden()
    expect(page.get_by_role("heading", name="Prompt lookup")).to_be_hidden()
    expect(page.get_by_label("Batch size", exact=True)).to_be_visible()
    admin.click("Save")
    expect(page.locator("#overview")).to_contain_text("Typed meanwhile")


def test_a_viewer_is_offered_only_pages_that_a_viewer_can_use(admin, page):
    for amount in (1, 2):
        admin.add("viewed", amount)
    user = {"username": "reader", "password": PASSWORD, "groups": ["viewer"]}
    admin.server.log_in().post("/api/users/", json=user).raise_for_status()
    cookies = admin.server.log_in(username="reader").cookies.items()
    page.context.add_cookies([{"name": k, "value": v, "url": admin.server.url} for k, v in cookies])
    admin.open("viewed")
    wait_until_serving(page)
    expect(page.locator("#content").get_by_role("link")).to_have_text(
        ["Quality", "Compare", "Version 2", "Version 1", "All"]
    )
    expect(page.locator("#content form").get_by_role("button")).to_have_count(0)
    expect(page.get_by_text("Max batch size")).to_be_visible()
    page.goto(page.url.replace("/change/", "/tune/"))
    expect(page.get_by_text("may see tunings, but not start one")).to_be_visible()
