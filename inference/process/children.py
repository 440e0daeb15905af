"""How our child processes are started, and how they answer."""

import os
import sys
from collections.abc import Callable

import msgspec


def module_command(module: str, *arguments: str) -> list[str]:
    # -P keeps the current folder off the import path; it may well hold an inference.py.
    return [sys.executable, "-P", "-m", module, *arguments]


def claim_output() -> Callable[[object], None]:
    """Returns what writes one line of JSON. Libraries print too, and that now goes to stderr."""
    output = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)

    def send(message: object) -> None:
        try:
            output.write(msgspec.json.encode(message, enc_hook=str) + b"\n")
            output.flush()
        except BrokenPipeError:  # The parent has gone, and a traceback would only alarm.
            os._exit(1)

    return send
