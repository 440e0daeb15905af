"""The README and the manual, typed as they are written, in a new clone."""

import json
import os
import shutil

import numpy as np
import pytest

from tests.checkouts import call, clone, code_block
from tests.server import Server, environment, tensor

pytestmark = pytest.mark.release


class MakeServe(Server):
    """`make serve`, on a free port. It has to install before it listens."""

    START_SECONDS = 1800

    def arguments(self, flags):
        return [f"ARGS=--rest_port {self.port}"]


@pytest.fixture(scope="module")
def newcomer(tmp_path_factory):
    """The running server, and a shell in its clone."""
    folder = clone(tmp_path_factory.mktemp("newcomer"))
    command = code_block("README.md", "make serve").split()

    def shell(script):
        script = script.replace("127.0.0.1:8000", f"127.0.0.1:{server.port}")
        return call("bash", "-e", "-c", script, cwd=folder, env=variables)

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PIP_CONFIG_FILE", os.devnull)  # Local settings may cap a version.
        for name in ("PYTHONPATH", "MAKEFLAGS"):
            patch.delenv(name, raising=False)
        variables = environment()
        with MakeServe(folder / "vinoteca-data", program=command, cwd=folder) as server:
            server.settled("models/example/")
            server.chat = shell(code_block("README.md", "[convert]"))
            yield server, shell
    shutil.rmtree(folder)


def test_the_first_request_gets_the_answer_that_is_shown(newcomer):
    _, shell = newcomer
    typed, shown = code_block("README.md", "celsius").splitlines()
    assert shell(typed.removeprefix("$ ")) == shown


def test_a_converted_model_answers_in_the_terminal(newcomer):
    server, _ = newcomer
    assert "Rome" in server.chat


def test_a_converted_model_streams_an_answer(newcomer):
    server, _ = newcomer
    *events, last = (line for line in server.chat.splitlines() if line.startswith("data: "))
    assert last == "data: [DONE]"
    deltas = [json.loads(event.removeprefix("data: "))["choices"][0]["delta"] for event in events]
    assert len(deltas) > 3
    assert "Paris" in "".join(delta.get("content") or "" for delta in deltas)


def test_the_export_recipe_gives_a_model_that_answers_as_pytorch_does(newcomer):
    server, shell = newcomer
    recipe = code_block("docs/models.md", "microsoft/resnet-50")
    reference = "print(net(torch.ones(2, 3, 224, 224)).logits.flatten().tolist())"
    printed = shell(f".venv/bin/python - <<'END'\n{recipe}{reference}\nEND")
    shell(".venv/bin/vinoteca add resnet resnet/ --wait")
    server.change("resnet", plugin_config={"INFERENCE_PRECISION_HINT": "f32"})
    reply = server.infer("resnet", tensor("pixel_values", np.ones((2, 3, 224, 224)).tolist()))
    wanted = json.loads(printed.splitlines()[-1])
    np.testing.assert_allclose(reply.json()["outputs"][0]["data"], wanted, atol=1e-3)


def test_a_speech_model_without_its_training_weights_converts(newcomer):
    server, shell = newcomer
    shell(".venv/bin/vinoteca pull facebook/wav2vec2-base-960h --name speech")
    reply = server.infer("speech", tensor("input_values", np.zeros((1, 16_000)).tolist()))
    assert reply.json()["outputs"][0]["shape"] == [1, 49, 32]
