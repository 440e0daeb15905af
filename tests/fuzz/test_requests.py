"""Whatever a client sends to a running server, it gets an answer or a refusal of our own."""

import json
import struct
from contextlib import suppress

import grpc
import httpx
import pytest
from hypothesis import given
from hypothesis import strategies as st
from tritonclient.grpc.service_pb2 import ModelInferRequest

from inference.engine.datatypes import DTYPES
from tests import classifiers, encoders, grpc_clients, language_models, models
from tests.fuzz.strategies import damaged, examples, mutated, some_of, spoiled_json
from tests.ovms import files
from tests.server import tensor
from vinoteca import Server

pytestmark = pytest.mark.xdist_group("fuzz")

IMAGE = classifiers.plain("red", (2, 2))
# A request may set itself a timeout, and may start sequences without end.
ASKED_FOR = ("deadline_exceeded", "too_many_sequences")


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    root = tmp_path_factory.mktemp("fuzz")
    files.put(root / "pair/1", models.sum_and_difference())
    files.put(root / "small/1", models.passthrough([-1, -1], "INT8"))
    files.put(root / "words/1", models.passthrough([-1], "BYTES"))
    files.put(root / "total/1", models.accumulator())
    for build in (encoders.embedder, encoders.reranker, classifiers.colours, classifiers.letters):
        (folder := root / build.__name__ / "1").mkdir(parents=True)
        build(folder)
    (root / "parrot/1").mkdir(parents=True)
    script = {"call": ["<tool_call>", '{"name": "f", ', '"arguments": {}}', "</tool_call>"]}
    template = "{% for message in messages %}{{ message.content }}{% endfor %}"
    language_models.parrot(root / "parrot/1/model.gguf", script, template, context=512)
    entries = [{"name": each.name, "stateful": each.name == "total"} for each in root.iterdir()]
    config = files.write(root, *entries)
    with Server(config, rest_port=0, port=0, file_system_poll_wait_seconds=0) as server:
        yield server


@pytest.fixture(scope="module")
def post(running):
    """Returns the status, once it has found the reply to be a proper one."""

    def post(path, body, json_length=None):
        headers = {} if json_length is None else {"Inference-Header-Content-Length": json_length}
        response = client.post(path, content=body, headers=headers)
        if response.status_code != 200:
            reply = response.json()
            error = reply["error"] if isinstance(reply["error"], dict) else reply
            assert response.status_code < 500 or error["code"] in ASKED_FOR, reply
            assert error["code"] and error.get("message", error.get("error")).strip()
        elif "event-stream" in response.headers["content-type"]:
            assert 'data: {"error"' not in response.text
        return response.status_code

    url = f"http://127.0.0.1:{running.rest_port}"
    with httpx.Client(base_url=url, timeout=120, trust_env=False) as client:
        yield post


@pytest.fixture(scope="module")
def call(running):
    def call(message):
        try:
            return bool(infer(message, timeout=120))
        except grpc.RpcError as error:
            code = dict(error.trailing_metadata())["vinoteca-error-code"]
            assert error.code().name not in ("INTERNAL", "UNAVAILABLE") or code in ASKED_FOR, error
            return False

    with grpc_clients.channel(f"127.0.0.1:{running.port}") as channel:
        infer = channel.unary_unary("/inference.GRPCInferenceService/ModelInfer")
        yield call


def sized(name, datatype, shape, size):
    parameters = {"binary_data_size": size}
    return {"name": name, "datatype": datatype, "shape": shape, "parameters": parameters}


