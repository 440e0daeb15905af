"""Triton's server, from the `nvidia-pytriton` wheel, in a virtual environment of its own."""

import shutil
import sys
import sysconfig

from benchmarks import CACHE, BenchmarkError
from benchmarks.peers import peer_venv

WHEEL = "nvidia-pytriton==0.7.0"  # It holds Triton 2.51.
PYTHON = f"{sys.version_info.major}.{sys.version_info.minor}"

VENV = CACHE / "triton"
PACKAGES = VENV / "lib" / f"python{PYTHON}" / "site-packages"
HOME = PACKAGES / "pytriton" / "tritonserver"


def install() -> None:
    # The wheel's dependencies are clients and telemetry, which the server does not use.
    # Triton's Python backend is built against NumPy 1.
    peer_venv.install("Triton", VENV, [WHEEL, "numpy==1.26.4"])
    stub = HOME / "python_backend_stubs" / PYTHON / "triton_python_backend_stub"
    if not stub.exists():
        raise BenchmarkError(f"{WHEEL} has no backend for Python {PYTHON}. Use Python 3.11.")
    shutil.copy(stub, HOME / "backends" / "python")


def environment() -> dict[str, str]:
    """What the backend's embedded interpreter needs to find Python and its packages."""
    return {
        "PYTHONHOME": sys.base_prefix,
        "BENCHMARK_PACKAGES": str(PACKAGES),
        "LD_LIBRARY_PATH": sysconfig.get_config_var("LIBDIR"),
    }
