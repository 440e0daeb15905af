"""The ways in: the Upload and Pull pages, and Try it out on the OpenAPI page."""

import json
import pickle
import subprocess
import sys
from contextlib import closing

import pytest

from tests import models
from tests.admin.pages import expect, wait_until_serving
from tests.hub import Hub
from tests.server import Server, alive, environment, wait_for

pytestmark = [pytest.mark.full, pytest.mark.xdist_group("intake")]


@pytest.fixture(scope="module")
def hub():
    with closing(Hub()) as hub:
        yield hub


@pytest.fixture(scope="module")
def default_server(hub, tmp_path_factory):
    root = tmp_path_factory.mktemp("intake")
    variables = {"HF_ENDPOINT": hub.url, "HF_HOME": str(root / "home"), "HF_TOKEN": ""}
    with Server(root / "data", **variables) as server:
        yield server


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def versions(server, name):
    return server.api.get(f"models/{name}/versions/").json()["results"]


def forgive_refusals(page, count):
    assert [fault[-17:] for fault in page.faults] == ["400 (Bad Request)"] * count
    page.faults.clear()


def test_a_refused_file_gives_way_to_the_next_choice(page, default_server, tmp_path):
    (tmp_path / "forest.pkl").write_bytes(pickle.dumps("sklearn.ensemble"))
    (tmp_path / "empty.onnx").touch()
    page.goto("/admin/registry/model/add/")
    page.set_input_files("#files", tmp_path / "forest.pkl")
    press(page, "Upload")
    expect(page.locator("#error")).to_contain_text("'forest.pkl' is a pickled scikit-learn model")
    expect(page.locator("#export-lines")).to_contain_text("joblib.load('forest.pkl')")

    page.set_input_files("#files", tmp_path / "empty.onnx")
    expect(page.locator("#dropped")).to_contain_text("forest.pkl")
    press(page, "Upload")
    expect(page.locator("#error")).to_contain_text("'empty.onnx' is empty")
    forgive_refusals(page, 2)

    page.set_input_files("#files", models.linear_onnx(tmp_path / "right.onnx"))
    press(page, "Upload")
    wait_until_serving(page)
    assert [list(each["files"]) for each in versions(default_server, "right")] == [["right.onnx"]]


def test_an_upload_asks_before_it_takes_over_a_name(page, default_server, tmp_path):
    default_server.serve("taken", models.save(models.adder(1), tmp_path))
    page.goto("/admin/registry/model/add/")
    page.set_input_files("#files", models.save(models.adder(2), tmp_path))
    name = page.get_by_label("Model name")
    for wrong, words in [("  ", "Give the model a name"), ("..", "'..' is not a valid name")]:
        name.fill(wrong)
        press(page, "Upload")
        expect(page.locator("#error")).to_contain_text(words)

    name.fill("taken")
    name.press("Enter")
    expect(page.locator("#taken")).to_contain_text("version 2, and would replace the live v1")
    assert len(versions(default_server, "taken")) == 1
    press(page, "Add version 2")
    wait_until_serving(page)
    assert default_server.settled("models/taken/versions/2/")["serving"]


def test_notes_and_tags_go_with_an_upload_whose_files_can_be_downloaded(
    page, default_server, tmp_path
):
    page.goto("/admin/registry/model/add/")
    page.set_input_files("#files", graph := models.linear_onnx(tmp_path / "noted.onnx"))
    page.get_by_text("Notes, tags and metrics").click()
    page.get_by_label("Notes").fill("Trained on March")
    page.get_by_label("Tags").fill("git_sha=4f2a9c1")
    page.get_by_label("Metrics").fill("f1=high")
    press(page, "Upload")
    expect(page.locator("#error")).to_contain_text("Metrics: The metric 'f1' must be a finite")
    page.get_by_label("Metrics").fill("f1=0.9")
    press(page, "Upload")
    expect(page.locator("#versions")).to_contain_text("Trained on March git_sha=4f2a9c1 f1=0.9")

    page.get_by_role("link", name="Version 1", exact=True).click()
    expect(page.get_by_text("Trained on March")).to_be_visible()
    with page.expect_download() as download:
        page.get_by_role("link", name="noted.onnx").click()
    assert download.value.path().read_bytes() == graph.read_bytes()


