"""A runtime for MLServer. It runs in MLServer's environment, and imports nothing of ours."""

import os
from typing import Any

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import onnxruntime
from mlserver import MLModel
from mlserver.codecs import NumpyCodec
from mlserver.types import InferenceResponse


class Runtime(MLModel):
    async def load(self) -> bool:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self._session = onnxruntime.InferenceSession(self.settings.parameters.uri, options)
        return True

    async def predict(self, payload: Any) -> Any:
        _, result = self._session.run(None, {"X": NumpyCodec.decode_input(payload.inputs[0])})
        outputs = [NumpyCodec.encode_output("probabilities", result)]
        return InferenceResponse(model_name=self.name, outputs=outputs)
