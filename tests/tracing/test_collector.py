"""Against otel-tui, which is the OpenTelemetry Collector with a terminal as its only exporter."""

import os
import pty
import socket
import subprocess
import termios
import threading
from contextlib import suppress

import numpy as np
import pytest

from tests.checkouts import ROOT
from tests.server import free_port, wait_for
from vinoteca import Server

pytestmark = pytest.mark.full

PROGRAM = ROOT / ".cache/services/bin/otel-tui"
TOKEN = "the-collectors-token"


def is_listening(port):
    with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
        return True
    return False


@pytest.fixture(scope="module")
def viewer():
    """The port of each protocol, and all that the program has drawn so far."""
    ports, drawn = {"http/protobuf": free_port(), "grpc": free_port()}, bytearray()
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (50, 250))

    def read():
        with suppress(OSError):  # The terminal has closed.
            while chunk := os.read(ours, 1 << 16):
                drawn.extend(chunk)

    command = ["setsid", "--ctty", PROGRAM, "--host=127.0.0.1", "--disable-internal-metrics"]
    command += [f"--http={ports['http/protobuf']}", f"--grpc={ports['grpc']}"]
    variables = {"PATH": os.environ["PATH"], "TERM": "xterm", "AUTH_TOKEN": TOKEN}
    with subprocess.Popen(
        command, stdin=theirs, stdout=theirs, stderr=theirs, env=variables
    ) as tui:
        os.close(theirs)
        (reader := threading.Thread(target=read)).start()
        try:
            wait_for(lambda: all(map(is_listening, ports.values())))
            yield ports, drawn
        finally:
            tui.kill()
    reader.join()
    os.close(ours)


@pytest.mark.parametrize(("protocol", "service"), [("http/protobuf", "QQQQ"), ("grpc", "ZZZZ")])
def test_the_collector_takes_the_spans(viewer, otel, adder, caplog, protocol, service):
    ports, drawn = viewer
    otel(
        EXPORTER_OTLP_ENDPOINT=f"http://127.0.0.1:{ports[protocol]}",
        EXPORTER_OTLP_PROTOCOL=protocol,
        EXPORTER_OTLP_HEADERS=f"authorization=Bearer%20{TOKEN}",
        EXPORTER_OTLP_COMPRESSION="gzip",
        SERVICE_NAME=service,  # Only cells that change are drawn, so the names share no letter.
    )
    with Server(**adder) as server:
        server.infer("add", {"x": np.ones((1, 4), np.float32)})
    assert not [each for each in caplog.records if each.levelname in ("WARNING", "ERROR")]
    wait_for(lambda: service.encode() in drawn and b"infer" in drawn, 30)
