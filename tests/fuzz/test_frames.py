"""Whatever frames reach the gRPC port, it answers in whole frames, logs no error, and goes on."""

import gzip
import select
import socket

import hpack
import pytest
from hyperframe import frame as frames
from hypothesis import given
from hypothesis import strategies as st

from tests.fuzz.strategies import PLACES, cut, damaged, examples
from tests.grpc_clients import message, refusal, stub_for
from tests.http2 import INFER, STREAM_INFER, WATCH, prefixed, request_headers

pytestmark = pytest.mark.full

PREFACE = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"
REFLECT = "/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo"
REQUEST = prefixed(message("none"))
PACKED = gzip.compress(REQUEST[5:], mtime=0)
DATA = [REQUEST, REQUEST[:9], bytes(5), bytes(300), b"\1" + len(PACKED).to_bytes(4) + PACKED]
HEADERS = [{}, {"grpc_timeout": "1n"}, {"grpc_timeout": "9" * 19 + "H"}, {"grpc_encoding": "gzip"}]
NUMBERS = st.sampled_from([1, 0, 100, 16_384, 2**31 - 1])
STREAMS = st.sampled_from([1, 3])
ENDS = st.sampled_from([[], ["END_STREAM"]])


def raw(kind, flags, stream, payload):
    return len(payload).to_bytes(3) + bytes([kind, flags]) + stream.to_bytes(4) + payload


def opening(stream):
    def build(path, more, end):
        block = hpack.Encoder().encode(request_headers(path, **more))
        return frames.HeadersFrame(stream, block, flags=["END_HEADERS", *end])

    paths = st.sampled_from([INFER, STREAM_INFER, WATCH, REFLECT])
    return st.builds(build, paths, st.sampled_from(HEADERS), ENDS).map(frames.Frame.serialize)


VALID = st.one_of(
    st.builds(frames.DataFrame, STREAMS, st.sampled_from(DATA), flags=ENDS),
    st.builds(frames.DataFrame, STREAMS, st.sampled_from(DATA), flags=st.just(["PADDED"])),
    st.builds(frames.RstStreamFrame, STREAMS),
    st.builds(frames.WindowUpdateFrame, st.sampled_from([0, 1, 3]), NUMBERS),
    st.builds(frames.PingFrame, st.just(0)),
    st.builds(frames.GoAwayFrame, st.just(0)),
).map(frames.Frame.serialize)
SETTINGS = st.builds(
    lambda name, value: raw(4, 0, 0, name.to_bytes(2) + value.to_bytes(4)),
    st.integers(1, 6),
    NUMBERS,
)
ARBITRARY = st.builds(
    raw, st.integers(0, 10), st.integers(0, 255), st.integers(0, 7), st.binary(max_size=12)
)
FRAMES = st.lists(VALID | SETTINGS | opening(1) | ARBITRARY, max_size=8)


@pytest.fixture
def logged(server):
    """What other tests made the shared server log."""
    return len(server.log)


@examples(150)
@given(opening(1), opening(3), FRAMES, st.data())
def test_spoiled_frames_harm_only_their_connection(server, logged, first, second, rest, data):
    sent = b"".join([PREFACE, frames.SettingsFrame().serialize(), first, second, *rest])
    sent = data.draw(st.just(sent) | damaged(sent))
    with socket.create_connection(("127.0.0.1", server.grpc_port), timeout=30) as connection:
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        for piece in cut(sent, data.draw(PLACES)):
            connection.sendall(piece)
        received = b""
        # The calls would be cancelled before they ran, if the connection closed at once.
        while select.select([connection], [], [], 0.005)[0] and (more := connection.recv(1 << 16)):
            received += more
        connection.shutdown(socket.SHUT_WR)
        view = memoryview(received + connection.makefile("rb").read())
    while view:
        frame, length = frames.Frame.parse_frame_header(view[:9])
        frame.parse_body(view[9 : 9 + length])
        assert frame.body_len == length
        view = view[9 + length :]
    with stub_for(server) as stub:
        assert refusal(stub.ModelInfer, message("none"))[0] == "NOT_FOUND"
    assert "Traceback" not in server.log[logged:]
