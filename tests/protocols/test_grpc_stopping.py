"""A stop lets gRPC's replies arrive, however slowly their client reads."""

import asyncio
import socket
from types import SimpleNamespace

import pytest
from hyperframe.frame import DataFrame, Frame, GoAwayFrame, PingFrame

from inference.protocols.grpc.http2.listener import Http2Listener
from tests.http2 import INFER, Client

SIZE = 300_000


def read_until_the_end(client):
    """It pings all the while, which resets a connection that the server has closed."""
    with client.socket.makefile("rb") as file:
        while head := file.read(9):
            frame, length = Frame.parse_frame_header(memoryview(head))
            frame.parse_body(memoryview(file.read(length)))
            client.socket.sendall(PingFrame(0).serialize())
            yield frame


@pytest.mark.full
def test_a_reply_that_waits_in_the_systems_buffers_is_not_cut_off():
    async def stop_after_the_reply():
        answered = asyncio.Event()

        async def answer(call):
            answered.set()
            return bytes(SIZE)

        listener = Http2Listener({INFER.encode(): answer}, shared=False)
        port = await listener.start(["127.0.0.1"], 0, None)
        with Client(SimpleNamespace(grpc_port=port), INITIAL_WINDOW_SIZE=1 << 20) as client:
            client.socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1 << 16)
            client.h2.increment_flow_control_window(1 << 20)
            client.send(client.open(), b"", end=True)
            await answered.wait()
            stopping = asyncio.create_task(listener.stop(60))
            await asyncio.wait([stopping], timeout=2.5)
            frames = await asyncio.to_thread(list, read_until_the_end(client))
        await stopping
        return frames

    frames = asyncio.run(stop_after_the_reply())
    assert sum(len(each.data) for each in frames if isinstance(each, DataFrame)) == 5 + SIZE
    last_streams = [each.last_stream_id for each in frames if isinstance(each, GoAwayFrame)]
    assert last_streams == [2**31 - 1, 1]