def test_a_pull_keeps_its_options_and_asks_before_it_takes_over_a_name(
    page, default_server, hub, tmp_path
):
    for release in ("old", "new"):
        for file in ("model.onnx", "small.onnx"):
            models.linear_onnx(tmp_path / release / file)
    hub.cards["team/linear"] = {"cardData": {"license": "mit"}}
    hub.publish("team/linear", tmp_path / "old")
    hub.publish("team/linear", tmp_path / "old", branch="stable")
    page.goto("/admin/registry/model/pull/")
    page.get_by_label("Repository").fill("huggingface.co/team/linear/blob/stable/small.onnx")
    page.get_by_text("Notes, tags and metrics").click()
    page.get_by_label("Tags").fill("why=baseline")
    press(page, "Pull")
    wait_until_serving(page)
    expect(page.locator("#versions")).to_contain_text("licence mit")
    expect(page.locator("#versions")).to_contain_text("why=baseline")

    commit = hub.publish("team/linear", tmp_path / "new", branch="stable")
    page.get_by_role("link", name="Pull a version").click()
    expect(page.get_by_label("Revision")).to_have_value("stable")
    expect(page.get_by_label("File", exact=True)).to_have_value("small.onnx")
    press(page, "Pull")
    expect(page.get_by_text(f"from team/linear at {commit[:12]} (stable)")).to_be_visible()
    expect(page.get_by_text("file small.onnx")).to_have_count(2)
    assert default_server.settled("models/team/linear/versions/2/")["entry"] == "small.onnx"

    page.goto("/admin/registry/model/pull/")
    page.get_by_label("Repository").fill("team/linear")
    press(page, "Pull")
    expect(page.locator("#taken")).to_contain_text("version 3, and would replace the live v2")
    assert len(versions(default_server, "team/linear")) == 2
    press(page, "Add version 3")
    wait_until_serving(page)
    assert len(versions(default_server, "team/linear")) == 3


def test_a_download_is_stopped_from_the_models_page_and_retried(
    page, default_server, hub, tmp_path
):
    models.linear_onnx(tmp_path / "model.onnx")
    hub.publish("team/slow", tmp_path)
    hub.trouble = lambda method, path, _: method == "GET" and path.endswith(".onnx") and "stall"
    try:
        page.goto("/admin/registry/model/pull/")
        page.get_by_label("Repository").fill("team/slow")
        press(page, "Pull")
        expect(page.locator(".vino-job")).to_contain_text("Downloading")
        (child,) = default_server.processes("downloader")
        press(page, "Stop")
        expect(page.locator("#job-state")).to_have_text("stopped")
        expect(page.get_by_text("Stopped by admin.")).to_be_visible()
        wait_for(lambda: not alive(child))
    finally:
        hub.trouble = None
    press(page, "Retry")
    expect(page.locator("#job-state")).to_have_text("succeeded")
    assert default_server.settled("models/team/slow/")["serving"] == [1]


