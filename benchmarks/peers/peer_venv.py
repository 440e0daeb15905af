"""A virtual environment for a peer that wants other versions of our dependencies."""

import sys
import sysconfig
from importlib.metadata import version
from pathlib import Path

from benchmarks import processes


def install(name: str, venv: Path, pins: list[str]) -> None:
    """Exactly `pins` and our version of OpenVINO. Do nothing if they are already there."""
    pins = [*pins, f"openvino=={version('openvino')}"]
    receipt = venv / "installed.txt"
    wanted = "\n".join([f"python=={sysconfig.get_python_version()}", *pins])
    if receipt.exists() and receipt.read_text("utf-8") == wanted:
        return
    what = f"Installing {name}"
    processes.run([sys.executable, "-m", "venv", "--clear", venv], what=what, timeout=300)
    processes.run([venv / "bin" / "pip", "install", "--no-deps", *pins], what=what, timeout=1800)
    receipt.write_text(wanted, "utf-8")
