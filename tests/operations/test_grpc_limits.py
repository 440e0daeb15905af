"""The limits on connections and on slow clients, on the gRPC port."""

from contextlib import ExitStack

import numpy as np
import pytest
from h2.errors import ErrorCodes
from hyperframe.frame import GoAwayFrame

from tests.grpc_clients import message
from tests.http2 import STREAM_INFER, WATCH, Client, prefixed
from tests.operations.conftest import LIMITS
from tests.server import wait_for

pytestmark = pytest.mark.full

SMALL = prefixed(message("m"))


def test_stalled_calls_and_idle_connections_end_but_a_quiet_stream_stays(tight):
    with Client(tight) as idle, Client(tight, reads=False, INITIAL_WINDOW_SIZE=1000) as client:
        idle.round_trip()
        quiet, silent, halting, unread = client.open(STREAM_INFER), *(client.open() for _ in "abc")
        client.send(halting, SMALL[:-1])
        client.send(unread, prefixed(message("m", np.zeros((1, 1000), np.float32))), end=True)
        assert client.status(silent) == client.status(halting) == (4, "too_slow")
        client.until(lambda: client.resets.get(unread) == ErrorCodes.CANCEL)
        assert idle.socket.makefile("rb").read().endswith(GoAwayFrame(0).serialize())
        client.send(quiet, SMALL, end=True)
        assert client.status(quiet) == (0, None) and client.data[quiet]


def test_a_message_counts_as_pending_before_it_arrives(tight):
    with Client(tight) as client:
        streams = [client.open() for _ in range(3)]
        for stream in streams:
            client.send(stream, (15 << 20).to_bytes(5))
        assert client.status(streams[2]) == (8, "queue_full")
        client.h2.reset_stream(streams[0])
        client.round_trip()
        client.send(again := client.open(), (15 << 20).to_bytes(5))
        client.until(lambda: client.h2.local_flow_control_window(again) > 15 << 20)


def test_streams_that_need_no_key_do_not_crowd_out_others(tight):
    with Client(tight) as client:
        for _ in range(LIMITS["max_streams"] + 1):
            client.send(watch := client.open(WATCH), bytes(5), end=True)
        client.send(stream := client.open(STREAM_INFER), SMALL, end=True)
        assert (client.status(watch), client.status(stream)) == ((8, "queue_full"), (0, None))


def test_connections_and_open_calls_are_limited(tight):
    def is_served():
        with Client(tight) as client:
            client.send(stream := client.open(), SMALL, end=True)
            client.until(lambda: client.farewell or stream in client.ended)
            return bool(client.data[stream])

    with ExitStack() as stack:
        clients = [stack.enter_context(Client(tight)) for _ in range(LIMITS["max_connections"] + 1)]
        clients[-1].until(lambda: clients[-1].farewell)
        assert b"--max_connections" in clients[-1].farewell.additional_data
        for _ in clients:
            last = clients[0].open()
        assert clients[0].status(last) == (8, "queue_full")
    wait_for(is_served)
