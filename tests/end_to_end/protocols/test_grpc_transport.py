"""What clients and proxies may do in HTTP/2, and what they may not."""

import socket
from urllib.parse import unquote

import numpy as np
import pytest
from h2.errors import ErrorCodes
from hyperframe.frame import ContinuationFrame, DataFrame, HeadersFrame, WindowUpdateFrame
from tritonclient.grpc.service_pb2 import ModelInferResponse

from tests.grpc_clients import message
from tests.http2 import STREAM_INFER, WATCH, Client, prefixed

SMALL = prefixed(message("plus-one"))
ROWS = np.random.default_rng(0).random((20_000, 4), np.float32)
OK = 0, None


def output(client, stream):
    assert client.status(stream) == OK
    (raw,) = ModelInferResponse.FromString(client.data[stream][5:]).raw_output_contents
    return np.frombuffer(raw, np.float32).reshape(-1, 4)


@pytest.mark.parametrize(
    "settings",
    [{"INITIAL_WINDOW_SIZE": 1000}, {"HEADER_TABLE_SIZE": 0}, {"MAX_FRAME_SIZE": 1 << 20}],
    ids=lambda settings: next(iter(settings)),
)
def test_large_padded_calls_share_a_connection_with_any_settings(stocked, settings):
    with Client(stocked, **settings) as client:
        client.round_trip()
        streams = [client.open() for _ in range(3)]
        for number, stream in enumerate(streams):
            request = prefixed(message("plus-one", ROWS + number))
            client.send(stream, request, end=True, piece=700, padding=255)
        for number, stream in enumerate(streams):
            assert np.array_equal(output(client, stream), ROWS + number + 1)


def test_a_request_may_arrive_byte_by_byte(stocked):
    with Client(stocked) as client:
        client.h2.send_data(stream := client.open(), SMALL, end_stream=True)
        for byte in client.h2.data_to_send():
            client.socket.sendall(bytes([byte]))
        assert output(client, stream).tolist() == [[1] * 4]


def test_a_repeated_header_block_follows_the_table_that_it_refers_to(stocked):
    """From the second call on, each block is the same bytes, or adds an entry to the table."""
    with Client(stocked) as client:
        for request_id in ("a", "a", "a", "b", "b", "c", "c", "a"):
            client.send(stream := client.open(x_request_id=request_id), b"", end=True)
            assert client.status(stream) == (3, "invalid_request")
            assert client.headers[stream]["x-request-id"] == request_id


def test_a_reply_that_nobody_reads_holds_up_no_other_call(stocked):
    with Client(stocked, reads=False, INITIAL_WINDOW_SIZE=1000) as client:
        client.send(unread := client.open(), prefixed(message("plus-one", ROWS)), end=True)
        client.until(lambda: client.data[unread])
        client.send(other := client.open(), SMALL, end=True)
        assert client.status(other) == OK and len(client.data[unread]) == 1000


def test_replies_take_turns_at_a_scarce_connection_window(stocked):
    request = prefixed(message("plus-one", ROWS[:8000]))
    with Client(stocked, reads=False, INITIAL_WINDOW_SIZE=1 << 20) as client:
        streams = []
        for _ in range(8):
            client.send(stream := client.open(), request, end=True)
            client.until(lambda: client.headers[stream])
            streams.append(stream)
        for stream in streams:
            client.h2.increment_flow_control_window(100)
            size = len(client.data[stream])
            client.until(lambda: len(client.data[stream]) == size + 100)  # noqa: B023


def test_a_stranger_gets_no_credit_for_a_large_message(stocked):
    with Client(stocked) as client:
        client.send(stream := client.open(x_forwarded_for="192.0.2.1"), (3 << 20).to_bytes(5))
        assert client.status(stream) == (16, "unauthorized")
        client.round_trip()
        assert client.resets == {stream: ErrorCodes.NO_ERROR}
        assert client.h2.remote_settings.initial_window_size == 65_535


