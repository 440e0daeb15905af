import asyncio

import grpc
import numpy as np
import pytest
import tritonclient.grpc as triton
from grpc_health.v1 import health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import (
    ProtoReflectionDescriptorDatabase,
)
from tritonclient.grpc import aio
from tritonclient.grpc.service_pb2 import ModelInferRequest
from tritonclient.utils import triton_to_np_dtype

from tests import models
from tests.grpc_clients import ZEROS, channel, inputs, message, refusal, stub_for, text
from tests.server import KEY, on_both_servers, wait_for

SERVICE = "inference.GRPCInferenceService"


@pytest.fixture
def client(stocked):
    with triton.InferenceServerClient(stocked.grpc_address) as client:
        yield client


@pytest.fixture
def stub(stocked):
    with stub_for(stocked) as stub:
        yield stub


def test_tritons_client_asks_about_the_server_and_its_models(client):
    assert client.is_server_live() and client.is_server_ready()
    assert client.get_server_metadata().name == "vinoteca"
    assert client.is_model_ready("team/pair") and not client.is_model_ready("team/pair", "2")
    metadata = client.get_model_metadata("plus-one")
    assert (metadata.versions, metadata.inputs[0].shape) == (["1"], [-1, 4])


def test_every_datatype_comes_back_unchanged(client):
    sent = {
        each.name: text("é", "")[None]
        if each.datatype == "BYTES"
        else np.array([[0, 100]]).astype(triton_to_np_dtype(each.datatype))
        for each in client.get_model_metadata("echo").inputs
    }
    result = client.infer("echo", inputs(**sent), request_id="mine")
    assert result.get_response().id == "mine"
    for name, tensor in sent.items():
        assert result.as_numpy(name).tolist() == tensor.tolist()


def test_the_asyncio_client_infers_and_streams(stocked):
    async def requests():
        for value in range(3):
            yield {"model_name": "plus-one", "inputs": inputs(x=ZEROS + value)}

    async def call():
        async with aio.InferenceServerClient(stocked.grpc_address) as client:
            wanted = [triton.InferRequestedOutput("sum")]
            one = await client.infer("team/pair", inputs(a=ZEROS + 2, b=ZEROS + 3), outputs=wanted)
            assert (one.as_numpy("sum")[0, 0], one.as_numpy("difference")) == (5, None)
            return [r.as_numpy("y")[0, 0] async for r, _ in client.stream_infer(requests())]

    assert asyncio.run(call()) == [1, 2, 3]


def test_typed_contents_are_read(stub):
    ids = {"name": "ids", "datatype": "INT32", "shape": [2], "contents": {"int_contents": [-1, 4]}}
    reply = stub.ModelInfer(ModelInferRequest(model_name="ids", inputs=[ids]))
    assert np.frombuffer(reply.raw_output_contents[0], np.int32).tolist() == [-2, 8]


@on_both_servers
def test_a_message_may_be_as_large_as_a_body(client, stub):
    rows = np.random.default_rng(0).random((240_000, 4), np.float32)
    assert np.array_equal(client.infer("plus-one", inputs(x=rows)).as_numpy("y"), rows + 1)
    past_the_limit = message("plus-one", np.zeros((300_000, 4), np.float32))
    assert refusal(stub.ModelInfer, past_the_limit) == ("RESOURCE_EXHAUSTED", "too_large")


@pytest.mark.parametrize(
    ("request_", "expected"),
    [
        (message("none"), ("NOT_FOUND", "model_not_found")),
        (message("plus-one", model_version="7"), ("NOT_FOUND", "model_not_found")),
        (message("plus-one", ZEROS[:, :3]), ("INVALID_ARGUMENT", "invalid_input")),
        (message("plus-one", ZEROS.astype(float)), ("INVALID_ARGUMENT", "invalid_input")),
        (message("plus-one", outputs=[{"name": "z"}]), ("INVALID_ARGUMENT", "invalid_input")),
    ],
    ids=["model", "version", "shape", "size", "output"],
)
def test_a_failure_has_a_status_and_our_code(stub, request_, expected):
    assert refusal(stub.ModelInfer, request_) == expected


