"""Triton's extensions that this server lacks. Each error names the extension and an alternative."""

import re

from inference.engine.errors import NotOffered

_SYSTEM, _CUDA = "system shared memory", "CUDA shared memory"
_ADVICE = {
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
_ACTIONS = ("Status", "Register", "Unregister")

METHODS = {
    **{f"SystemSharedMemory{action}": _SYSTEM for action in _ACTIONS},
    **{f"CudaSharedMemory{action}": _CUDA for action in _ACTIONS},
    "TraceSetting": "trace",
    "LogSettings": "logging",
}


def error_for(extension: str) -> NotOffered:
    return NotOffered(f"Triton's {extension} extension is not offered. {_ADVICE[extension]}")


def error_for_path(path: str) -> NotOffered | None:
    matching = (name for name, pattern in _PATHS.items() if re.fullmatch(pattern, path))
    return next(map(error_for, matching), None)
