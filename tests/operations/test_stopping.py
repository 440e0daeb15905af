"""SIGTERM."""

import queue
import socket
from concurrent.futures import ThreadPoolExecutor

import grpc
import httpx
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc
from tritonclient.grpc import service_pb2, service_pb2_grpc

from tests import language_models, models
from tests.grpc_clients import channel, message, refusal, stub_for
from tests.operations import wire
from tests.server import Server, alive, wait_for

pytestmark = pytest.mark.full

STREAM = {"model": "babbler", "prompt": "a", "stream": True, "ignore_eos": True}


def is_closed(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) != 0


def test_readiness_fails_first_and_then_what_runs_may_finish(asgi_server, tmp_path):
    flags = ["--server", asgi_server, "--rest_bind_address", "127.0.0.1, 127.0.0.2"]
    flags += ["--drain_seconds", 1.5, "--grace_seconds", 60]
    with (
        Server(tmp_path / "data", *flags, grpc=True) as server,
        channel(f"127.0.0.2:{server.grpc_port}") as opened,
    ):
        assert f"{server.grpc_address} needs no key" in server.log
        assert httpx.get(f"http://127.0.0.2:{server.port}/v2", trust_env=False).is_success
        server.serve("m", models.save(models.adder(1), tmp_path), batch_wait_ms=3500)
        server.serve("babbler", [language_models.babbler(tmp_path / "m.gguf")])
        children = server.descendants()
        (generator,) = server.processes("generation.child")
        stub, more = service_pb2_grpc.GRPCInferenceServiceStub(opened), queue.SimpleQueue()
        watch = health_pb2_grpc.HealthStub(opened).Watch(health_pb2.HealthCheckRequest())
        assert next(watch).status == health_pb2.HealthCheckResponse.SERVING

        with server.http.stream(
            "POST", "/v3/completions", json=STREAM | {"max_tokens": 900}
        ) as sse:
            generator.suspend()  # So that the stream is certain to outlast the port.
            try:
                stream = stub.ModelStreamInfer(iter(more.get, None))
                more.put(message("m"))
                call = stub.ModelInfer.future(message("m"))
                waiting = wire.connect(server, wire.inference("m", (1, 4)))
                wait_for(lambda: server.metric("ovms_current_requests", name="m") == 3)

                server.process.terminate()
                wait_for(lambda: server.http.get("/v2/health/ready").status_code == 503)
                assert server.http.get("/v2/models/m/ready").status_code == 503
                assert not stub.ServerReady(service_pb2.ServerReadyRequest()).ready
                assert httpx.get(f"{server.url}/v2/models/m", trust_env=False).is_success
                wait_for(lambda: is_closed(server.port))
            finally:
                generator.resume()
            assert sse.read().rstrip().endswith(b"data: [DONE]")

        with waiting:
            assert wire.reply(waiting)[0] == 200
        assert call.result().outputs and next(stream).infer_response.outputs
        assert refusal(next, stream) == ("UNAVAILABLE", "not_ready")
        assert [each.status for each in watch] == [health_pb2.HealthCheckResponse.NOT_SERVING]
        more.put(None)
        assert server.process.wait(30) == 0
        assert not any(map(alive, children))
        assert "Traceback" not in server.log and "ERROR" not in server.log


def test_a_request_that_outlasts_the_grace_is_cut_off(asgi_server, tmp_path):
    flags = ["--server", asgi_server, "--grace_seconds", 0.2, "--no_worker"]
    head = wire.head("/v3/completions", "Content-Length: 2")
    with Server(tmp_path, *flags) as server, wire.connect(server, head):
        assert server.http.get("/v2/health/live").is_success  # By now it has ours, too.
        server.process.terminate()
        assert server.process.wait(30) == 0
        assert "Traceback" not in server.log


@pytest.mark.parametrize(
    "flags", [[], ["--grpc_channel_arguments", "grpc.max_ping_strikes=0"]], ids=["ours", "grpcio"]
)
def test_busy_grpc_clients_get_an_answer_or_a_status_that_they_retry(flags, tmp_path):
    def call_until_refused():
        with stub_for(server) as stub:
            try:
                while True:
                    stub.ModelInfer(message("m"))
            except grpc.RpcError as error:
                return error.code().name

    with ThreadPoolExecutor(16) as pool, Server(tmp_path / "data", *flags, grpc=True) as server:
        server.serve("m", models.save(models.adder(1), tmp_path))
        clients = [pool.submit(call_until_refused) for _ in range(16)]
        wait_for(lambda: server.metric("ovms_requests_success", name="m") > 500)
        server.process.terminate()
        assert [client.result(60) for client in clients] == ["UNAVAILABLE"] * 16
        assert server.process.wait(30) == 0
        assert "Traceback" not in server.log
