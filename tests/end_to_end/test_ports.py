"""Where `serve` listens."""

import socket
from contextlib import suppress

import grpc
import psutil
import pytest
from tritonclient.grpc import service_pb2

from tests import models
from tests.grpc_clients import message, refusal, stub_for
from tests.server import VINOTECA, Server, free_port, run, wait_for


class WithoutHttp(Server):
    def arguments(self, flags):
        return flags

    def _started(self):
        assert self.process.poll() is None, "the server exited"
        with stub_for(self) as stub, suppress(grpc.RpcError):
            return stub.ServerReady(service_pb2.ServerReadyRequest()).ready


def listening(process):
    return {each.laddr.port for each in process.net_connections() if each.status == "LISTEN"}


@pytest.mark.full
def test_in_ovmss_place_port_alone_serves_only_grpc_on_every_replica(tmp_path):
    flags = [
        *("--model_name", "m", "--model_path", models.save(models.adder(1), tmp_path)[0].parent),
        *("--replicas", 2, "--grpc_workers", 4),
        *("--grpc_channel_arguments", "grpc.max_receive_message_length=1000"),
    ]
    with WithoutHttp(tmp_path / "data", *flags, grpc=True) as server:
        replicas = server.processes("replica")
        wait_for(lambda: [listening(each) for each in replicas] == [{server.grpc_port}] * 2)
        assert not listening(psutil.Process(server.process.pid))
        assert "--grpc_workers is ignored" in server.log and "--rest_port turns" in server.log
        with stub_for(server) as stub:
            assert stub.ModelInfer(message("m")).outputs
            assert refusal(stub.ModelInfer, message("m", id="a" * 1000))[0] == "RESOURCE_EXHAUSTED"
            # With these arguments grpcio serves the port, so its errors and streams are tried here.
            assert refusal(stub.ModelInfer, message("none")) == ("NOT_FOUND", "model_not_found")
            replies = stub.ModelStreamInfer(iter([message("m"), message("none")]))
            assert [bool(reply.error_message) for reply in replies] == [False, True]


@pytest.mark.full
def test_a_public_grpc_address_needs_a_way_in_though_http_is_local(tmp_path):
    flags = ["--model_name", "m", "--model_path", tmp_path, "--grpc_bind_address", "0.0.0.0"]
    program = ["unshare", "-rn", *VINOTECA]  # In a network of its own, it is public to nobody.
    server = Server(tmp_path / "data", *flags, seed=False, grpc=True, program=program)
    assert server.process.wait(60) == 1
    assert "--allow_anonymous" in server.log and "--api_key_file" in server.log


def test_a_grpc_port_in_use_is_refused_before_anything_is_stored(tmp_path):
    with socket.create_server(("127.0.0.1", 0), reuse_port=True) as taken:
        flags = ["--rest_port", free_port(), "--data_dir", tmp_path / "data"]
        result = run("serve", *flags, VINOTECA_PORT=str(taken.getsockname()[1]))
    assert "Address already in use. Choose another --port" in result.stderr
    assert not (tmp_path / "data").exists()


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        (["--rest_port", 0], "other than 0"),
        (["--port", 8000], "HTTP has 8000 already"),
        (["--rest_bind_address", ","], "an address is empty"),
        (["--grpc_channel_arguments", "a"], "Write name=value"),
        (["--max_texts", "0"], "not a whole number from 1"),
        (["--tls_key", __file__], "goes with --tls_certificate"),
        (["--tls_certificate", __file__], "must be in PEM"),
    ],
)
def test_flags_that_cannot_work_say_why(flags, said, tmp_path):
    # Kubernetes sets this variable for a Service named vinoteca, and it is no flag's value.
    result = run("serve", "--data_dir", tmp_path, *flags, VINOTECA_PORT="tcp://192.0.2.1:8000")
    assert result.returncode and said in result.stderr
