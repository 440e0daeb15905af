"""A long batch wait holds requests in the queue, so nothing here depends on a machine's speed."""

import json
import socket

import pytest

from tests import models
from tests.server import on_both_servers, tensor, wait_for

X = tensor("x", [[0, 0, 0, 0]])


@pytest.fixture
def patient(server, name, tmp_path):
    files = models.save(models.adder(1), tmp_path)
    server.serve(name, files, batch_wait_ms=10_000, max_queue_size=2, nireq=1)
    return name


def leave_waiting(server, name):
    body = json.dumps({"inputs": [X]})
    head = f"POST /v2/models/{name}/infer HTTP/1.1\r\nHost: localhost\r\n"
    connection = socket.create_connection(("127.0.0.1", server.port))
    connection.sendall(f"{head}Content-Length: {len(body)}\r\n\r\n{body}".encode())
    return connection


@on_both_servers
def test_a_full_queue_is_429_until_its_clients_hang_up(server, patient):
    def probe():
        return server.infer(patient, X, parameters={"timeout": 1000})

    connections = []
    while probe().status_code != 429:
        assert len(connections) < 10
        connections.append(leave_waiting(server, patient))
    refusal = probe()
    assert (refusal.json()["code"], refusal.headers["Retry-After"]) == ("queue_full", "1")

    for connection in connections:
        connection.close()
    wait_for(lambda: probe().status_code == 504, seconds=4)  # Well before the batch wait ends.
    assert probe().json()["code"] == "deadline_exceeded"
    assert "Traceback" not in server.log


def test_a_replaced_version_finishes_the_requests_that_it_has(server, patient, tmp_path):
    with leave_waiting(server, patient) as connection:
        server.serve(patient, models.save(models.adder(2), tmp_path))
        wait_for(lambda: server.api.get(f"models/{patient}/").json()["serving"] == [2])
        reply = b""
        while not reply.endswith(b"}]}"):
            reply += connection.recv(4096) or pytest.fail(f"cut off: {reply}")
    body = json.loads(reply.partition(b"\r\n\r\n")[2])
    assert (body["model_version"], body["outputs"][0]["data"]) == ("1", [1] * 4)
