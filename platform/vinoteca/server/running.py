"""What uvicorn and daphne are each given to run: the application, its sockets, and how to stop."""

import socket
from collections.abc import Callable, Coroutine
from dataclasses import dataclass
from typing import Any, NamedTuple

from inference.protocols.http import Application

Stop = Callable[[], Coroutine[Any, Any, None]]


class Tls(NamedTuple):
    certificate: str  # Both are paths.
    key: str


@dataclass(frozen=True)
class Service:
    """On a signal, `on_signal` makes readiness fail. `drain_seconds` later the ports close, and
    what is running then has `grace_seconds` to end."""

    application: Application
    listeners: list[socket.socket]
    # gRPC starts first, so a server that answers over HTTP has all its ports open.
    start_grpc: Callable[[], Coroutine[Any, Any, Stop]]
    on_signal: Callable[[], None]
    drain_seconds: float
    grace_seconds: float
    tls: Tls | None
