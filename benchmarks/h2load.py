"""gRPC load from h2load, which repeats one message over HTTP/2 and knows nothing of gRPC."""

import re
import shutil
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import grpc
import numpy as np
from tritonclient.grpc import service_pb2

from benchmarks import BenchmarkError, processes
from benchmarks.models import INPUT
from benchmarks.processes import HOST, Server
from benchmarks.results.measurement import Measurement
from benchmarks.sample import Sample

_METHOD = "/inference.GRPCInferenceService/ModelInfer"
_PREFIX_BYTES = 5  # Before each message: whether it is compressed, and its length.


def require() -> None:
    if shutil.which("h2load") is None:
        raise BenchmarkError(
            "h2load is not on PATH. On Debian or Ubuntu, run `apt-get install nghttp2-client`."
        )


def measure(server: Server, sample: Sample, clients: int, seconds: int) -> Measurement:
    """Check one answer, then time the server."""
    message = service_pb2.ModelInferRequest(
        model_name=sample.model,
        inputs=[{"name": INPUT, "datatype": "FP32", "shape": sample.values.shape}],
        raw_input_contents=[sample.values.tobytes()],
    ).SerializeToString()
    reply_bytes = _check(server, server.grpc_port, sample, message)
    # A number of calls and not a time, because Triton can crash when clients leave in mid-call.
    load = partial(_load, server, server.grpc_port, message, reply_bytes, clients)
    return load(max(clients, round(load(10 * clients).requests_per_second * seconds)))


def _check(server: Server, port: int, sample: Sample, message: bytes) -> int:
    """Returns the reply's size."""
    with grpc.insecure_channel(f"{HOST}:{port}", [("grpc.enable_http_proxy", 0)]) as channel:
        try:
            data = channel.unary_unary(_METHOD)(message, timeout=60)
        except grpc.RpcError as error:
            raise server.error(f"answered {error.code().name}: {error.details()}") from None
    reply = service_pb2.ModelInferResponse.FromString(data)
    values = np.frombuffer(reply.raw_output_contents[0], np.float32)
    sample.compare(server, values.reshape(reply.outputs[0].shape))
    return _PREFIX_BYTES + len(data)


def _load(
    server: Server, port: int, message: bytes, reply_bytes: int, clients: int, calls: int
) -> Measurement:
    with TemporaryDirectory() as folder:
        body, log = Path(folder, "body"), Path(folder, "log")
        body.write_bytes(len(message).to_bytes(_PREFIX_BYTES) + message)
        command = [
            "h2load",
            "--threads=1",  # It shares the cores with the server.
            f"--clients={clients}",
            f"--requests={calls}",
            f"--data={body}",
            f"--log-file={log}",
            "--header=content-type: application/grpc",
            "--header=te: trailers",
            f"http://{HOST}:{port}{_METHOD}",
        ]
        output = processes.run(command, what=f"h2load against {server.name}", timeout=300)
        starts, _, microseconds = np.loadtxt(log, ndmin=2).T
    totals = re.search(r"(\d+) succeeded, (\d+) failed.*\((\d+)\) data", output, re.DOTALL)
    replies, failed, received = map(int, totals.groups()) if totals else (0, 0, 0)
    # A gRPC error is a 200 as well, but it has no message.
    if failed or replies != calls or received < replies * reply_bytes:
        raise server.error(f"failed under load:\n{output[-1000:]}")
    p50, p99 = np.percentile(microseconds, [50, 99]) / 1000
    seconds = ((starts + microseconds).max() - starts.min()) / 1e6
    return Measurement(float(replies / seconds), float(p50), float(p99))
