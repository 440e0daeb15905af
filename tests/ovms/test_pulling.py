"""OVMS's flags that pull into a folder, list it and edit a config file, with a hub on loopback."""

import json
import shutil
from contextlib import closing

import numpy as np
import pytest
import tritonclient.grpc as triton
from click.testing import CliRunner

from registry.ovms.graph.reading import read_graph
from registry.ovms.graph.writing import write_graph
from tests import encoders, language_models, models
from tests.chats import user
from tests.hub import Hub
from tests.ovms.files import graph, look, put, touch
from tests.ovms.test_serving import Bare
from tests.server import run
from vinoteca.cli import main


@pytest.fixture
def hub():
    with closing(Hub()) as hub:
        yield hub


@pytest.fixture
def variables(hub, tmp_path):
    return {"HF_ENDPOINT": hub.url, "HF_HOME": str(tmp_path / "home"), "HF_TOKEN": ""}


def invoke(*flags, **variables):
    return CliRunner().invoke(main, list(map(str, flags)), env=variables)


@pytest.mark.full
def test_a_source_model_is_pulled_once_and_served(hub, variables, tmp_path):
    (tmp_path / "repository").mkdir()
    for name in ("tiny-F16.gguf", "other.gguf"):
        language_models.babbler(tmp_path / "repository" / name)
    hub.publish("team/tiny", tmp_path / "repository")
    flags = ["--source_model", "team/tiny", "--model_repository_path", tmp_path / "models"]
    with Bare(tmp_path / "data", *flags, **variables) as server:
        body = {"model": "team/tiny", "messages": user("hi"), "max_tokens": 2}
        assert server.http.post("/v3/chat/completions", json=body).status_code == 200
        assert server.api.get("models/team/tiny/").json()["target_device"] == "AUTO"
    other = ["--gguf_filename", "other.gguf"]
    for more in (["--tool_parser", "llama3"], other, other, []):
        assert run("--pull", *flags, *more, **variables).returncode == 0
    assert hub.fetched == ["tiny-F16.gguf", "other.gguf"]
    folder = tmp_path / "models/team/tiny"
    written = read_graph((folder / "graph.pbtxt").read_text())
    assert (written.models_path, written.settings["tool_parser"]) == ("./other.gguf", "llama3")
    assert (folder / "tiny-F16.gguf").exists() and [*folder.parent.iterdir()] == [folder]


@pytest.mark.full
def test_a_draft_is_pulled_into_the_models_folder_or_warned_of(hub, variables, tmp_path):
    hub.publish("team/small", language_models.drafter(tmp_path / "small"))
    folder = shutil.copytree(tmp_path / "small", tmp_path / "models/team/big")
    pull = ["--pull", "--source_model", "team/big", "--task", "text_generation"]
    pull += ["--model_repository_path", tmp_path / "models", "--draft_source_model"]
    missing = run(*pull, "team/none", **variables)
    assert missing.returncode == 0 and "could not be pulled" in missing.stderr
    assert run(*pull, "team/small", **variables).stderr.count("Warning") == 0
    (entry,) = look(tmp_path, {"name": "m", "base_path": str(folder)}).entries.values()
    assert entry.values["draft_model"] == str(folder / "team-small")
    assert (folder / "team-small/openvino_model.xml").exists()
    assert entry.versions[1].entry == "openvino_model.xml"


@pytest.mark.full
def test_a_pulled_model_is_served_through_the_repositorys_config_file(hub, variables, tmp_path):
    hub.publish("team/vectors", encoders.embedder(tmp_path / "embedder"))
    variables["OVMS_MODEL_REPOSITORY_PATH"] = str(root := tmp_path / "models")
    touch(root, "team/vectors/README.md")
    pull = ["--pull", "--source_model", "team/vectors", "--task", "embeddings", "--truncate"]
    assert "add --overwrite_models" in run(*pull, **variables).stderr
    assert run(*pull, "--overwrite_models", **variables).returncode == 0
    assert invoke("--list_models", **variables).output == "team/vectors\n"
    assert invoke("--add_to_config", "--model_name", "team/vectors", **variables).exit_code == 0
    with Bare(tmp_path / "data", **variables) as server:
        body = {"model": "team/vectors", "input": "a b " * 999}
        assert server.http.post("/v3/embeddings", json=body).status_code == 200


