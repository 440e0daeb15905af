"""The spans of requests, whichever way they come in."""

import asyncio
import time
from concurrent.futures import ThreadPoolExecutor

import httpx
import numpy as np
import pytest
import tritonclient.grpc as triton
from opentelemetry import trace as otel_trace

from inference.engine.execution import timeline
from tests import encoders, genai_models, language_models, models
from tests.grpc_clients import channel, inputs, message, service_pb2_grpc, text
from tests.ovms import files
from tests.server import tensor
from tests.sounds import audio_file
from tests.tracing.receiver import CALLERS_SPAN, attributes, new_trace, receiving
from vinoteca import Server

KEY, PROMPT = "a-key-that-no-span-may-hold", "a prompt that no span may hold"
ROW = np.ones((1, 4), np.float32)
TENSORS = {"inputs": [tensor("x", ROW.tolist())]}
SHORT = {"max_tokens": 3, "ignore_eos": True}
CHAT = {"model": "babbler", "messages": [{"role": "user", "content": PROMPT}]}
SERVER, INTERNAL, ERROR = 2, 1, 2  # OTLP's numbers.


@pytest.fixture(scope="module")
def receiver():
    with receiving() as receiver:
        yield receiver
    assert not [secret for secret in (KEY, PROMPT) if secret.encode() in b"".join(receiver.bodies)]


@pytest.fixture(scope="module")
def traced(tmp_path_factory, receiver):
    root = tmp_path_factory.mktemp("traced")
    files.put(root / "add/1", models.adder(1))
    for name in ("babbler", "embedder"):
        (root / name).mkdir()
    encoders.embedder(root / "embedder/1")
    language_models.babbler(root / "babbler/model.gguf", context=10**7)
    one_slot = 'models_path: "./" max_num_seqs: 1'
    (root / "babbler/graph.pbtxt").write_text(
        files.graph("HttpLLMCalculator", "LLMCalculatorOptions", one_slot)
    )
    twice = files.pipeline(
        files.node("a", "add", x="request.x"), files.node("b", "add", x="a.y"), y="b.y"
    )
    entries = [{"name": name, "base_path": name} for name in ("add", "embedder", "babbler")]
    config = files.write(root, *entries, pipeline_config_list=[twice])
    with start(receiver, config_path=config, port=0) as server:
        yield server


@pytest.fixture(scope="module")
def http(traced):
    with client_of(traced) as client:
        yield client


@pytest.fixture(scope="module")
def patient(tmp_path_factory, receiver):
    """The client of a model that waits for a batch of two."""
    files.put((folder := tmp_path_factory.mktemp("patient")) / "1", models.adder(1, [-1, 4]))
    settings = {"max_batch_size": 2, "batch_wait_ms": 10_000}
    server = start(receiver, model_name="patient", model_path=folder, settings=settings)
    with server, client_of(server) as client:
        yield client


def start(receiver, **arguments):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", f"{receiver.url}/v1/traces")
        patch.setenv("OTEL_BSP_SCHEDULE_DELAY", "10")
        return Server(**arguments, rest_port=0, api_key=KEY)


def client_of(server):
    url, headers = f"http://127.0.0.1:{server.rest_port}", {"authorization": f"Bearer {KEY}"}
    return httpx.Client(base_url=url, headers=headers, timeout=60, trust_env=False)


def check_one_run(spans, model, kind=SERVER):
    request, queue, inference = spans
    assert [span.name for span in spans] == [f"infer {model}", "queue", "inference"]
    assert (request.parent_span_id.hex(), request.kind) == (CALLERS_SPAN, kind)
    moments = [request.start_time_unix_nano]
    moments += [
        t for s in (queue, inference) for t in (s.start_time_unix_nano, s.end_time_unix_nano)
    ]
    moments.append(request.end_time_unix_nano)
    assert moments == sorted(moments) and moments[2] == moments[3] < moments[4]
    assert attributes(request).items() >= {"vinoteca.model": model, "vinoteca.status": 200}.items()


