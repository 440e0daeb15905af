"""MLServer, the usual Python server for KServe's protocol, in a virtual environment of its own."""

import json
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks import CACHE, ROOT, processes
from benchmarks.processes import Server
from benchmarks.workloads import MLServerSettings

_VENV = CACHE / "mlserver"


def install() -> None:
    pins, openvino = ROOT / "requirements" / "mlserver.txt", f"openvino=={version('openvino')}"
    receipt, wanted = _VENV / "installed.txt", pins.read_text("utf-8") + openvino
    if receipt.exists() and receipt.read_text("utf-8") == wanted:
        return
    what = "Installing MLServer"
    processes.run([sys.executable, "-m", "venv", "--clear", _VENV], what=what, timeout=300)
    # The list is complete, and pip can fail to resolve MLServer's OpenTelemetry packages by itself.
    pip: processes.Command = [_VENV / "bin" / "pip", "install", "--no-deps", "-r", pins, openvino]
    processes.run(pip, what=what, timeout=1800)
    receipt.write_text(wanted, "utf-8")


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
