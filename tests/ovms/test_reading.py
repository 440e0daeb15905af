import json
import os
import socket
from contextlib import suppress

import pytest
from click.testing import CliRunner

from registry.errors import Rejected
from registry.ovms import remote
from registry.ovms.model_files import pick_model
from registry.ovms.repository import list_one, list_versions
from registry.ovms.scan import Origin, scan
from tests import models
from tests.ovms.files import config, graph, look, node, pipeline, touch, write
from vinoteca.cli import main

GOOD = {"name": "good", "base_path": "models/good"}


@pytest.fixture
def root(tmp_path):
    touch(tmp_path, "models/good/1/model.onnx")
    return tmp_path


def read(root, content):
    (root / "config.json").write_bytes(content)
    return scan(Origin(path=str(root / "config.json")))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le"])
def test_a_file_saved_on_windows_loads_the_same(root, encoding):
    clean = look(root, GOOD)
    text = json.dumps(config(GOOD | {"base_path": ".\\models\\good\\"}), indent=2)
    assert read(root, text.replace("\n", "\r\n").encode(encoding)) == clean
    assert clean.entries["good"].versions[1].entry == "model.onnx"


@pytest.mark.parametrize(
    ("content", "fault"),
    [
        (b'{\n"model_config_list": [\n{"config": {}},\n]}', "line 4, column 1"),
        (b"", "line 1"),
        (b"{}", "missing required field `model_config_list`"),
        (b'{"model_config_list": [{"config": {"name": "a", "shap": 1}}]}', r"`shap`.*list\[0\]"),
        (b'{"model_config_list": [{"config": {"name": "a", "nireq": "2"}}]}', r"config\.nireq"),
        (b'{"model_config_list": [], "model_config_list": []}', "twice"),
        (b'{"model_config_list": [{"config": {"name": "a\\u0000"}}]}', "NUL"),
        (b'{"model_config_list": [{"config": {"name": "\\ud800"}}]}', "surrogate"),
        (b'{"model_config_list": ["\xe9"]}', "UTF-8"),
        (b"[" * 100_000, "recursion"),
    ],
)
def test_a_file_that_does_not_parse_gives_its_line_or_key(root, content, fault):
    with pytest.raises(Rejected, match=fault):
        read(root, content)


@pytest.mark.parametrize(
    ("keys", "problem"),
    [
        ({"shape": "1,2"}, "Its shape is not valid"),
        ({"layout": "XY"}, "not a layout"),
        ({"batch_size": "many"}, "not a size"),
        ({"batch_size": "1 6"}, "not a size"),
        ({"mean": "[1 2 3]"}, "not a number or a list"),
        ({"target_device": "MYRIAD"}, "not a device"),
        ({"model_version_policy": {"newest": {}}}, "version policy"),
        ({"base_path": "nowhere"}, "nowhere: No such file"),
        ({"base_path": "x" * 5000}, "too long"),
        ({"base_path": "ftp://host/x"}, "s3://, gs:// or azure://"),
        ({"custom_loader_options": {"loader_name": "x"}}, "init container"),
        ({"base_path": "models/good/1"}, "holds model.onnx itself, and no numbered folder"),
        ({"graph_path": "graph.pbtxt"}, "graph.pbtxt: No such file"),
    ],
)
def test_a_bad_entry_fails_alone(root, keys, problem):
    entries = look(root, GOOD | {"name": "bad"} | keys, GOOD).entries
    assert problem in entries["bad"].problem
    assert not entries["good"].problem and list(entries["good"].versions) == [1]


def test_a_graph_that_a_crash_has_zeroed_gives_a_problem_that_can_be_stored(root):
    (root / "models/good/graph.pbtxt").write_bytes(bytes(100))
    problem = look(root, GOOD).entries["good"].problem
    assert problem.startswith("Line 1, column 1") and problem.isprintable()


@pytest.mark.full
def test_a_cloud_that_does_not_answer_is_given_up_on_once_for_all_its_entries(root, monkeypatch):
    monkeypatch.setattr(remote, "_SECONDS", 1)
    monkeypatch.setattr(remote, "_PAUSE_SECONDS", 3600)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        endpoint = f"BlobEndpoint=http://127.0.0.1:{silent.getsockname()[1]}/a"
        login = f"AccountName=a;AccountKey=a2V5;{endpoint}"
        monkeypatch.setenv("AZURE_STORAGE_CONNECTION_STRING", login)
        clouds = [{"name": name, "base_path": f"azure://silent/{name}"} for name in "ab"]
        entries = look(root, *clouds, GOOD).entries
        silent.setblocking(False)
        asked = b""
        with suppress(BlockingIOError):
            while True:
                with silent.accept()[0] as connection:
                    asked += connection.recv(1000)
    assert b"/silent/a " in asked and b"/silent/b " not in asked
    assert all("not answered" in entries[name].problem for name in "ab")
    assert entries["good"].versions


