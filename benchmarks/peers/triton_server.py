"""Triton, serving one workload's IR files through its Python backend."""

import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import openvino as ov

from benchmarks import CACHE, processes
from benchmarks.models import INPUT, OUTPUT
from benchmarks.peers import triton_install
from benchmarks.processes import Server
from benchmarks.workloads import TritonSettings


@contextmanager
def serve(name: str, xml: Path, settings: TritonSettings, *, grpc: bool) -> Iterator[Server]:
    with TemporaryDirectory(dir=CACHE) as repository:
        folder = Path(repository) / name
        (folder / "1").mkdir(parents=True)
        shutil.copy(Path(__file__).with_name("triton_model.py"), folder / "1" / "model.py")
        (folder / "config.pbtxt").write_text(_config(xml, settings))
        port, grpc_port = processes.free_port(), processes.free_port()
        grpc_flags = [f"--grpc-address={processes.HOST}", f"--grpc-port={grpc_port}"]
        command = [
            str(triton_install.HOME / "bin" / "tritonserver"),
            f"--model-repository={repository}",
            f"--backend-directory={triton_install.HOME / 'backends'}",
            "--disable-auto-complete-config",
            f"--http-address={processes.HOST}",
            f"--http-port={port}",
            f"--http-thread-count={settings.http_threads}",
            *(grpc_flags if grpc else ["--allow-grpc=false"]),
            "--allow-metrics=false",
            "--log-info=false",
        ]
        env = triton_install.environment()
        with processes.start("Triton", command, port=port, env=env) as server:
            server.grpc_port = grpc_port
            server.suspendable = False  # Its backend aborts if it waits a second for a lock.
            yield server


def _config(xml: Path, settings: TritonSettings) -> str:
    model = ov.Core().read_model(xml)
    batching = settings.max_batch_size > 0

    def tensor(name: str, shape: ov.PartialShape) -> str:
        row = [dimension.get_length() for dimension in list(shape)[1:]]
        return f'{{ name: "{name}" data_type: TYPE_FP32 dims: {row if batching else [1, *row]} }}'

    threads = settings.openvino_threads
    plugin_config = {
        **({"INFERENCE_NUM_THREADS": threads} if threads else {"NUM_STREAMS": "0"}),
        # Instances know nothing of each other, and would pin their threads to the same cores.
        "ENABLE_CPU_PINNING": False,
    }
    passed = json.dumps({"xml": str(xml), "plugin_config": plugin_config})
    lines = [
        'backend: "python"',
        f"max_batch_size: {settings.max_batch_size}",
        f"input {tensor(INPUT, model.input().partial_shape)}",
        f"output {tensor(OUTPUT, model.output().partial_shape)}",
        f"instance_group {{ kind: KIND_CPU count: {settings.instances} }}",
        f'parameters {{ key: "settings" value {{ string_value: {json.dumps(passed)} }} }}',
    ]
    if batching:
        delay = f"max_queue_delay_microseconds: {settings.queue_delay_us}"
        lines.append(f"dynamic_batching {{ {delay} }}")
    return "\n".join(lines)
