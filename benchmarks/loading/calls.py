import json
import time

import numpy as np

from benchmarks.models import INPUT
from benchmarks.processes import Server


def infer(server: Server, name: str, values: np.ndarray) -> tuple[np.ndarray, float]:
    """The model's output, and the seconds that it took to come."""
    tensor: dict[str, object] = {"name": INPUT, "datatype": "FP32", "shape": values.shape}
    tensor["parameters"] = {"binary_data_size": values.nbytes}
    head = json.dumps({"inputs": [tensor], "parameters": {"binary_data_output": True}}).encode()
    length = "Inference-Header-Content-Length"
    body, started = head + values.tobytes(), time.perf_counter()
    reply = server.client.post(
        f"/v2/models/{name}/infer", content=body, headers={length: str(len(head))}
    )
    seconds = time.perf_counter() - started
    if reply.status_code != 200:
        raise server.error(f"answered {reply.status_code} for {name}: {reply.text[:500]}")
    return np.frombuffer(reply.content[int(reply.headers[length]) :], np.float32), seconds