def test_of_two_entries_with_one_name_the_first_is_served(root):
    found = look(root, GOOD, GOOD | {"nireq": 3}, GOOD | {"name": "a b"})
    assert list(found.entries) == ["good"] and found.entries["good"].values["nireq"] == 0
    assert "used twice" in found.problems[0] and "not a valid name" in found.problems[1]


@pytest.mark.parametrize(
    ("keys", "values"),
    [
        ({"batch_size": 8}, {"batch_size": "8"}),
        ({"batch_size": 0}, {"batch_size": ""}),
        ({"target_device": "BATCH:GPU(16)"}, {"target_device": "GPU"}),
        ({"target_device": "MULTI:GPU.1(4),CPU(2)"}, {"target_device": "AUTO:GPU.1,CPU"}),
        ({"batch_size": "1:8", "shape": "(2,4)"}, {"batch_size": "", "shape": "(2,4)"}),
        ({"mean": [1, 2.5, 3], "scale": 255}, {"mean": "[1.0,2.5,3.0]", "scale": "255.0"}),
        (
            {"plugin_config": {"CPU_THROUGHPUT_STREAMS": "2", "CPU_THREADS_NUM": 1, "OTHER": True}},
            {"plugin_config": {"NUM_STREAMS": "2", "INFERENCE_NUM_THREADS": 1, "OTHER": True}},
        ),
        (
            {"plugin_config": {"CPU_THROUGHPUT_STREAMS": "CPU_THROUGHPUT_AUTO"}},
            {"plugin_config": {"PERFORMANCE_HINT": "THROUGHPUT"}},
        ),
        (
            {"target_device": "multi:GPU,CPU"},
            {
                "target_device": "AUTO:GPU,CPU",
                "plugin_config": {"PERFORMANCE_HINT": "CUMULATIVE_THROUGHPUT"},
            },
        ),
    ],
)
def test_keys_become_settings(root, keys, values):
    assert values.items() <= look(root, GOOD | keys).entries["good"].values.items()


@pytest.mark.parametrize(("key", "most"), [("nireq", 256), ("max_sequence_number", 2**31 - 1)])
def test_a_count_over_our_limit_is_lowered_with_a_warning(root, key, most):
    for stated in (most, most + 1):
        entry = look(root, GOOD | {key: stated}).entries["good"]
        assert entry.values[key] == most and len(entry.warnings) == stated - most


def test_versions_are_the_numbered_folders(tmp_path):
    names = ["1", "01", "007", "20261225120000", "0", "-1", "old", "2.bak", ".tmp3", "__MACOSX"]
    touch(tmp_path, *(f"{name}/m.onnx" for name in names), "4", "1/.DS_Store")
    (tmp_path / os.fsdecode(b"\xff")).mkdir()
    (tmp_path / "5").symlink_to("1")
    (tmp_path / "1/loop").symlink_to(".")
    versions, warnings = list_versions(str(tmp_path))
    assert sorted(versions) == [1, 5, 7, 20261225120000]
    strays = ["-1", "0", "01", "2.bak", "?", "old"]
    assert sorted(warnings) == [f"'{n}' in {tmp_path} is not a version's folder." for n in strays]
    assert list(versions[1].files) == list(versions[5].files) == ["m.onnx"]


def test_a_single_file_is_version_1_with_only_its_own_parts(tmp_path):
    touch(tmp_path, "a.xml", "a.bin", "b.xml", "b.bin", "mapping_config.json", "a/1/x.onnx")
    (listing,) = list_versions(str(tmp_path / "a.xml"))[0].values()
    assert (listing.entry, [*listing.files]) == ("a.xml", ["a.bin", "a.xml", "mapping_config.json"])


@pytest.mark.parametrize("place", ["m.onnx", "."])
@pytest.mark.parametrize("external", ["m.onnx_data", "weights/all", "w" * 200])
def test_an_onnx_file_brings_its_external_data(tmp_path, place, external):
    models.linear_onnx(tmp_path / "m.onnx", external=external)
    assert {*list_one(str(tmp_path / place)).files} == {"m.onnx", external}


def test_external_data_outside_the_folder_is_not_listed(tmp_path):
    path = models.linear_onnx(tmp_path / "own/m.onnx", external="___weights")
    path.write_bytes(path.read_bytes().replace(b"___weights", b"../weights"))
    touch(tmp_path, "weights")
    assert [*list_one(str(path)).files] == ["m.onnx"]


@pytest.mark.parametrize(
    ("place", "written"),
    [
        ("m/1/m.xml", "m.txt m.log.1"),
        ("m/1", "log ovms.txt registry.sqlite3-wal config.lock onnx/log"),
        ("m", "ovms.log ovms.log.1 nohup.out x/vinoteca-cache/a x/broker/a x/copies/m.onnx"),
        ("m", "x/vinoteca-cache/a/model.blob"),
    ],
)
def test_what_a_server_writes_beside_a_model_is_no_change_to_it(tmp_path, place, written):
    def listing():
        path = str(tmp_path / place)
        return list_versions(path)[0] if place == "m" else list_one(path)

    touch(tmp_path / "m/1", "m.xml", "m.bin")
    before = listing()
    touch(tmp_path / "m/1", *written.split())
    assert listing() == before
    touch(tmp_path / "m/1", "mapping_config.json")
    assert listing() != before


