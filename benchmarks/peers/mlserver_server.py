"""MLServer, the usual Python server for KServe's protocol, in a virtual environment of its own."""

import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks import CACHE, ROOT, processes
from benchmarks.peers import peer_venv
from benchmarks.processes import Server
from benchmarks.workloads import MLServerSettings

_VENV = CACHE / "mlserver"


def install() -> None:
    # All pinned, since pip can fail to resolve MLServer's OpenTelemetry packages by itself.
    pins = (ROOT / "requirements" / "mlserver.txt").read_text("utf-8").splitlines()
    peer_venv.install("MLServer", _VENV, pins)


@contextmanager
def serve(name: str, xml: Path, settings: MLServerSettings) -> Iterator[Server]:
    port = processes.free_port()
    server_settings = {
        "host": processes.HOST,
        "http_port": port,
        "grpc_port": processes.free_port(),
        "metrics_endpoint": None,
        "debug": False,  # Or it logs every request.
        "gzip_enabled": False,
        "parallel_workers": settings.parallel_workers,
    }
    model_settings = {
        "name": name,
        "implementation": "runtime.Runtime",
        "parameters": {"uri": str(xml)},
        "max_batch_size": settings.max_batch_size,
        "max_batch_time": settings.max_batch_time,
    }
    with TemporaryDirectory(dir=CACHE) as scratch:
        folder = Path(scratch)
        places = {
            "metrics_dir": f"{scratch}/metrics",
            "environments_dir": f"{scratch}/environments",
        }
        shutil.copy(Path(__file__).with_name("mlserver_model.py"), folder / "runtime.py")
        (folder / "settings.json").write_text(json.dumps(server_settings | places))
        (folder / "model-settings.json").write_text(json.dumps(model_settings))
        command: processes.Command = [_VENV / "bin" / "mlserver", "start", folder]
        ready = f"/v2/models/{name}/ready"
        with processes.start("MLServer", command, port=port, env={}, ready=ready) as server:
            yield server
