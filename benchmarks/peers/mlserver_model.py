"""A runtime for MLServer. It runs in MLServer's environment, and imports nothing of ours."""
# ruff: noqa: E402

import sys
from typing import Any

sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]

import openvino as ov
from mlserver import MLModel
from mlserver.codecs import NumpyCodec
from mlserver.types import InferenceResponse


class Runtime(MLModel):
    async def load(self) -> bool:
        # No stream, so no thread hop: the event loop waits for it anyway.
        properties = {"NUM_STREAMS": "0", "ENABLE_CPU_PINNING": False}
        compiled = ov.Core().compile_model(self.settings.parameters.uri, "CPU", properties)
        self._request = compiled.create_infer_request()
        return True

    async def predict(self, payload: Any) -> Any:
        result = self._request.infer([NumpyCodec.decode_input(payload.inputs[0])])[0]
        outputs = [NumpyCodec.encode_output("output", result)]
        return InferenceResponse(model_name=self.name, outputs=outputs)