ROWS, STEP = [[1.5, 2], [3, 4]], {"sequence_start": True, "sequence_end": True, "sequence_id": 7}
TOP = [{"name": "sum", "parameters": {"classification": 2, "binary_data": False}}]
TENSORS = [
    ("/v2/models/pair/infer", {"inputs": [tensor("a", ROWS), tensor("b", ROWS)], "outputs": TOP}),
    ("/v2/models/small/infer", {"id": "i", "inputs": [tensor("x", [[1, 2]], "INT64")]}),
    ("/v2/models/small/infer", {"inputs": [tensor("x", [[]], "INT8")], "outputs": [{"name": "x"}]}),
    ("/v2/models/words/infer", {"inputs": [tensor("x", ["a", "é"], "BYTES")]}),
    ("/v2/models/colours/infer", {"inputs": [tensor("x", [[[[0.5] * 8] * 8] * 3])]}),
    ("/v2/models/total/infer", {"inputs": [tensor("x", [[1, 2]])], "parameters": STEP}),
    ("/v1/models/pair:predict", {"instances": [{"a": [1, 2.5], "b": [3]}] * 2}),
    ("/v1/models/small:predict", {"inputs": [[1, 2], [3, 4]], "signature_name": ""}),
    ("/v1/models/words:predict", {"inputs": {"x": ["a", {"b64": "/w=="}]}}),
    ("/v1/models/colours:predict", {"instances": [{"b64": IMAGE}]}),
    ("/v1/models/total:predict", {"inputs": {"x": [[1, 2]], "sequence_control_input": [1]}}),
    ("/v2/repository/index", {"ready": True}),
]
FRAMED = [
    ("pair", [sized("a", "FP32", [1, 2], 8), tensor("b", [[1, 2]])], struct.pack("<2f", 1, 2)),
    ("small", [sized("x", "UINT16", [2, 1], 4)], b"\1\0\2\0"),
    ("words", [sized("x", "BYTES", [2], 9)], b"\1\0\0\0a\0\0\0\0"),
]

CALL = {"id": "c", "type": "function", "function": {"name": "f", "arguments": '{"a": [1]}'}}
CHAT = [
    {"role": "user", "content": [{"type": "text", "text": "a"}], "name": "n"},
    {"role": "assistant", "content": None, "tool_calls": [CALL]},
    {"role": "tool", "tool_call_id": "c", "content": "[call]"},
]
TOOLS = [{"type": "function", "function": {"name": "f", "parameters": {"type": "object"}}}]
GENERATING = [
    ("/v1/chat/completions", {"model": "parrot", "messages": CHAT, "tools": TOOLS}),
    ("/v1/chat/completions", {"model": "parrot@1", "messages": CHAT[:1], "logprobs": True}),
    ("/v1/completions", {"model": "parrot", "prompt": ["[call]", [97, 98]], "logprobs": 1}),
    ("/v2/models/parrot/generate", {"text_input": "[call]", "parameters": {"echo": True}}),
    ("/v2/models/parrot/generate_stream", {"text_input": "é", "id": "i"}),
]
SAMPLING = some_of(
    **{"stream": [True], "n": [2], "best_of": [2, 20], "length_penalty": [-10, 1, 10]},
    **{"temperature": [0, 1e-4, 2], "top_p": [0, 2e-6, 1], "min_p": [0.999, 1], "seed": [-1]},
    **{"top_k": [-1, 0, 1, 2**31], "repetition_penalty": [0.01, 100], "presence_penalty": [-2]},
    **{"frequency_penalty": [2], "min_tokens": [2, 2**31], "ignore_eos": [True], "echo": [True]},
    **{"stop": ["<", ["", "f"]], "include_stop_str_in_output": [True], "max_tokens": [0, 1]},
    **{"skip_special_tokens": [False], "stream_options": [{"include_usage": True}]},
)
ENCODING = [
    ("/v1/embeddings", {"model": "embedder", "input": ["a b", "c"], "dimensions": 2}),
    ("/v1/embeddings", {"model": "embedder", "input": "a", "encoding_format": "base64"}),
    ("/v1/rerank", {"model": "reranker", "query": "a", "documents": ["z", {"text": "b"}]}),
    ("/v1/classify", {"model": "letters", "texts": ["a b"], "top_k": 1, "truncate": True}),
    ("/v1/classify", {"model": "colours", "images": [IMAGE]}),
    ("/v1/tokenize", {"model": "embedder", "text": ["a", "b c"], "pad_to_max_length": True}),
    ("/v1/tokenize", {"model": "parrot", "text": "ab", "max_length": 3, "padding_side": "left"}),
]
TEXT_WORDS = ("top_n", "max_tokens_per_doc", "truncate", "system", "a " * 20, "parrot", "pair")


