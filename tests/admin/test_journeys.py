"""The admin from end to end, as a person goes through it."""

import re
import subprocess
import sys

import numpy as np
import pytest

from tests import classifiers, encoders, language_models, models
from tests.admin.pages import expect, upload, wait_until_serving
from tests.end_to_end.test_access import bearer
from tests.server import KEY, PASSWORD, Server, environment, tensor, wait_for

pytestmark = pytest.mark.full

MARKUP = "<img src=x onerror=alert(1)>"


@pytest.fixture(scope="module")
def default_server(tmp_path_factory):
    """It asks for keys, so the playground works only if its token does."""
    with Server(tmp_path_factory.mktemp("data"), "--require_key") as server:
        server.http.headers.update(bearer(KEY))
        yield server


def click(page, name, role="button"):
    page.get_by_role(role, name=name, exact=True).click()


def open_model(page, server, name, files, **settings):
    server.serve(name, files, **settings)
    page.goto(f"/admin/registry/model/?q={name}")
    page.locator("#result_list").get_by_role("link", name=name, exact=True).click()


def pasted(page):
    """What each of the page's snippets prints."""
    curl, python = (page.locator(f"#{each}").text_content() for each in ("curl", "python"))
    variables = environment(VINOTECA_API_KEY=KEY)
    commands = (["sh", "-c", curl.replace("curl", "curl -sf", 1)], [sys.executable, "-c", python])
    return [subprocess.check_output(each, env=variables, encoding="utf-8") for each in commands]


def choose_image(page, path):
    with page.expect_file_chooser() as chooser:
        click(page, "Choose an image")
    chooser.value.set_files(path)


def test_upload_watch_try_canary_promote_and_roll_back(page, default_server, tmp_path):
    def answers():
        return {default_server.predict("sales", [[0] * 4])[0] for _ in range(60)}

    def release(link, expected):
        click(page, link, "link")
        click(page, "Release")
        expect(page.locator("#live")).to_have_text(expected)

    expect(page.get_by_text("No models yet")).to_be_visible()
    upload(page, "sales", models.save(models.adder(1), tmp_path))
    wait_until_serving(page)
    click(page, "Send")
    expect(page.locator(".vino-outcome")).to_contain_text("2, 2, 2, 2")
    curl, python = pasted(page)
    assert ("[2.0,2.0,2.0,2.0]" in curl, "[[2. 2. 2. 2.]]" in python) == (True, True)

    page.get_by_label("Require promotion").check()
    click(page, "Save")
    expect(page.get_by_text("Uploads wait for promotion.")).to_be_visible()
    default_server.upload("sales", models.save(models.adder(2), tmp_path))
    page.get_by_label("Version to try").select_option("2")  # It appears with no reload.
    click(page, "Send")
    expect(page.locator(".vino-outcome")).to_contain_text("3, 3, 3, 3")
    assert answers() == {1}

    release("Canary", "90% v1, 10% v2")
    wait_for(lambda: answers() == {1, 2})
    click(page, "Compare", "link")
    expect(page.locator("#breaks")).to_contain_text("Version 2 takes every request")
    page.go_back()
    page.get_by_role("link", name="Promote").first.click()
    click(page, "Release")
    wait_for(lambda: answers() == {2})
    click(page, "Roll back to 90% v1, 10% v2")
    click(page, "Roll back to v1")
    expect(page.locator("#was-live tbody tr")).to_have_count(5)
    wait_for(lambda: answers() == {1})

    page.goto("/admin/")
    expect(page.locator("#rate")).not_to_have_text("0")
    expect(page.locator("#models")).to_contain_text("v1 on CPU")
    drawn = "Chart.getChart(document.querySelector('canvas')).data.datasets[0].data.some(p => p.y)"
    page.wait_for_function(drawn)


def test_a_job_is_followed_across_a_reload_and_retried(page, default_server, tmp_path):
    default_server.upload("crash", models.save(models.crasher(), tmp_path))
    click(page, "Check of crash version 1", "link")
    for _ in range(2):
        expect(page.locator("#job-state")).to_have_text("failed")
        expect(page.locator("#job-log")).to_contain_text("Compiling for CPU")
        page.reload()
    first = page.url
    click(page, "Retry")
    expect(page).not_to_have_url(first)
    expect(page.locator("#job-log")).to_contain_text("Reading the model")