@pytest.mark.parametrize(
    ("path", "model", "body"),
    [
        ("/v2/models/add/infer", "add", TENSORS),
        ("/v1/models/add:predict", "add", {"instances": ROW.tolist()}),
        ("/v1/embeddings", "embedder", {"model": "embedder", "input": PROMPT}),
        ("/v1/tasks/embedder", "embedder", {"inputs": PROMPT}),
        ("/v1/chat/completions", "babbler", CHAT | SHORT),
        ("/v1/chat/completions", "babbler", CHAT | SHORT | {"stream": True}),
        (
            "/v1/responses",
            "babbler",
            {"model": "babbler", "input": PROMPT, "max_output_tokens": 16},
        ),
        ("/v1/messages", "babbler", CHAT | {"max_tokens": 3, "stream": True}),
        ("/api/chat", "babbler", CHAT | {"options": {"num_predict": 3}}),
        ("/v2/models/babbler/generate_stream", "babbler", {"text_input": PROMPT} | SHORT),
    ],
)
def test_a_rest_request_joins_its_callers_trace(http, receiver, path, model, body):
    trace, headers = new_trace()
    response = http.post(path, json=body, headers=headers).raise_for_status()
    [spans] = receiver.requests(trace)
    check_one_run(spans, model)
    assert attributes(spans[0])["vinoteca.request_id"] == response.headers["x-request-id"]


@pytest.mark.full
def test_a_model_in_a_worker_process(receiver, tmp_path):
    folder = genai_models.whisper(
        tmp_path / "whisper", genai_models.language_model(tmp_path / "lm")
    )
    trace, headers = new_trace()
    form = {"data": {"model": "ears"}, "files": {"file": audio_file(np.zeros(16_000, "f"))}}
    with start(receiver, model_name="ears", model_path=folder) as server, client_of(server) as http:
        http.post("/v1/audio/transcriptions", headers=headers, **form).raise_for_status()
    [spans] = receiver.requests(trace)
    check_one_run(spans, "ears")


def test_grpc_calls_and_each_request_of_a_stream(traced, receiver):
    trace, headers = new_trace()
    headers["authorization"] = f"Bearer {KEY}"
    address = f"127.0.0.1:{traced.port}"
    with channel(address) as opened:
        stub, metadata = service_pb2_grpc.GRPCInferenceServiceStub(opened), [*headers.items()]
        stub.ModelInfer(message("add"), metadata=metadata)
        list(stub.ModelStreamInfer(iter([message("add")] * 2), metadata=metadata))
    with triton.InferenceServerClient(address) as client:
        prompt = inputs(text_input=text(PROMPT))
        client.infer("babbler", prompt, parameters=SHORT, headers=headers)
    requests = receiver.requests(trace, 4)
    for spans, model in zip(requests, ["add", "add", "add", "babbler"], strict=True):
        check_one_run(spans, model)
    methods = [attributes(spans[0])["vinoteca.method"] for spans in requests]
    assert methods == ["ModelInfer", "ModelInferStream", "ModelInferStream", "Unary"]


def test_the_library_joins_the_current_span(traced, receiver):
    trace, _ = new_trace()
    sampled = otel_trace.TraceFlags(otel_trace.TraceFlags.SAMPLED)
    caller = otel_trace.SpanContext(int(trace, 16), int(CALLERS_SPAN, 16), False, sampled)
    with otel_trace.use_span(otel_trace.NonRecordingSpan(caller)):
        traced.infer("add", {"x": ROW})
        traced.submit("add", {"x": ROW}).result()
        asyncio.run(traced.infer_async("add", {"x": ROW}))
        list(traced.generate("babbler", PROMPT, **SHORT))
    requests = receiver.requests(trace, 4)
    for spans, model in zip(requests, ["add", "add", "add", "babbler"], strict=True):
        check_one_run(spans, model, INTERNAL)
    assert timeline.current.get() is None


def test_requests_of_one_batch_stay_in_their_own_traces(patient, receiver):
    traces = dict([new_trace(), new_trace()])

    def ask(headers):
        patient.post("/v2/models/patient/infer", json=TENSORS, headers=headers).raise_for_status()

    with ThreadPoolExecutor() as threads:
        list(threads.map(ask, traces.values()))
    for trace in traces:
        [spans] = receiver.requests(trace)
        check_one_run(spans, "patient")
        assert attributes(spans[2])["vinoteca.batch_size"] == 2