@pytest.mark.release  # Swagger UI takes minutes over this many examples.
def test_every_example_of_the_api_page_works_as_it_is(page, default_server, hub, tmp_path):
    graph = models.linear_onnx(tmp_path / "model.onnx")
    hub.publish("Xenova/all-MiniLM-L6-v2", tmp_path)
    # The examples name the first model that serves, and earlier tests have left some.
    for other in default_server.api.get("models/").json()["results"]:
        default_server.api.patch(f"models/{other['name']}/", json={"enabled": False})
    default_server.serve("sample", [graph])
    default_server.change("sample", require_promotion=True, capture_percent=100)
    default_server.add("sample", models.save(models.adder(1), tmp_path))
    default_server.predict("sample/versions/2", [[1, 2, 3, 4]])
    (entry,) = wait_for(lambda: default_server.api.get("requests/?model=sample").json()["results"])
    (examples := tmp_path / "set.jsonl").write_text('{"request": {"inputs": []}}')
    schema = page.request.get("/api/schema/?format=json").json()
    with_bodies = {
        operation["operationId"]
        for path in schema["paths"].values()
        for operation in path.values()
        if "requestBody" in operation
    }
    parameters = {
        "models_create": {},
        "models_versions_create": {"name": "my-model"},
        "models_partial_update": {"name": "sample"},
        "models_versions_partial_update": {"name": "sample", "number": "1"},
        "models_aliases_update": {"name": "sample", "alias": "stable"},
        "pipelines_update": {"name": "my-pipeline"},
        "pulls_create": {},
        "keys_create": {},
        "users_create": {},
        "users_partial_update": {"id": "2"},
        **{f"{name}_create": {} for name in ("test_sets", "evaluations", "shadows", "rollouts")},
        **{f"requests_{verb}_create": {"id": str(entry["id"])} for verb in ("replay", "keep")},
        "optimizations_create": {},
        "webhook_update": {},
        "tunings_create": {},
    }
    assert parameters.keys() == with_bodies

    page.goto("/api/")
    for operation, values in parameters.items():
        block = page.locator(f".opblock[id$='-{operation}']")
        block.locator(".opblock-summary-control").click()
        block.get_by_role("button", name="Try it out").click()
        for name, value in values.items():
            block.locator(f"[data-param-name='{name}'] input").fill(value)
        if operation == "models_versions_create":
            block.locator("input[type=file]").set_input_files(graph)
        if operation == "test_sets_create":
            block.locator("input[type=file]").set_input_files(examples)
        with page.expect_response(lambda response: response.request.method != "GET") as reply:
            block.get_by_role("button", name="Execute").click()
        assert reply.value.ok, (operation, reply.value.text())
        block.locator(".opblock-summary-control").click()
    default_server.api.post(f"tunings/{reply.value.json()['id']}/stop/")
    assert list(versions(default_server, "my-model")[0]["files"]) == ["model.onnx"]

    page.get_by_role("link", name="Back to the admin").click()
    expect(page.get_by_role("link", name="Dashboard")).to_be_visible()


def test_an_upload_with_an_unknown_field_is_refused(default_server, tmp_path):
    graph = models.linear_onnx(tmp_path / "model.onnx")
    refused = default_server.upload("strict", [graph], weights_format="int8")
    assert (refused.status_code, refused.json()["code"]) == (400, "invalid")
    assert list(refused.json()["fields"]) == ["weights_format"]
    assert default_server.api.get("models/strict/").status_code == 404


_SAVE_AND_EXPORT = """
import json, os, sys, pathlib, tempfile, torch
sys.modules["openvino_telemetry"] = None
from registry.errors import Rejected
from registry.importers import Incoming, Limits, build_package

net = torch.nn.Sequential(torch.nn.AdaptiveAvgPool2d(1), torch.nn.Flatten()).eval()
picture = torch.arange(3.0).reshape(1, 3, 1, 1).repeat(1, 1, 224, 224)
torch.jit.save(torch.jit.trace(net, picture), "it's.pt")
torch.export.save(torch.export.export(net, (picture,)), "net.pt2")
for name in ("it's.pt", "net.pt2"):
    try:
        scratch = pathlib.Path(tempfile.mkdtemp(dir="."))
        build_package([Incoming(name, pathlib.Path(name))], scratch, Limits(1 << 30))
    except Rejected as error:
        text, lines = str(error).split("\\n\\n")
    exec(lines, {})
    import openvino
    means = openvino.compile_model("model.xml", "CPU")(picture.numpy())[0]
    print(json.dumps([text.partition(",")[0], means.round(2).tolist()]))
    os.remove("model.xml"), os.remove("model.bin")
"""


def test_the_lines_in_a_refusal_export_pytorchs_own_files(tmp_path):
    command = [sys.executable, "-c", _SAVE_AND_EXPORT]
    output = subprocess.check_output(command, cwd=tmp_path, env=environment(CI="true"))
    assert list(map(json.loads, output.splitlines())) == [
        ["'it's.pt' is a TorchScript model", [[0, 1, 2]]],
        ["'net.pt2' is a program from torch.export", [[0, 1, 2]]],
    ]
