"""Triton's calls that this server does not have. Each is refused by name, with what to use."""

import re

from inference.engine.errors import ServingError

_SYSTEM, _CUDA = "system shared memory", "CUDA shared memory"
_INSTEAD = {
    _SYSTEM: "Send tensors in the request, as bytes.",
    _CUDA: "Send tensors in the request, as bytes.",
    "trace": "The statistics and /metrics show where the time goes.",
    "logging": "The log's level and file are set at the start, by --log_level and --log_path.",
}
_PATHS = {
    _SYSTEM: r"/v2/systemsharedmemory/.*",
    _CUDA: r"/v2/cudasharedmemory/.*",
    "trace": r"/v2(/models/.+)?/trace/setting/?",
    "logging": r"/v2/logging/?",
}
_ACTS = ("Status", "Register", "Unregister")

METHODS = {
    **{f"SystemSharedMemory{act}": _SYSTEM for act in _ACTS},
    **{f"CudaSharedMemory{act}": _CUDA for act in _ACTS},
    "TraceSetting": "trace",
    "LogSettings": "logging",
}


class NotOffered(ServingError):
    status = 501
    code = "not_implemented"


def refusal(extension: str) -> NotOffered:
    return NotOffered(f"Triton's {extension} extension is not offered. {_INSTEAD[extension]}")


def refusal_of_path(path: str) -> NotOffered | None:
    matching = (name for name, pattern in _PATHS.items() if re.fullmatch(pattern, path))
    return next(map(refusal, matching), None)
