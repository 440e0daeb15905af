"""From a test set to a guarded release, in a browser."""

import pytest

from tests import classifiers, models
from tests.admin.pages import expect
from tests.quality import files
from tests.quality.test_serving import traffic
from tests.registry.conftest import MARKUP

pytestmark = pytest.mark.full


def test_a_wrong_version_is_held_and_a_right_one_is_rolled_out(page, default_server, tmp_path):
    server, press = default_server, lambda name: page.get_by_role("button", name=name).click()
    follow = lambda name: page.get_by_role("link", name=name).first.click()  # noqa: E731
    server.serve("colours", classifiers.colours(tmp_path / "1"))
    server.change("colours", require_promotion=True, capture_percent=100)
    page.goto("/admin/registry/model/")
    follow("colours")
    follow("Quality")

    (table := tmp_path / "a.csv").write_text("text,label\na,b\n")
    page.get_by_label("File").set_input_files(table)
    press("Add the test set")
    expect(page.get_by_role("alert")).to_contain_text("Row 2: The model takes no row of a table")
    page.get_by_label("File").set_input_files(
        files.photos(tmp_path / "a.zip", "red", "green", "blue")
    )
    press("Add the test set")
    page.locator("#gate").get_by_label("Test set").select_option("golden")
    page.get_by_label("Least accuracy").fill("90")
    press("Save the gate")
    expect(page.get_by_label("Least accuracy")).to_have_value("90")

    follow("← colours")
    bgr = classifiers.colours(tmp_path / "2", last=lambda x: models.ops.gather(x, [2, 1, 0], 1))
    server.upload("colours", bgr).raise_for_status()
    expect(page.locator("#model-problem")).to_contain_text(
        "Version 2 is held. Its accuracy is 33.3%"
    )
    follow("See why")
    expect(page.locator(".vino-example")).to_have_count(2)
    expect(page.locator(".vino-example").first).to_contain_text("Version 2red")
    expect(page.locator(".vino-example img").first).to_have_js_property("naturalHeight", 30)
    follow("Promote anyway")
    press("Release")
    expect(page.locator("#error")).to_contain_text("Give a reason")

    follow("colours")
    server.upload("colours", classifiers.colours(tmp_path / "3", note=1)).raise_for_status()
    follow("Roll out")
    for label, value in {
        "Steps": "50",
        "Seconds in a step": "0",
        "Requests in a step": "9",
    }.items():
        page.get_by_label(label).fill(value)
    press("Start the rollout")
    body = {"model": "colours", "images": classifiers.plain("red"), "user": MARKUP}
    with traffic(lambda: server.http.post("/v1/classify", json=body)) as replies:
        expect(page.locator("#rollout")).to_contain_text("It passed every step.")

    follow("Requests")
    page.locator("#searchbar").fill(request_id := replies[0].headers["x-request-id"])
    page.keyboard.press("Enter")
    expect(page.locator("#result_list tbody tr")).to_have_count(1)
    follow(request_id)
    expect(page.locator("#sent")).to_contain_text(MARKUP)
    page.get_by_label("Version").select_option("2")
    press("Replay")
    expect(page.locator(".vino-example")).to_contain_text("Version 2blue")
