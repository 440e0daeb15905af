"""Clients from the environment that `make test-all` makes for them."""

import base64
import csv
import json
import struct
import subprocess
from pathlib import Path

import pytest

from tests.clients import CLIENTS, run_client

pytestmark = pytest.mark.full

HERE = Path(__file__).parent


def test_kserves_clients_get_the_same_over_rest_and_grpc(stocked):
    printed = run_client(
        "python", "-P", HERE / "kserve_client.py", stocked.url, stocked.grpc_address
    )
    expected = {
        "live": True,
        "ready": True,
        "models": [True, False],
        "replies": [["mine", [[1, 2, 3, 4]]]] * 2,
    }
    assert json.loads(printed.splitlines()[-1]) == {"rest": expected, "grpc": expected}


@pytest.mark.parametrize("protocol", ["http", "grpc", "grpc --streaming"])
def test_perf_analyzer_completes_a_run(stocked, protocol, tmp_path):
    address = f"127.0.0.1:{stocked.port}" if protocol == "http" else stocked.grpc_address
    run_client(
        "perf_analyzer",
        *("-m", "plus-one", "-u", address, "-i", *protocol.split(), "-f", tmp_path / "report.csv"),
        # It measures until three windows agree, which on a busy machine they might never do.
        *("--measurement-interval", "250", "--stability-percentage", "100000"),
        LD_LIBRARY_PATH=str(next(CLIENTS.glob("lib/*/site-packages/nvidia/cuda_runtime/lib"))),
    )
    (row,) = csv.DictReader((tmp_path / "report.csv").read_text("utf-8").splitlines())
    assert float(row["Inferences/Second"]) > 0 and int(row["Server Compute Infer"]) > 0


def test_grpcurl_calls_a_model_by_reflection(stocked):
    x = {"name": "x", "datatype": "FP32", "shape": [1, 4], "contents": {"fp32_contents": [0] * 4}}
    command = [CLIENTS.with_name("services") / "bin/grpcurl", "-plaintext", "-max-time", "60", "-d"]
    command += [json.dumps({"model_name": "plus-one", "inputs": [x]}), stocked.grpc_address]
    printed = subprocess.check_output([*command, "inference.GRPCInferenceService/ModelInfer"])
    (raw,) = json.loads(printed)["raw_output_contents"]
    assert struct.unpack("<4f", base64.b64decode(raw)) == (1, 1, 1, 1)
