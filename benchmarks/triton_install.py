"""Triton's server, from the `nvidia-pytriton` wheel, in a virtual environment of its own."""

import shutil
import sys
import sysconfig
from importlib.metadata import version

from benchmarks import CACHE, BenchmarkError, processes

WHEEL = "nvidia-pytriton==0.7.0"  # It holds Triton 2.51.
PYTHON = f"{sys.version_info.major}.{sys.version_info.minor}"

VENV = CACHE / "triton"
PACKAGES = VENV / "lib" / f"python{PYTHON}" / "site-packages"
HOME = PACKAGES / "pytriton" / "tritonserver"


def install() -> None:
    """Do nothing if Triton is already there, with our version of OpenVINO."""
    # Triton's Python backend is built against NumPy 1.
    wheels = [WHEEL, f"openvino=={version('openvino')}", "numpy==1.26.4"]
    receipt = VENV / "installed.txt"
    wanted = "\n".join([f"python=={PYTHON}", *wheels])
    if receipt.exists() and receipt.read_text("utf-8") == wanted:
        return
    what = "Installing Triton"
    processes.run([sys.executable, "-m", "venv", "--clear", VENV], what=what, timeout=300)
    # The wheels' dependencies are clients and telemetry, which the server does not use.
    pip = [str(VENV / "bin" / "python"), "-m", "pip", "install", "--no-deps"]
    processes.run([*pip, *wheels], what=what, timeout=1800)
    stub = HOME / "python_backend_stubs" / PYTHON / "triton_python_backend_stub"
    if not stub.exists():
        raise BenchmarkError(f"{WHEEL} has no backend for Python {PYTHON}. Use Python 3.11.")
    shutil.copy(stub, HOME / "backends" / "python")
    receipt.write_text(wanted)


def environment() -> dict[str, str]:
    """What the backend's embedded interpreter needs to find Python and its packages."""
    return {
        "PYTHONHOME": sys.base_prefix,
        "BENCHMARK_PACKAGES": str(PACKAGES),
        "LD_LIBRARY_PATH": sysconfig.get_config_var("LIBDIR"),
    }
