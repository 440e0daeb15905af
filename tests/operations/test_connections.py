"""Clients that are slow, idle or too many."""

import select
from contextlib import ExitStack, suppress

import pytest

from tests import models
from tests.operations import wire
from tests.server import wait_for

pytestmark = pytest.mark.full

INFER = "/v2/models/m/infer"


def test_slow_and_idle_clients_are_dropped_and_others_served(capped):
    starts = [
        wire.head(INFER)[:-5],
        wire.head("/admin/login/")[:-5],
        wire.head(INFER, "Content-Length: 9999"),
        wire.head(INFER, "Transfer-Encoding: chunked") + b"9999\r\n",
        wire.head(INFER, "Content-Length: 9999", "Connection: Upgrade", "Upgrade: h2c"),
        wire.head("/admin/login/", "Content-Length: 9999"),
    ]
    with ExitStack() as stack:
        *slow, unused, used, not_reading = (
            stack.enter_context(wire.connect(capped, data))
            for data in (*starts, b"", wire.inference("m", (1, 1)), b"")
        )
        not_reading.sendall(wire.inference("m", (1, 1_000_000)) * 2)
        assert wire.reply(used)[0] == 200
        while slow:
            for connection in select.select(slow, [], [], 0.3)[0]:
                status, body = wire.reply(connection)
                assert (status, b"--max_stall_seconds" in body) == (408, True)
                slow.remove(connection)
            for connection in slow:
                connection.send(b"a")  # A trickle does not count as progress.
            assert capped.predict("m", [[1]]) == [2]
        assert unused.recv(1) == used.recv(1) == b""
        with suppress(ConnectionError):
            assert len(not_reading.makefile("rb").read()) < 8_000_000


def test_a_client_that_waits_for_a_model_is_not_slow(capped, tmp_path):
    capped.serve("patient", models.save(models.adder(1), tmp_path), batch_wait_ms=3500)
    assert capped.predict("patient", [[0] * 4]) == [1] * 4


def test_one_connection_too_many_is_told_so(capped):
    request = wire.inference("m", (1, 1))

    def ask():
        with wire.connect(capped, request) as connection:
            return wire.reply(connection)

    with ExitStack() as stack:
        first, *_ = (stack.enter_context(wire.connect(capped)) for _ in range(150))
        status, body = ask()
        assert (status, b"--max_connections" in body) == (503, True)
        first.sendall(request)
        assert wire.reply(first)[0] == 200
    wait_for(lambda: ask()[0] == 200)


@pytest.mark.parametrize("path", [INFER, "/admin/login/"])
def test_a_head_has_a_limit(capped, path):
    with wire.connect(capped, wire.head(path)[:-2] + b"Long: " + b"a" * 66_000) as connection:
        assert wire.reply(connection)[0] == 431
