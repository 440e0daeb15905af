"""The `model.py` of Triton's Python backend. It runs inside Triton, and imports nothing of ours."""
# ruff: noqa: E402

import json
import os
import sys
from typing import Any

# PYTHONPATH does not reach the backend's interpreter.
sys.path.insert(0, os.environ["BENCHMARK_PACKAGES"])
sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]

import numpy as np
import openvino as ov
import triton_python_backend_utils as triton  # type: ignore[import-not-found]


class TritonPythonModel:
    def initialize(self, args: dict[str, str]) -> None:
        config = json.loads(args["model_config"])
        settings = json.loads(config["parameters"]["settings"]["string_value"])
        self.input = config["input"][0]["name"]
        self.output = config["output"][0]["name"]
        compiled = ov.Core().compile_model(settings["xml"], "CPU", settings["plugin_config"])
        self.request = compiled.create_infer_request()

    def execute(self, requests: list[Any]) -> list[Any]:
        # These are views of Triton's shared memory. Every request of a benchmark is one row.
        rows = [triton.get_input_tensor_by_name(each, self.input).as_numpy() for each in requests]
        batch = rows[0] if len(rows) == 1 else np.concatenate(rows)
        self.request.set_input_tensor(ov.Tensor(batch, shared_memory=True))
        # Sharing is safe: Triton copies the answers out before it calls us again.
        results = self.request.infer(share_outputs=True)[0][:, np.newaxis]
        return [triton.InferenceResponse([triton.Tensor(self.output, each)]) for each in results]