@pytest.mark.parametrize(
    ("headers", "data", "expected"),
    [
        ({}, SMALL[:-1], (3, "invalid_request")),
        ({}, (1 << 30).to_bytes(5), (8, "too_large")),
        ({"grpc_timeout": "soon"}, SMALL, (3, "invalid_request")),
        ({"grpc_encoding": "snappy"}, b"\1" + SMALL[1:], (12, "not_implemented")),
        ({"grpc_encoding": "gzip"}, b"\1" + SMALL[1:], (3, "invalid_request")),
        ({"path": "/tensorflow.serving.PredictionService/Predict"}, SMALL, (12, "not_implemented")),
    ],
    ids=["cut off", "too large", "timeout", "encoding", "not gzip", "method"],
)
def test_a_wrong_call_fails_alone(stocked, headers, data, expected):
    with Client(stocked) as client:
        client.send(wrong := client.open(**headers), data, end=True)
        client.send(right := client.open(), SMALL, end=True)
        assert (client.status(wrong), client.status(right)) == (expected, OK)


def test_an_errors_text_is_escaped(stocked):
    with Client(stocked) as client:
        client.send(stream := client.open(), prefixed(message("é 100%\r\n")), end=True)
        assert client.status(stream)[0] == 5
        assert "é 100%\r\n" in unquote(client.headers[stream]["grpc-message"])


def test_the_server_keeps_a_deadline_that_the_client_forgets(stocked):
    with Client(stocked) as client:
        client.send(stream := client.open(STREAM_INFER, grpc_timeout="50m"), b"")
        assert client.status(stream) == (4, "deadline_exceeded")


def test_thousands_of_cancelled_calls_leave_the_connection_usable(stocked):
    with Client(stocked) as client:
        for _ in range(2000):
            client.h2.reset_stream(client.open(WATCH))
        client.send(stream := client.open(), SMALL, end=True)
        assert client.status(stream) == OK
    assert "Traceback" not in stocked.log


def test_other_requests_than_grpcs_are_refused(stocked):
    with Client(stocked) as client:
        client.send(stream := client.open(content_type="application/json"), b"{}", end=True)
        client.until(lambda: stream in client.ended)
        assert client.headers[stream] == {":status": "415"}
    with socket.create_connection(("127.0.0.1", stocked.grpc_port), timeout=30) as plain:
        plain.sendall(b"GET / HTTP/1.1\r\n\r\n")
        assert b"only gRPC" in plain.makefile("rb").read()


@pytest.mark.parametrize(
    ("frames", "code"),
    [
        ([DataFrame(1, bytes(16_384))] * 5, "FLOW_CONTROL_ERROR"),
        ([DataFrame(1, bytes(16_385))], "FRAME_SIZE_ERROR"),
        ([DataFrame(9, b"")], "PROTOCOL_ERROR"),
        ([WindowUpdateFrame(0, 2**31 - 1)], "FLOW_CONTROL_ERROR"),
        ([HeadersFrame(3, b"\xff\xff\x7f", flags=["END_HEADERS"])], "COMPRESSION_ERROR"),
        ([HeadersFrame(3), DataFrame(1, b"")], "PROTOCOL_ERROR"),
        ([HeadersFrame(3), *[ContinuationFrame(3, bytes(16_000))] * 5], "ENHANCE_YOUR_CALM"),
        ([HeadersFrame(3, b"\xbe" * 3000, flags=["END_HEADERS"])], "ENHANCE_YOUR_CALM"),
    ],
    ids=["window", "size", "stream", "overflow", "hpack", "interrupted", "endless", "expanding"],
)
def test_a_violation_ends_the_connection_and_says_why(stocked, frames, code):
    with Client(stocked) as client:
        client.send(stream := client.open(WATCH), bytes(5))
        client.until(lambda: client.data[stream])
        client.socket.sendall(b"".join(frame.serialize() for frame in frames))
        client.until(lambda: client.farewell)
        assert client.farewell.error_code.name == code and client.farewell.additional_data
