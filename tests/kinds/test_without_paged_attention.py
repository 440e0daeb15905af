"""Language models where continuous batching cannot run, as on Apple silicon."""

import json
import os
import platform
import runpy

import numpy as np
import openai
import pytest

from inference.engine.errors import LoadError
from inference.engine.runtime import core, genai, ops, ov
from inference.kinds.generation.decoding import paged_attention
from inference.kinds.generation.messages import Cancel
from tests import language_models, models
from tests.kinds.test_plain_pipeline import SCRIPTS, answer, order, run, start
from tests.ovms import files
from vinoteca import Server

# Python runs this at the start of each child process: the model's, and the grammar trial's.
NO_PAGED_ATTENTION = """
from inference.engine.runtime import genai

def refuse(*arguments, **options):
    raise RuntimeError("make_pa_executor: unsupported platform")

genai().ContinuousBatchingPipeline = refuse
"""


@pytest.fixture(autouse=True)
def forget_the_probe():
    paged_attention._runs_on_cpu.cache_clear()
    yield
    paged_attention._runs_on_cpu.cache_clear()


@pytest.fixture(scope="module")
def babbler(tmp_path_factory):
    return language_models.babbler(tmp_path_factory.mktemp("babbler") / "m.gguf")


@pytest.mark.full
def test_chats_streams_and_schemas_are_served(tmp_path, monkeypatch):
    (script := tmp_path / "sitecustomize.py").write_text(NO_PAGED_ATTENTION)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    monkeypatch.setattr(genai(), "ContinuousBatchingPipeline", None)  # So that it is put back.
    runpy.run_path(script)
    (tmp_path / "chat/1").mkdir(parents=True)
    language_models.parrot(tmp_path / "chat/1/m.gguf", SCRIPTS, "{{ messages[-1].content }}")
    config = files.write(tmp_path, {"name": "chat", "base_path": "chat"})
    with (
        Server(config, rest_port=0) as server,
        openai.OpenAI(base_url=f"http://127.0.0.1:{server.rest_port}/v1", api_key="-") as client,
    ):

        def chat(**fields):
            messages = [{"role": "user", "content": "[hello]"}]
            return client.chat.completions.create(model="chat", messages=messages, **fields)

        assert chat(temperature=0).choices[0].message.content == "Hello, world!"
        pieces = [chunk.choices[0].delta.content for chunk in chat(temperature=0, stream=True)]
        assert list(filter(None, pieces)) == SCRIPTS["hello"]

        schema = {"name": "wine", "schema": {"const": {"wine": "red"}}}
        reply = chat(response_format={"type": "json_schema", "json_schema": schema})
        assert json.loads(reply.choices[0].message.content) == {"wine": "red"}

        with pytest.raises(openai.BadRequestError, match="no paged attention for this processor"):
            chat(logprobs=True)


def test_an_arm_processor_that_has_paged_attention_batches(babbler, monkeypatch):
    monkeypatch.setattr(platform, "machine", lambda: "aarch64")
    assert not start(babbler).metadata.one_at_a_time


def test_a_bad_setting_fails_the_load_instead_of_falling_back(babbler):
    with pytest.raises(LoadError, match="could not load"):
        start(babbler, plugin_config={"sampler_num_threads": "many"})


@pytest.mark.full
def test_a_graph_with_its_attention_spelled_out_is_served(tmp_path):
    gguf = language_models.stutterer(tmp_path / "m.gguf")
    genai().LLMPipeline(gguf, "CPU", enable_save_ov_model=True)
    model = core().read_model(
        path := tmp_path / "openvino_model.xml", config={"ENABLE_MMAP": False}
    )
    for node in model.get_ops():
        if node.get_type_name() == "ScaledDotProductAttention":
            query, key, value, mask = node.input_values()
            scores = ops.multiply(ops.matmul(query, key, False, True), np.float32(32**-0.5))
            weights = ops.softmax(ops.add(scores, mask), -1)
            node.output(0).replace(ops.matmul(weights, value, False, False).output(0))
    ov.save_model(model, path)
    info = models.inspect(path, cache_size=64, enable_prefix_caching=False)
    assert "graph cannot be converted" in info.generation.unbatched
    assert info.memory < 64 << 30  # The plain pipeline sets no KV cache aside.


def test_pipeline_type_lm_takes_the_plain_pipeline_and_repeats_a_seed(babbler, tmp_path):
    options = f'models_path: "{babbler.parent}" pipeline_type: LM'
    text = files.graph("HttpLLMCalculator", "LLMCalculatorOptions", options)
    (tmp_path / "graph.pbtxt").write_text(text)
    values = files.look(tmp_path, {"name": "chat", "base_path": "."}).entries["chat"].values
    scheduler = start(babbler, plugin_config=values["plugin_config"], prompt_lookup=True)
    assert (scheduler.slots, scheduler.metadata.prompt_length) == (1, 0)

    def sample(*before, seed):
        asked = order(2, "abc", temperature=2, max_tokens=12, seed=seed)
        return answer([piece for piece in run(scheduler, *before, asked) if piece.id == 2])

    first = sample(seed=1)
    scheduler.handle_command(order(1, "other", ignore_eos=True))
    while not scheduler.step():
        pass
    assert first == sample(Cancel(1), seed=1) == sample(seed=1) != sample(seed=2)
