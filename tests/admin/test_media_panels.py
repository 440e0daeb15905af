"""The playground's panels for speech, images and tasks, and the snippets beside them."""

import base64
import subprocess
import sys

import numpy as np
import pytest

from tests import classifiers, genai_models, onnx_models, task_models
from tests.admin.pages import expect
from tests.protocols.test_tasks import ANCHORS
from tests.server import environment
from tests.sounds import LOW, audio_file, tone

pytestmark = pytest.mark.full

PHOTO = {
    "name": "photo.jpg",
    "mimeType": "image/png",
    "buffer": base64.b64decode(classifiers.plain("red", (128, 64))),
}
SPEECH = {"name": "speech.mp3", "mimeType": "audio/wav", "buffer": audio_file(tone(LOW, 3))}


@pytest.fixture(scope="module")
def models(default_server, tmp_path_factory):
    root = tmp_path_factory.mktemp("models")
    base = genai_models.language_model(root / "base")
    folders = {
        name: getattr(genai_models, name)(root / name, base)
        for name in ("whisper", "llava", "stable_diffusion")
    }
    folders |= {
        name: getattr(task_models, name)(root / name)
        for name in ("tagger", "reader", "image_encoder")
    }
    folders["yolo"] = task_models.yolo(root / "yolo", np.transpose(ANCHORS))
    folders["piper"] = onnx_models.piper(root / "piper").parent
    for name, folder in folders.items():
        default_server.upload(name, folder).raise_for_status()
    for name in folders:
        assert default_server.settled(f"models/{name}/")["serving"] == [1]


@pytest.fixture
def visit(page, models, tmp_path):
    """Opens a model's page, and runs its snippets. Returns the playground and what they printed."""
    for file in (PHOTO, SPEECH):
        (tmp_path / file["name"]).write_bytes(file["buffer"])

    def visit(name):
        page.goto("/admin/registry/model/")
        page.get_by_role("link", name=name, exact=True).first.click()
        playground = page.locator("#playground")
        expect(playground).to_be_visible()
        snippets = page.locator("pre").all_text_contents()
        curl = next(text for text in snippets if text.startswith("curl"))
        python = next(text for text in snippets if "# pip install" in text)
        options = {"cwd": tmp_path, "text": True, "env": environment()}
        commands = (["sh", "-c", f"{curl} --fail --silent"], [sys.executable, "-c", python])
        return playground, [subprocess.check_output(command, **options) for command in commands]

    return visit


def choose(page, button, file):
    with page.expect_file_chooser() as chooser:
        page.get_by_role("button", name=button).click()
    chooser.value.set_files(file)


def test_audio_is_chosen_or_recorded_and_transcribed(page, visit):
    playground, printed = visit("whisper")
    assert all("red wine" in text for text in printed)
    choose(page, "Choose a file", SPEECH)
    expect(playground.locator(".vino-outcome")).to_contain_text("0:00.0 Red!!")
    playground.get_by_role("button", name="Record").click()
    expect(playground.locator(".vino-outcome")).to_contain_text("Recording")
    page.wait_for_timeout(1200)  # The browser's stand-in for a microphone beeps once a second.
    playground.get_by_role("button", name="Stop recording").click()
    expect(playground.locator(".vino-outcome")).to_contain_text("!!")


def test_speech_is_played(page, visit, tmp_path):
    playground, _ = visit("piper")
    assert (tmp_path / "speech.mp3").read_bytes().startswith(b"ID3")
    playground.get_by_role("button", name="Speak").click()
    page.wait_for_function("document.querySelector('#playground audio')?.currentTime > 0")


def test_an_image_is_made_and_another_is_attached_to_a_chat(page, visit, tmp_path):
    playground, _ = visit("stable_diffusion")
    assert (tmp_path / "image.png").read_bytes().startswith(b"\x89PNG")
    playground.get_by_role("button", name="Generate").click()
    expect(playground.locator(".vino-picture img")).to_have_js_property("naturalWidth", 16)

    playground, _ = visit("llava")
    choose(page, "Attach images", PHOTO)
    expect(playground.get_by_role("button", name="1 attached")).to_be_visible()
    playground.get_by_label("Message", exact=True).fill("Which wine?")
    with page.expect_request("**/chat/completions") as sent:
        playground.get_by_role("button", name="Send").click()
    assert sent.value.post_data_json["messages"][0]["content"][0]["type"] == "image_url"
    expect(playground.locator(".vino-turn").last).to_contain_text("First token")


def test_entities_and_answers_are_marked(visit):
    playground, _ = visit("tagger")
    playground.get_by_label("Text").fill("🍷 <b> p q a c")
    playground.get_by_role("button", name="Find entities").click()
    expect(playground.locator("mark")).to_have_text(["p qPER", "cLOC"])
    expect(playground.locator(".vino-marked")).to_contain_text("🍷 <b> ")

    playground, printed = visit("reader")
    assert all("score" in text for text in printed)
    playground.get_by_label("Question").fill("q")  # The model reads few tokens at once.
    playground.get_by_label("Context").fill("a s x e b")
    playground.get_by_role("button", name="Find the answer").click()
    expect(playground.locator("mark")).to_have_text("s x eAnswer")


def test_boxes_are_drawn_and_images_compared(page, visit):
    playground, printed = visit("yolo")
    assert all("glass" in text for text in printed)
    choose(page, "Choose an image", PHOTO)
    expect(playground.locator(".vino-box")).to_have_text(["glass", "cook's knife"])
    image, box = (
        playground.locator(each).first.bounding_box() for each in (".vino-picture img", ".vino-box")
    )
    assert (box["x"] - image["x"], box["y"] - image["y"], box["width"], box["height"]) == (
        32,
        16,
        64,
        32,
    )

    playground, _ = visit("image_encoder")
    choose(page, "Choose an image", PHOTO)
    expect(playground.locator(".vino-outcome")).to_contain_text("3 dimensions")
    choose(page, "Choose an image", PHOTO)
    expect(playground.locator(".vino-bars")).to_have_text("photo.jpg1.000")
