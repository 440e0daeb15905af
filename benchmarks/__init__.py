"""Measures Vinoteca against its peers. Run `python -m benchmarks` from the repository root."""

import sys
from pathlib import Path

# Importing OpenVINO starts its telemetry, unless that module cannot be imported.
sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]

ROOT = Path(__file__).resolve().parent.parent
CACHE = ROOT / ".cache" / "benchmarks"


class BenchmarkError(Exception):
    """The run cannot give a figure that deserves trust."""
