"""Jobs on a real worker, beside a conversion that never ends."""

import json
import os
from contextlib import closing

import numpy as np
import psutil
import pytest
from safetensors.numpy import save_file

from tests import models
from tests.hub import Hub
from tests.server import Server, alive, wait_for

pytestmark = pytest.mark.full

_HANGS = """
import os, pathlib, threading
pathlib.Path(__file__).with_name(f"{os.getpid()}.pid").touch()
threading.Event().wait()
"""


def test_a_conversion_holds_up_only_conversions_and_trials_until_it_is_stopped(tmp_path):
    (saved := tmp_path / "saved").mkdir()
    config = {"architectures": ["BertModel"], "model_type": "bert"}
    (saved / "config.json").write_text(json.dumps(config))
    save_file({"w": np.zeros(1, np.float32)}, saved / "model.safetensors")
    models.linear_onnx(tmp_path / "plain/model.onnx")
    (library := tmp_path / "library").mkdir()
    (library / "transformers.py").write_text(_HANGS)
    path = os.pathsep.join(filter(None, [str(library), os.environ.get("PYTHONPATH")]))
    variables = {"PYTHONPATH": path, "HF_HOME": str(tmp_path / "home"), "HF_TOKEN": ""}

    def job(number):
        return server.api.get(f"jobs/{number}/").json()

    def stop(number):
        server.api.post(f"jobs/{number}/stop/").raise_for_status()

    def conversions():
        return [int(mark.stem) for mark in library.glob("*.pid")]

    with (
        closing(Hub()) as hub,
        Server(tmp_path / "data", HF_ENDPOINT=hub.url, **variables) as server,
    ):
        hub.publish("team/saved", saved)
        hub.publish("team/plain", tmp_path / "plain")
        first = server.upload("first", saved).json()["job"]
        child = psutil.Process(*wait_for(conversions))
        uploaded = server.upload("uploaded", saved).json()["job"]
        pulled = server.api.post("pulls/", json={"source": "team/saved"}).json()["job"]
        wait_for(lambda: job(pulled)["step"] == "Waiting for another conversion")
        assert "model.safetensors" in hub.fetched
        # With nothing downloaded to lose, it is left for any worker that is free.
        wait_for(lambda: (now := job(uploaded))["worker"] and now["state"] == "queued")

        order = {"model": "m", "budget_seconds": 1}
        server.serve("m", models.save(models.adder(1), tmp_path))
        tuning = server.api.post("tunings/", json=order).json()["id"]
        wait_for(lambda: job(tuning)["step"].startswith("Waiting for other jobs"))
        server.api.post("pulls/", json={"source": "team/plain"}).raise_for_status()
        assert server.settled("models/team/plain/")["serving"] == [1]
        assert len(conversions()) == 1

        stop(uploaded)
        stop(first)
        wait_for(lambda: not alive(child) and len(conversions()) == 2)
        stop(pulled)
        wait_for(lambda: server.api.get(f"tunings/{tuning}/").json()["trials"])
        stop(tuning)
        wait_for(lambda: not list((server.data_dir / "tmp").iterdir()))
    assert "Traceback" not in server.log
