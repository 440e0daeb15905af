"""Whether continuous batching can run. It is built on OpenVINO's paged attention, which the CPU
plugin lacks on Apple silicon and on other Arm processors without SVE."""

import platform
from functools import cache

import numpy as np

from inference.engine.runtime import genai, ov
from registry.contract.devices import types


def expected_missing(device: str) -> bool:
    """Asked before a load. x86-64 and GPUs have paged attention, so they skip the probe."""
    return platform.machine() != "x86_64" and missing(device)


def missing(device: str) -> bool:
    return "CPU" in types(device) and not _runs_on_cpu()


def unfit_graph(error: Exception) -> bool:
    """Whether a load failed because the model's attention cannot be turned into the paged kind."""
    return "sdpa_to_paged_attention" in str(error)


@cache
def _runs_on_cpu() -> bool:
    """Also runs one step, since on some processors the model compiles and then cannot run."""
    from inference.kinds.generation.decoding import tiny_model  # It imports gguf, which is slow.

    config = genai().GenerationConfig(max_new_tokens=1)
    with tiny_model.written(["ab"]) as path:
        try:
            pipeline = genai().ContinuousBatchingPipeline(
                path, genai().SchedulerConfig(), "CPU", {"INFERENCE_NUM_THREADS": 1}
            )
            handle = pipeline.add_request(0, ov.Tensor(np.zeros((1, 1), np.int64)), config)
            pipeline.step()
            handle.cancel()
        except RuntimeError:
            return False
    return True
