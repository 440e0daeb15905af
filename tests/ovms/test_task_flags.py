import pytest

from registry.ovms.scan import Origin, scan
from tests import language_models
from tests.ovms.files import graph, look, touch
from tests.server import Server, run
from vinoteca.cli import task_flags


@pytest.mark.full
def test_the_options_of_a_task_become_settings(tmp_path):
    (tmp_path / "m").mkdir()
    language_models.babbler(tmp_path / "m/model.gguf")
    flags = [
        *("--model_name", "m", "--model_path", tmp_path / "m", "--task", "text_generation"),
        *("--tool_parser", "llama3", "--max_num_seqs", 9999, "--enable_prefix_caching", "false"),
        *("--kv_cache_precision", "u8", "--pipeline_type", "LM_CB", "--draft_source_model", "a/b"),
    ]
    expected = {
        "tool_parser": "llama3",
        "max_num_seqs": 4096,
        "enable_prefix_caching": False,
        "plugin_config": {"KV_CACHE_PRECISION": "u8"},
        "serving": [1],
    }
    with Server(tmp_path / "data", *flags) as server:
        model = server.settled("models/m/")
        assert {name: model[name] for name in expected} == expected
        assert f"It runs without its draft model, {tmp_path}/m/a-b." in server.log
        assert "is ignored" not in server.log


@pytest.mark.parametrize(
    ("flag", "value"),
    [("--pipeline_type", "OMNI"), ("--tool_parser", "glm"), ("--cache_size", -1)],
)
def test_an_option_that_cannot_be_honoured_is_refused(flag, value, tmp_path):
    result = run("serve", "--model_name", "m", "--model_path", tmp_path, flag, value, cwd=tmp_path)
    assert result.returncode == 2 and f"{flag} {value}" in result.stderr


def test_the_tasks_of_speech_and_images_choose_their_kinds():
    assert task_flags.take({"task": "speech2text"}) == {"kind": "transcription"}
    assert task_flags.take({"task": "text2speech", "model_type": "kokoro"}) == {"kind": "speech"}
    images = {"default_resolution": "512x768", "max_num_inference_steps": 20}
    assert task_flags.take({"task": "image_generation", **images}) == {
        "kind": "image_generation",
        **images,
    }


def test_a_drafts_path_starts_at_the_graph_or_the_model(tmp_path, monkeypatch):
    touch(tmp_path, "m/model.gguf", "m/small/openvino_model.xml", "other/openvino_model.xml")
    monkeypatch.chdir(tmp_path)
    for base in ("m", "m/model.gguf"):
        for path, expected in (("small", "m/small"), ("other", "other")):
            overrides = task_flags.take({"draft_model_path": path})
            entry = scan(Origin.of_one({"name": "m", "base_path": base}, overrides)).entries["m"]
            assert entry.values["draft_model"] == str(tmp_path / expected)
            assert entry.versions[1].entry == "model.gguf"

    options = 'models_path: "./" draft_models_path: "small" draft_device: "npu"'
    (tmp_path / "m/graph.pbtxt").write_text(
        graph("HttpLLMCalculator", "LLMCalculatorOptions", options)
    )
    values = look(tmp_path, {"name": "m", "base_path": "m"}).entries["m"].values
    assert (values["draft_model"], values["draft_device"]) == (f"{tmp_path}/m/small", "NPU")