@pytest.mark.full
def test_a_single_file_is_served_with_preprocessing_over_grpc(tmp_path):
    x = models.parameter("x", [1, 3, 2, 2])
    put(tmp_path, models.build([x], y=models.ops.relu(x)), "resnet50.xml")
    flags = ["--model_name", "resnet", "--model_path", "resnet50.xml", "--layout", "NHWC:NCHW"]
    flags += ["--mean", "[1,2,3]", "--scale", "[1,2,4]"]
    with (
        Bare(tmp_path / "data", *flags, grpc=True, cwd=tmp_path) as server,
        triton.InferenceServerClient(server.grpc_address) as client,
    ):
        image = triton.InferInput("x", [1, 2, 2, 3], "FP32")
        image.set_data_from_numpy(np.full((1, 2, 2, 3), 11, np.float32))
        assert client.infer("resnet", [image]).as_numpy("y")[0, :, 0, 0].tolist() == [10, 4.5, 2]


def test_a_folder_that_ovms_filled_is_left_as_it_is_unless_it_is_incomplete(tmp_path):
    folder = put(tmp_path / "team/m", models.adder([[1, 2, 3, 4]]), "openvino_model.xml")
    text = graph("HttpLLMCalculator", "LLMCalculatorOptions", 'models_path: "./"')
    (folder / "graph.pbtxt").write_text(text)
    pull = ["--pull", "--source_model", "team/m", "--model_repository_path", tmp_path]
    assert invoke(*pull, "--task", "text_generation").exit_code == 0
    assert (folder / "graph.pbtxt").read_text() == text
    assert invoke(*pull, "--cache_size", 2).exit_code == 0
    assert (folder / "graph.pbtxt.bak").read_text() == text
    (folder / "openvino_model.bin").write_text("version https://git-lfs.github.com/spec/v1")
    assert "openvino_model.bin is not fully downloaded" in invoke(*pull).output


@pytest.mark.parametrize(
    "settings",
    [
        {"kind": "generation", "enable_prefix_caching": True, "cache_size": 2, "max_prompt_len": 9},
        {"kind": "generation", "target_device": "AUTO", "plugin_config": {"A": 'é"\\'}},
        {"kind": "embedding", "pooling": "MEAN", "normalize_embeddings": False},
        {"kind": "rerank", "context_length": 64, "target_device": "GPU"},
    ],
)
def test_a_written_graph_is_read_back(settings):
    read = read_graph(write_graph("./", settings))
    assert {key: read.settings[key] for key in settings} == settings


def test_models_are_listed_added_and_removed(tmp_path):
    put(tmp_path / "a/1", models.adder(1))
    touch(tmp_path, "team/b/graph.pbtxt", "empty/1/notes.txt", ".git/c/graph.pbtxt")
    root = ["--model_repository_path", tmp_path]
    assert invoke("--list_models", *root).output == "a\nteam/b\n"

    file = tmp_path / "config.json"
    add = ["--add_to_config", "--config_path", file, "--model_name"]
    assert invoke(*add, "a", "--nireq", 2).output == f"Config updated: {file}\n"
    assert invoke("--add_to_config", file, "--model_name", "team/b", *root).exit_code == 0
    before = file.read_text()
    assert [each["config"] for each in json.loads(before)["model_config_list"]] == [
        {"name": "a", "base_path": "a", "nireq": 2},
        {"name": "team/b", "base_path": str(tmp_path / "team/b")},
    ]
    remove = ["--remove_from_config", "--config_path", file, "--model_name"]
    for flags, words in [
        ([*add, "a"], "already has"),
        ([*add, "c", "--shape", "round"], "shape"),
        ([*add, "c", "--task", "rerank"], "--task"),
        ([*remove, "c"], "no model 'c'"),
    ]:
        assert words in invoke(*flags).output and file.read_text() == before
    assert invoke(*remove, "a").exit_code == 0
    assert len(json.loads(file.read_text())["model_config_list"]) == 1
