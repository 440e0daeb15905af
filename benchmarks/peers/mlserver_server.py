"""MLServer, the usual Python server for KServe's protocol, in a virtual environment of its own."""

import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks import CACHE, ROOT, processes
from benchmarks.peers import peer_venv
from benchmarks.processes import Server
from benchmarks.workloads import MLServerSettings

_VENV = CACHE / "mlserver"
# In our own versions, since a pickled model needs those that wrote it.
_AS_OURS = (
    "scikit-learn",
    "scipy",
    "joblib",
    "cloudpickle",
    "threadpoolctl",
    "narwhals",
    "onnxruntime",
)
_OPENVINO = Path(__file__).with_name("mlserver_model.py")


def install() -> None:
    # All pinned, since pip can fail to resolve MLServer's OpenTelemetry packages by itself.
    pins = (ROOT / "requirements" / "mlserver.txt").read_text("utf-8").splitlines()
    pins.append("mlserver-sklearn==1.7.1")
    peer_venv.install(
        "MLServer", _VENV, [*pins, *(f"{name}=={version(name)}" for name in _AS_OURS)]
    )


@contextmanager
def serve(
    name: str, model: Path, settings: MLServerSettings, runtime: str | Path = _OPENVINO
) -> Iterator[Server]:
    """`runtime` is the name of an installed class, or a file that defines `Runtime`."""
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
        "implementation": runtime if isinstance(runtime, str) else "runtime.Runtime",
        "parameters": {"uri": str(model)},
        "max_batch_size": settings.max_batch_size,
        "max_batch_time": settings.max_batch_time,
    }
    with TemporaryDirectory(dir=CACHE) as scratch:
        folder = Path(scratch)
        places = {
            "metrics_dir": f"{scratch}/metrics",
            "environments_dir": f"{scratch}/environments",
        }
        if isinstance(runtime, Path):
            shutil.copy(runtime, folder / "runtime.py")
        (folder / "settings.json").write_text(json.dumps(server_settings | places))
        (folder / "model-settings.json").write_text(json.dumps(model_settings))
        command: processes.Command = [_VENV / "bin" / "mlserver", "start", folder]
        ready = f"/v2/models/{name}/ready"
        with processes.start("MLServer", command, port=port, env={}, ready=ready) as server:
            yield server