def proto(model, *inputs, **fields):
    keys = ("name", "datatype", "shape", "contents")
    described = [dict(zip(keys, each, strict=False)) for each in inputs]
    return {"model_name": model, "model_version": "1", "inputs": described, **fields}


FLOATS = ("FP32", [1, 2], {"fp32_contents": [1.5, 2.0]})
MESSAGES = [
    proto(
        "pair",
        ("a", *FLOATS),
        ("b", *FLOATS),
        outputs=[{"name": "sum", "parameters": {"classification": {"int64_param": 1}}}],
    ),
    proto("small", ("x", "INT16", [1, 2], {"int_contents": [1, 2]}), id="i"),
    proto("words", ("x", "BYTES", [1]), raw_input_contents=[b"\1\0\0\0a"]),
    proto("total", ("x", *FLOATS), parameters={"sequence_start": {"bool_param": True}}),
    proto(
        "parrot",
        ("text_input", "BYTES", [1], {"bytes_contents": [b"[call]"]}),
        ("sampling_parameters", "BYTES", [1], {"bytes_contents": [b'{"max_tokens": 3}']}),
        ("temperature", "FP32", [1], {"fp32_contents": [0.5]}),
        parameters={"top_p": {"double_param": 0.5}, "stop": {"string_param": "f"}},
    ),
]


def test_the_requests_that_are_spoiled_below_are_good_to_begin_with(post, call):
    for path, body in TENSORS + GENERATING + ENCODING:
        assert post(path, json.dumps(body)) == 200, (path, body)
    for model, inputs, content in FRAMED:
        head = json.dumps({"inputs": inputs}).encode()
        assert post(f"/v2/models/{model}/infer", head + content, str(len(head))) == 200
    for fields in MESSAGES:
        assert call(ModelInferRequest(**fields).SerializeToString()), fields


@examples(250)
@given(st.sampled_from(TENSORS), st.data())
def test_json_tensors(post, request_, data):
    path, body = request_
    post(path, data.draw(spoiled_json(body, *DTYPES, "timeout", "sequence_id", "b64")))


@examples(80)
@given(st.sampled_from(FRAMED), st.data())
def test_binary_tensors(post, request_, data):
    model, inputs, content = request_
    body = {"inputs": inputs, "parameters": {"binary_data_output": True}}
    head = data.draw(
        st.sampled_from([b"", json.dumps(body).encode()]) | spoiled_json(body, *DTYPES)
    )
    content = data.draw(st.just(content) | damaged(content))
    length = len(head) + data.draw(st.sampled_from([0, 0, 0, 0, -1, 1]))
    post(f"/v2/models/{model}/infer", head + content, str(length))


@examples(120)
@given(st.sampled_from(GENERATING), SAMPLING, st.data())
def test_generation(post, request_, sampling, data):
    path, body = request_
    body = {**body, "max_tokens": 6, **sampling}
    post(path, data.draw(st.just(json.dumps(body)) | spoiled_json(body, *TEXT_WORDS)))


@examples(100)
@given(st.sampled_from(ENCODING), st.data())
def test_the_other_text_routes(post, request_, data):
    path, body = request_
    post(path, data.draw(spoiled_json(body, *TEXT_WORDS)))


@examples(150)
@given(st.sampled_from(MESSAGES), st.data())
def test_grpc(call, fields, data):
    message = None
    with suppress(TypeError, ValueError):  # Protobuf cannot carry it.
        edited = data.draw(mutated(fields, *DTYPES, "stream", "stop", "sequence_id"))
        message = ModelInferRequest(**edited).SerializeToString(deterministic=True)
    if message is None:
        message = ModelInferRequest(**fields).SerializeToString(deterministic=True)
        message = data.draw(damaged(message))
    call(message)
