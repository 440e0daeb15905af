"""OVMS's graphs for speech and images, in a config file."""

import json
import shutil

import pytest

from tests.media.test_transcription import RED
from tests.media.test_vision_chat import URLS
from tests.registry.importers.test_graphs import graph
from tests.server import Server

GRAPHS = {
    "whisper": ("S2tCalculator", 'target_device: "CPU" enable_word_timestamps: true'),
    "speech_t5": ("T2sCalculator", 'voices: [{name: "anna", path: "voices/anna.bin"}]'),
    "llava": ("HttpLLMCalculator", "pipeline_type: VLM_CB"),
    "stable_diffusion": ("ImageGenCalculator", 'device: "CPU" resolution: "32x32 16x16"'),
}


@pytest.mark.full
def test_each_graph_is_served_from_its_own_folder(folders, tmp_path):
    for name, (calculator, options) in GRAPHS.items():
        (shutil.copytree(folders[name], tmp_path / name) / "graph.pbtxt").write_text(
            graph(options, calculator)
        )
    config = {
        "model_config_list": [{"config": {"name": name, "base_path": name}} for name in GRAPHS]
    }
    (tmp_path / "config.json").write_text(json.dumps(config))
    chat = [{"role": "user", "content": [{"type": "image_url", "image_url": {"url": URLS[0]}}]}]
    with Server(tmp_path / "data", "--config_path", tmp_path / "config.json") as server:

        def post(route, model, **fields):
            return server.http.post(f"/v3/{route}", json={"model": model, **fields})

        heard = server.http.post(
            "/v3/audio/transcriptions", data={"model": "whisper"}, files={"file": RED}
        )
        assert heard.json()["text"] == "red wine"
        assert post("audio/speech", "speech_t5", input="Wine", voice="anna").content[:3] == b"ID3"
        assert (
            post("chat/completions", "llava", messages=chat, max_tokens=2).json()["usage"][
                "completion_tokens"
            ]
            == 2
        )
        assert "b64_json" in post("images/generations", "stable_diffusion", prompt="Vines").text
        refusal = post("images/generations", "stable_diffusion", prompt="Vines", size="8x8")
        assert "only these sizes: 32x32 16x16" in refusal.text