def test_a_chat_streams_as_text_and_can_be_stopped(page, default_server, tmp_path):
    template = "{% for message in messages %}{{ message.content }}{% endfor %}"
    scripts = {"hi": ["Hello ", MARKUP]}
    open_model(
        page,
        default_server,
        "echo",
        [language_models.parrot(tmp_path / "p.gguf", scripts, template)],
    )
    page.get_by_label("Message", exact=True).fill("[hi]")
    page.keyboard.press("Enter")
    expect(page.locator(".vino-answer")).to_have_text(f"Hello {MARKUP}")
    expect(page.locator(".vino-transcript")).to_contain_text(
        re.compile(r"First token in \d+ ms.* 3 tokens")
    )
    assert "[DONE]" in pasted(page)[0]

    open_model(
        page, default_server, "talk", [language_models.babbler(tmp_path / "b.gguf", context=60_000)]
    )
    page.get_by_text("Sampling").click()
    page.get_by_label("Temperature").fill("0")
    page.get_by_label("Max tokens").fill("50000")
    page.get_by_label("Message", exact=True).fill("Go on")
    click(page, "Send")
    expect(page.locator(".vino-transcript")).to_contain_text("tokens/s")
    click(page, "Stop")
    expect(page.locator(".vino-transcript")).to_contain_text(re.compile("tokens/s.* stopped"))
    wait_for(lambda: default_server.metric("ovms_requests_fail", name="talk", method="Stream"))


def test_an_image_gets_its_labels_or_becomes_a_tensor(page, default_server, tmp_path):
    from PIL import Image

    Image.new("RGB", (30, 20), (0, 255, 0)).save(picture := tmp_path / "green.png")
    folder = classifiers.colours(tmp_path / "colours")
    (folder / "labels.txt").write_text(f"red\n{MARKUP}\nblue\n")
    open_model(page, default_server, "colours", folder)
    choose_image(page, picture)
    expect(page.locator(".vino-bars li").first).to_contain_text(MARKUP)
    assert all("probability" in printed for printed in pasted(page))
    click(page, "Tensors")
    choose_image(page, picture)
    expect(page.locator(".vino-outcome pre")).to_contain_text("0, 1, 0")


def test_a_large_tensor_is_filled_in_and_its_classes_are_named(page, default_server, tmp_path):
    files = models.save(models.adder(np.arange(100), (1, 100)), tmp_path)
    (labels := tmp_path / "labels.txt").write_text("\n".join(f"class {n}" for n in range(100)))
    open_model(page, default_server, "wide", [*files, labels])
    click(page, "Send")
    expect(page.locator(".vino-bars li").first).to_have_text("class 9963.2%")
    assert all("100." in printed for printed in pasted(page))


@pytest.mark.parametrize("make", [encoders.embedder, encoders.reranker])
def test_a_few_texts_get_their_scores(page, default_server, tmp_path, make):
    open_model(page, default_server, make.__name__, make(tmp_path / "model"), truncate=True)
    page.get_by_label("Query").fill("a b")
    page.get_by_label("Texts, one on each line").fill(f"a b\n\n{MARKUP}")
    click(page, "Score")
    expect(page.locator(".vino-bars li")).to_have_count(2)
    expect(page.locator(".vino-bars")).to_contain_text(MARKUP)
    assert all(pasted(page))


def test_a_key_is_created_used_and_revoked(page, default_server, tmp_path):
    def status():
        return default_server.infer(
            "keyed", tensor("x", [[0] * 4]), headers=bearer(key)
        ).status_code

    default_server.serve("keyed", models.save(models.adder(1), tmp_path))
    page.goto("/admin/registry/apikey/add/")
    page.locator("#id_name").fill(MARKUP)
    page.locator("#id_models").fill("keyed")
    page.locator("#id_days").fill("30")
    click(page, "Save")
    key = page.locator("#new-key").text_content()
    wait_for(lambda: status() == 200)
    click(page, "Done", "link")
    assert key not in page.content()
    click(page, MARKUP, "link")
    page.get_by_role("link", name="Revoke API key").click()
    page.get_by_role("button", name=re.compile("Yes")).click()
    wait_for(lambda: status() == 401, seconds=2)


def test_a_viewer_sees_a_model_and_is_offered_no_change(page, default_server, tmp_path):
    user = {"username": "guest", "password": PASSWORD, "groups": ["viewer"]}
    default_server.log_in().post("/api/users/", json=user).raise_for_status()
    cookies = default_server.log_in(username="guest").cookies.items()
    page.context.add_cookies(
        [{"name": k, "value": v, "url": default_server.url} for k, v in cookies]
    )
    open_model(page, default_server, "seen", models.save(models.adder(1), tmp_path))
    wait_until_serving(page)
    for words in ("Playground", "Reload", "Upload a version", "Add an alias", "API keys"):
        expect(page.get_by_text(words, exact=True)).to_have_count(0)
