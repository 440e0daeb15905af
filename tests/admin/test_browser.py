import re
import shutil
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
import tritonclient.http as triton
from tritonclient.utils import InferenceServerException, np_to_triton_dtype

from inference.engine.runtime import core
from tests import models
from tests.admin.pages import expect, upload, wait_until_serving
from tests.server import environment

pytestmark = pytest.mark.full

DOCS = Path(__file__).parents[2] / "docs"


def infer(server, name, arrays):
    inputs = [
        triton.InferInput(key, list(a.shape), np_to_triton_dtype(a.dtype)).set_data_from_numpy(a)
        for key, a in arrays.items()
    ]
    with closing(triton.InferenceServerClient(f"127.0.0.1:{server.port}")) as client:
        return client.infer(name, inputs)


def directly(path, arrays):
    return core().compile_model(path, "CPU")(arrays)[0]


@pytest.mark.release
def test_resnet_exported_as_the_docs_say_matches_openvino(page, default_server, tmp_path):
    snippet = re.search(r"```python\n(.*?)```", (DOCS / "models.md").read_text("utf-8"), re.S)[1]
    quiet = environment(CI="true", OPENVINO_TELEMETRY_OPTOUT="1")
    script = f"import sys; sys.modules['openvino_telemetry'] = None\n{snippet}"
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, env=quiet, check=True)

    upload(page, "microsoft/resnet-50", tmp_path / "resnet", into="#folder")
    wait_until_serving(page)
    expect(page.locator("#calling")).to_contain_text("Waiting requests are batched")

    images = {"pixel_values": np.random.default_rng(0).standard_normal((2, 3, 224, 224), "f")}
    logits = infer(default_server, "microsoft/resnet-50", images).as_numpy("logits")
    assert logits.shape == (2, 1000)
    np.testing.assert_allclose(logits, directly(tmp_path / "resnet/model.xml", images), atol=1e-4)


@pytest.mark.release
def test_minilm_as_onnx_matches_openvino(page, default_server, tmp_path):
    from huggingface_hub import hf_hub_download
    from tokenizers import Tokenizer

    repository = "Xenova/all-MiniLM-L6-v2"
    path = shutil.copy(hf_hub_download(repository, "onnx/model.onnx"), tmp_path / "model.onnx")
    upload(page, "minilm", path)
    wait_until_serving(page)
    expect(page.locator("#calling")).to_contain_text("Waiting requests are batched")

    tokenizer = Tokenizer.from_file(hf_hub_download(repository, "tokenizer.json"))
    texts = tokenizer.encode_batch(["A glass of red wine.", "Which shelf holds the Rioja?"])
    tokens = {
        "input_ids": np.int64([text.ids for text in texts]),
        "attention_mask": np.int64([text.attention_mask for text in texts]),
        "token_type_ids": np.int64([text.type_ids for text in texts]),
    }
    expected = directly(path, tokens)
    for _ in range(2):  # Before and after a text that is too long for the model.
        states = infer(default_server, "minilm", tokens).as_numpy("last_hidden_state")
        np.testing.assert_allclose(states, expected, atol=1e-4)
        with pytest.raises(InferenceServerException, match=r"\[400\].*\[1, 600\]"):
            infer(default_server, "minilm", dict.fromkeys(tokens, np.ones((1, 600), np.int64)))


def test_a_refused_upload_can_be_completed_in_place(page, tmp_path):
    graph, weights = models.save(models.adder(1), tmp_path)
    upload(page, "completed", graph)
    expect(page.locator("#error")).to_contain_text("'model.bin', which is missing")
    assert [fault[-17:] for fault in page.faults] == ["400 (Bad Request)"]
    page.faults.clear()
    page.set_input_files("#files", weights)
    page.get_by_role("button", name="Upload", exact=True).click()
    wait_until_serving(page)

    curl = page.locator("#curl").text_content()
    assert b'"data":[2.0,2.0,2.0,2.0]' in subprocess.check_output(curl, shell=True)


def test_an_upload_shows_its_progress_and_can_be_cancelled(page, default_server, tmp_path):
    (tmp_path / "slow.onnx").write_bytes(bytes(20_000_000))
    slow = {"offline": False, "latency": 0, "downloadThroughput": -1, "uploadThroughput": 1_000_000}
    page.context.new_cdp_session(page).send("Network.emulateNetworkConditions", slow)
    upload(page, "cancelled", tmp_path / "slow.onnx")
    page.wait_for_function("(v = document.getElementById('progress').value) > 0 && v < 1")
    expect(page.locator("#progress-text")).to_contain_text("of 19.1 MB")

    page.get_by_role("button", name="Cancel").click()
    expect(page.locator("#sending")).to_be_hidden()
    assert default_server.api.get("models/cancelled/").status_code == 404


def test_editing_settings_reloads_and_a_failure_shows_beside_the_model(
    page, default_server, tmp_path
):
    def save(**fields):
        for name, text in fields.items():
            page.locator(f"#id_{name}").fill(text)
        page.get_by_role("button", name="Save", exact=True).click()
        expect(page.get_by_text("Settings saved.")).to_be_visible()
        wait_until_serving(page)

    upload(page, "edited", models.save(models.adder(1), tmp_path))
    wait_until_serving(page)
    save(target_device="GPU.57")
    expect(page.locator("#model-problem")).to_contain_text("No worker has GPU.57")
    assert default_server.predict("edited", [[0] * 4]) == [1] * 4

    default_server.change("edited", max_queue_size=7)  # Someone else, while the page is open.
    save(target_device="CPU", shape="(1:8,2)")
    expect(page.locator("#id_max_queue_size")).to_have_value("7")
    expect(page.locator("#calling")).to_contain_text("[1:8, 2]")
    expect(page.locator("#model-problem")).to_have_count(0)
    assert default_server.predict("edited", [[0] * 2]) == [1] * 2

    page.get_by_role("button", name="Reload").click()
    expect(page.get_by_text("Reloading edited.")).to_be_visible()
    wait_until_serving(page)


def test_a_tuning_is_plotted_and_its_winner_applied_on_a_click(page, default_server, tmp_path):
    upload(page, "tuned", models.save(models.adder(1), tmp_path))
    wait_until_serving(page)
    # A lone client waits in full, so the winner does not depend on the machine.
    default_server.change("tuned", batch_wait_ms=150)
    page.get_by_role("link", name="Tune", exact=True).click()
    page.get_by_label("Time budget").fill("1")
    page.get_by_role("button", name="Start tuning").click()
    expect(page.locator("#verdict")).to_contain_text("cuts the median latency")
    expect(page.locator("#tuning svg circle").first).to_be_visible()
    assert default_server.api.get("models/tuned/").json()["batch_wait_ms"] == 150

    page.get_by_role("button", name="Apply").click()
    expect(page.get_by_text("The winner's settings are saved.")).to_be_visible()
    assert default_server.settled("models/tuned/")["batch_wait_ms"] == 0


def test_the_openapi_page_lists_the_routes(page):
    page.get_by_role("link", name="REST API").click()
    expect(page.locator("[data-path='/api/models/{name}/versions/']")).to_have_count(2)