def test_a_request_that_times_out_in_the_queue_has_no_inference(patient, receiver):
    trace, headers = new_trace()
    body = TENSORS | {"parameters": {"timeout": 1000}}
    assert patient.post("/v2/models/patient/infer", json=body, headers=headers).status_code == 504
    [[request, queue]] = receiver.requests(trace)
    assert (queue.name, queue.end_time_unix_nano) == ("queue", request.end_time_unix_nano)
    assert (request.status.code, attributes(request)["error.type"]) == (ERROR, "deadline_exceeded")


def test_an_answer_waits_in_the_queue_while_another_has_the_slot(http, receiver):
    (first, first_headers), (second, second_headers) = new_trace(), new_trace()
    endless = CHAT | {"stream": True, "ignore_eos": True, "max_tokens": 10**6}
    short, path = CHAT | SHORT | {"stream": True}, "/v1/chat/completions"
    with http.stream("POST", path, json=endless, headers=first_headers) as holding:
        lines = holding.iter_lines()
        next(line for line in lines if '"content":"' in line and '"content":""' not in line)
        with http.stream("POST", path, json=short, headers=second_headers) as waiting:
            freed_at = time.time_ns()
            holding.close()
            waiting.read()
    [[hung_up, _, _]], [spans] = receiver.requests(first), receiver.requests(second)
    assert (attributes(hung_up)["vinoteca.status"], hung_up.status.code) == (499, 0)
    check_one_run(spans, "babbler")
    request, queue, inference = spans
    assert queue.start_time_unix_nano < freed_at < queue.end_time_unix_nano
    assert [event.name for event in inference.events] == ["first text"]
    assert attributes(request)["gen_ai.usage.output_tokens"] == 3


def test_a_pipeline_has_spans_for_each_model_up_to_a_limit(http, receiver, monkeypatch):
    trace, headers = new_trace()
    http.post("/v2/models/p/infer", json=TENSORS, headers=headers).raise_for_status()
    monkeypatch.setattr(timeline, "MAX_RUNS", 1)
    http.post("/v2/models/p/infer", json=TENSORS, headers=headers).raise_for_status()
    whole, limited = receiver.requests(trace, 2)
    named = [(span.name, attributes(span)["vinoteca.model"]) for span in whole]
    assert named == [("infer p", "p"), *[("queue", "add"), ("inference", "add")] * 2]
    assert (len(limited), attributes(limited[0])["vinoteca.omitted_runs"]) == (3, 1)


def test_a_clients_mistake_gives_its_code_and_not_its_text(http, receiver):
    trace, headers = new_trace()
    refused = http.post(
        "/v2/models/add/infer", json={"inputs": [tensor(PROMPT, [1])]}, headers=headers
    )
    assert PROMPT in refused.text
    http.post("/v2/models/absent/infer", json=TENSORS, headers=headers)
    found = [
        (s.name, s.status.code, attributes(s)["error.type"]) for [s] in receiver.requests(trace, 2)
    ]
    assert found == [("infer add", 0, "invalid_input"), ("infer", 0, "model_not_found")]


def test_the_caller_decides_on_sampling_and_a_bad_header_starts_a_trace(http, receiver):
    (unsampled, off), (last, on) = new_trace("00"), new_trace()
    bad = {"traceparent": b"00-\xff", "x-request-id": "bad-header"}
    for headers in (off, bad, on):
        http.post("/v2/models/add/infer", json=TENSORS, headers=headers).raise_for_status()
    receiver.requests(last)
    assert not receiver.of(unsampled)
    [own] = [s for s in receiver.spans if attributes(s).get("vinoteca.request_id") == "bad-header"]
    assert not own.parent_span_id


def test_a_malformed_tracestate_is_not_logged(http, receiver, caplog):
    trace, headers = new_trace()
    http.post("/v2/models/add/infer", json=TENSORS, headers=headers | {"tracestate": "Anything"})
    assert receiver.requests(trace) and "Anything" not in caplog.text
