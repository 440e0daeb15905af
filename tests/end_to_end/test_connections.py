"""HTTP as it comes off the wire, where a request may change hands between two protocols."""

import json
import socket

import psutil
import pytest

from tests.server import on_both_servers, tensor

pytestmark = on_both_servers


def request(value, *headers, version="1.1", query=""):
    body = json.dumps({"inputs": [tensor("x", value)]})
    lines = [f"POST /v2/models/scalar/infer{query} HTTP/{version}", "Host: localhost", *headers]
    return "\r\n".join([*lines, f"Content-Length: {len(body)}", "", body]).encode()


@pytest.fixture
def connection(stocked):
    with socket.create_connection(("127.0.0.1", stocked.port), timeout=30) as raw:
        raw.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        with raw.makefile("rwb") as stream:
            yield stream


def send(connection, data):
    connection.write(data)
    connection.flush()


def receive(connection):
    status, headers = int(connection.readline().split()[1]), {}
    while line := connection.readline().strip().lower():
        name, _, value = line.partition(b": ")
        headers[name] = value
    return status, connection.read(int(headers.get(b"content-length", 0)))


def answer(connection):
    status, body = receive(connection)
    assert status == 200, body
    return json.loads(body)["outputs"][0]["data"][0]


def test_a_request_may_arrive_in_any_two_pieces(connection):
    for cut in range(len(request(0)), 0, -7):
        send(connection, request(1)[:cut])
        send(connection, request(1)[cut:])
        assert answer(connection) == 2


def test_pipelined_requests_are_answered_in_order(connection):
    send(connection, b"".join(map(request, range(5))))
    assert [answer(connection) for _ in range(5)] == [1, 2, 3, 4, 5]


def test_one_connection_can_mix_inference_and_the_admin(connection):
    for value in range(2):
        send(connection, request(value))
        assert answer(connection) == value + 1
        send(connection, b"GET /api/models/ HTTP/1.1\r\nHost: localhost\r\n\r\n")
        assert receive(connection)[0] == 401


def test_a_refusal_leaves_the_connection_usable(connection):
    send(connection, request("text"))
    assert receive(connection)[0] == 400
    send(connection, request(1, query="?trace=1"))
    assert answer(connection) == 2


def test_an_offer_of_http_2_is_declined_and_the_body_kept(connection):
    for value in range(2):
        send(connection, request(value, "Connection: Upgrade, HTTP2-Settings", "Upgrade: h2c"))
        assert answer(connection) == value + 1


def test_a_client_that_expects_100_continue_gets_it(connection):
    head, _, body = request(1, "Expect: 100-continue").partition(b"\r\n\r\n")
    send(connection, head + b"\r\n\r\n")
    assert receive(connection)[0] == 100
    send(connection, body)
    assert answer(connection) == 2


@pytest.mark.parametrize(
    "data", [request(1, "Connection: close"), request(1, version="1.0")], ids=["close", "1.0"]
)
def test_a_client_that_wants_the_connection_closed_has_it_closed(connection, data):
    send(connection, data)
    assert answer(connection) == 2
    assert connection.read() == b""


@pytest.mark.parametrize("header", ["Content-Length: 1", "Transfer-Encoding: chunked", "no colon"])
def test_an_ambiguous_head_is_refused(connection, header):
    send(connection, request(1, header))
    assert receive(connection)[0] == 400


def long_request(value, path="scalar/infer"):
    """Long enough to be read only when the application asks, and for the client to wait on that."""
    body = json.dumps({"inputs": [tensor("x", value)]}) + " " * (3 << 20)
    head = f"POST /v2/models/{path} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(body)}"
    return f"{head}\r\n\r\n{body}".encode()


def test_long_and_short_requests_follow_each_other(connection):
    send(connection, long_request(1))
    assert answer(connection) == 2
    send(connection, long_request(2) + request(3))
    assert [answer(connection) for _ in range(2)] == [3, 4]


def test_a_long_body_that_is_refused_unread_is_not_taken_for_a_request(connection):
    send(connection, long_request(1, "../infer") + request(3))
    assert receive(connection)[0] == 400
    assert answer(connection) == 4


def test_abandoned_uploads_do_not_stay_in_memory(stocked):
    def abandon(count):
        for _ in range(count):
            with socket.create_connection(("127.0.0.1", stocked.port), timeout=30) as raw:
                raw.sendall(long_request(1)[:-1])
                raw.shutdown(socket.SHUT_WR)
                assert raw.recv(1) == b""
        return psutil.Process(stocked.process.pid).memory_info().rss

    before = abandon(10)
    assert abandon(60) - before < 90e6  # Half of what was sent.