@pytest.mark.parametrize(
    ("names", "entry"),
    [
        ("M.XML m.Bin notes.xml m.onnx", "M.XML"),
        ("labels.xml m.onnx test/input_0.pb", "m.onnx"),
        ("export/FP16/m.xml export/FP16/m.bin", "export/FP16/m.xml"),
        ("saved_model.pb fingerprint.pb variables/variables.index", "."),
        ("m.pdmodel m.pdiparams", "m.pdmodel"),
        (
            "openvino_model.xml openvino_model.bin openvino_tokenizer.xml x.xml x.bin",
            "openvino_model.xml",
        ),
        ("m-00001-of-00002.gguf m-00002-of-00002.gguf", "m-00001-of-00002.gguf"),
    ],
)
def test_the_model_is_told_from_the_files_beside_it(names, entry):
    assert pick_model(names.split())[0] == entry


@pytest.mark.parametrize(("names", "fault"), [("a.onnx b.onnx", "both"), ("m.bin", "no model")])
def test_a_folder_without_one_clear_model_says_so(names, fault):
    with pytest.raises(Rejected, match=fault):
        pick_model(names.split())


def test_a_graph_is_found_in_either_list_and_brings_its_subconfig(root):
    text = graph("HttpLLMCalculator", "LLMCalculatorOptions", 'models_path: "./" max_num_seqs: 3')
    touch(root, "org/chat/m.gguf", "org/chat/server.log", "org/chat/data/registry.sqlite3")
    (root / "org/chat/graph.pbtxt").write_text(text)
    inner = config({"name": "inner", "base_path": "../../models/good"})
    (root / "org/chat/subconfig.json").write_text(json.dumps(inner))
    entries = look(root, mediapipe_config_list=[{"name": "org/chat"}]).entries
    assert entries == look(root, {"name": "org/chat"}).entries
    assert {"kind": "generation", "max_num_seqs": 3}.items() <= entries["org/chat"].values.items()
    assert [*entries["org/chat"].versions[1].files] == ["graph.pbtxt", "m.gguf", "subconfig.json"]
    assert entries["inner"].versions[1].place == str(root / "models/good/1")


def test_check_lists_what_is_not_supported(root):
    touch(root, "models/good/old/x", "face/graph.pbtxt")
    (root / "face/graph.pbtxt").write_text('node { calculator: "OpenVINOInferenceCalculator" }')
    path = write(
        root,
        GOOD,
        {"name": "face"},
        custom_node_library_config_list=[{"name": "crop", "base_path": "/lib/libcrop.so"}],
        pipeline_config_list=[
            pipeline(node("n", "custom crop", x="request.x"), name="native", y="n.y"),
            pipeline(node("n", "absent", x="request.x"), name="lost", y="n.y"),
            pipeline(node("n", "good", x="request.x"), name="fine", y="n.y"),
        ],
    )
    result = CliRunner().invoke(main, ["check", "--config_path", str(path)])
    lines = {tuple(line.split()[:2]): line for line in result.output.splitlines()}
    assert result.exit_code == 1
    assert "version 1 (ONNX)" in lines["ok", "good"] and "'old'" in lines["warning", "good"]
    assert "MediaPipe" in lines["error", "face"] and "docs/pipelines.md" in lines["error", "face"]
    assert "Python function" in lines["error", "native"] and "'absent'" in lines["error", "lost"]
    assert ("ok", "fine") in lines
    assert CliRunner().invoke(main, ["check", str(write(root, GOOD))]).exit_code == 0


@pytest.mark.parametrize(
    ("flags", "fault"),
    [
        ("--model_name m", "--model_name with --model_path"),
        ("--config_path c.json --model_name m --model_path p", "either --config_path"),
        ("--config_path c.json --nireq 2", "--nireq goes with --model_name"),
        ("--model_name m --model_path p --plugin_config {a", "--plugin_config is not valid JSON"),
        ("--source_model a/b", "--model_repository_path"),
        ("--source_model ../b --model_repository_path m", "not a repository's id"),
        ("--source_model a/b --model_repository_path m --model_path p", "neither --model_path"),
        ("--gguf_filename a.gguf", "goes with --source_model"),
        ("--pull --list_models", "only one of"),
        ("--add_to_config --model_name m", "needs --model_name and --config_path"),
        ("--list_models --model_repository_path /nowhere", "No such file"),
        ("--extra_quantization_params sym", "optimum-cli"),
        ("--api_key_file /nowhere/key", "Cannot read --api_key_file"),
    ],
)
def test_bare_flags_go_to_serve_which_refuses_what_it_cannot_honour(flags, fault):
    result = CliRunner().invoke(main, flags.split())
    assert result.exit_code and fault in result.output