@pytest.mark.parametrize("compression", [grpc.Compression.Gzip, grpc.Compression.Deflate])
def test_a_compressed_message_is_unpacked_up_to_the_limit(stub, compression):
    fitting, too_large = (
        message("plus-one", np.zeros((rows, 4), np.float32)) for rows in (10_000, 300_000)
    )
    assert stub.ModelInfer(fitting, compression=compression).outputs[0].shape == [10_000, 4]
    replies = stub.ModelStreamInfer(iter([fitting] * 3), compression=compression)
    assert [len(reply.infer_response.outputs) for reply in replies] == [1] * 3
    assert refusal(stub.ModelInfer, too_large, compression=compression)[1] == "too_large"


def test_a_broken_message_is_the_clients_fault(stocked):
    with channel(stocked.grpc_address) as opened:
        call = opened.unary_unary(f"/{SERVICE}/ModelInfer")
        assert refusal(call, b"\x3a\xff") == ("INVALID_ARGUMENT", "invalid_request")


def test_a_large_message_is_not_parsed_for_a_stranger(stocked):
    large = b"\xff" * 100_000
    with channel(stocked.grpc_address) as opened:
        for method, expected in (
            (f"/{SERVICE}/ServerLive", "too_large"),
            ("/grpc.health.v1.Health/Check", "too_large"),
            (f"/{SERVICE}/RepositoryModelLoad", "unauthorized"),
        ):
            assert refusal(opened.unary_unary(method), large)[1] == expected


def test_a_call_through_a_proxy_needs_a_key_in_its_metadata(stub):
    proxied, request = [("x-forwarded-for", "192.0.2.1")], message("plus-one")
    refused = "UNAUTHENTICATED", "unauthorized"
    assert refusal(stub.ModelInfer, request, metadata=proxied) == refused
    assert refusal(list, stub.ModelStreamInfer(iter([request]), metadata=proxied)) == refused
    assert stub.ModelInfer(request, metadata=[*proxied, ("authorization", f"Bearer {KEY}")]).outputs


def test_a_deadline_or_a_cancellation_frees_a_place_in_the_queue(stocked, stub, name, tmp_path):
    files = models.save(models.adder(1), tmp_path)
    stocked.serve(name, files, batch_wait_ms=10_000, max_queue_size=1, nireq=1)
    hasty = message(name, parameters={"timeout": {"int64_param": 1000}})
    late, full = ("DEADLINE_EXCEEDED", "deadline_exceeded"), ("RESOURCE_EXHAUSTED", "queue_full")

    def is_free():
        return refusal(stub.ModelInfer, hasty) == late

    def holds(count):
        return lambda: stocked.metric("ovms_current_requests", name=name) == count

    for start in (stub.ModelInfer.future, lambda request: stub.ModelStreamInfer(iter([request]))):
        calls = []
        while is_free():
            assert len(calls) < 10
            calls.append(start(message(name)))
            wait_for(holds(len(calls)))
        assert refusal(stub.ModelInfer, hasty) == full
        for call in calls:
            call.cancel()
        wait_for(holds(0), seconds=5)  # Well before the batch wait ends.
    assert refusal(stub.ModelInfer, message(name), timeout=0.2)[0] == "DEADLINE_EXCEEDED"
    wait_for(holds(0), seconds=5)
    assert "Traceback" not in stocked.log


@on_both_servers
def test_the_health_service_answers(server):
    with channel(server.grpc_address) as opened:
        health = health_pb2_grpc.HealthStub(opened)
        for name in ("", SERVICE):
            reply = health.Check(health_pb2.HealthCheckRequest(service=name))
            assert reply.status == reply.SERVING
        other = health_pb2.HealthCheckRequest(service="other")
        assert refusal(health.Check, other)[0] == "NOT_FOUND"
        assert next(health.Watch(other)).status == reply.SERVICE_UNKNOWN


def test_reflection_describes_the_services(server):
    with channel(server.grpc_address) as opened:
        described = ProtoReflectionDescriptorDatabase(opened)
        assert {SERVICE, "grpc.health.v1.Health"} <= set(described.get_services())
        methods = described.FindFileContainingSymbol(SERVICE).service[0].method
        assert "ModelStreamInfer" in [method.name for method in methods]
