"""On a real server, one request harms neither the server nor any other request."""

import base64
import io
import random
import signal
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

import numpy as np
import pytest
from PIL import Image

from inference.engine.runtime import ops
from tests import hazards, models
from tests.engine.isolation.conftest import model_processes
from tests.operations import wire
from tests.server import Server, alive, tensor, wait_for

pytestmark = pytest.mark.full

FLAGS = ("--memory_budget", "1G", "--max_pending_bytes", "64M", "--grace_seconds", 1)
I = np.int64  # noqa: E741


@pytest.fixture(scope="module")
def bounded(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("bounded"), *FLAGS) as server:
        yield server


@pytest.fixture
def serve(bounded, name, tmp_path):
    yield lambda model, **settings: bounded.serve(name, models.save(model, tmp_path), **settings)
    bounded.api.delete(f"models/{name}/").raise_for_status()


def megabytes(*processes):
    return sum(each.memory_info().rss for each in processes) >> 20


@contextmanager
def good_traffic(send, clients=4):
    """Every answer during the block must be the one that the request got alone."""
    alone, stop = send(), threading.Event()
    assert alone.status_code == 200, alone.text

    def client():
        answers = {send().text}
        while not stop.wait(0.005):
            answers.add(send().text)
        return answers

    with ThreadPoolExecutor(clients) as threads:
        running = [threads.submit(client) for _ in range(clients)]
        try:
            yield
        finally:
            stop.set()
    assert set().union(*(each.result() for each in running)) == {alone.text}


def test_a_wild_index_fails_and_changes_no_other_answer(bounded, serve, name):
    assert not serve(hazards.word_counts())["batchable"]

    def send(*ids):
        return bounded.infer(name, tensor("ids", [ids], "INT64"))

    with good_traffic(lambda: send(1, 2), clients=12):
        for index in [-hazards.WORDS - 250, -2_000_000_000, hazards.WORDS] * 20:
            reply = send(3, index)
            assert (reply.status_code, "out of range" in reply.text) == (400, True)
    assert bounded.servables(name)[0]["isolation"] == "own"


def test_a_crash_is_logged_counted_and_shown(bounded, serve, name):
    serve(hazards.stepper())

    def send(step, **headers):
        return bounded.infer(name, tensor("step", [step], "INT32"), headers=headers)

    with good_traffic(lambda: send(2)):
        reply = send(0, **{"X-Request-Id": "the-bad-one"})
    assert (reply.status_code, reply.json()["code"]) == (500, "model_crashed")
    assert "(Floating point exception), on request the-bad-one" in bounded.log
    # It is blamed once it has crashed a new process, and another request may get there first.
    crashes = int(bounded.metric("vinoteca_model_process_faults", name=name, cause="crash"))
    assert crashes in (2, 3)
    wait_for(lambda: bounded.servables(name)[0]["faults"] == {"crash": crashes})
    browser = bounded.log_in()
    dashboard = browser.get("/admin/").text
    assert "(Floating point exception)" in dashboard and f"Faults so far: {crashes}" in dashboard
    link = dashboard.partition(f'">{name}</a>')[0].rpartition('href="')[2]
    assert "runs in a model process of its own, because it was" in browser.get(link).text


def loop(server, name, times):
    return server.infer(name, tensor("x", [[1.0] * 4]), tensor("n", [times], "INT64"))


def test_an_endless_loop_is_ended_and_the_model_recovers(bounded, serve, name):
    serve(hazards.repeater(), timeout_seconds=2)
    with good_traffic(lambda: loop(bounded, name, 3)):
        for times in (-1, -1, -1, 2_000_000_000):
            assert loop(bounded, name, times).status_code == 504
            assert bounded.http.get(f"/v2/models/{name}/ready").status_code == 200
    assert bounded.metric("vinoteca_model_process_faults", name=name, cause="timeout") == 2


@pytest.mark.parametrize(("isolation", "code"), [("auto", 0), ("none", 1)])
def test_sigterm_ends_the_server_during_an_endless_loop(tmp_path, isolation, code):
    with Server(tmp_path / "data", *FLAGS) as server, ThreadPoolExecutor(1) as thread:
        files = models.save(hazards.repeater(), tmp_path)
        server.serve("loop", files, isolation=isolation, timeout_seconds=3600)
        thread.submit(loop, server, "loop", -1)
        wait_for(lambda: server.metric("ovms_infer_req_active", name="loop"))
        family = server.descendants()
        server.process.send_signal(signal.SIGTERM)
        assert server.process.wait(30) == code
        wait_for(lambda: not any(map(alive, family)))


def test_a_long_sequence_fails_within_the_budget_and_memory_comes_back(bounded, serve, name):
    serve(hazards.attention())

    def send(length):
        return bounded.infer(name, tensor("ids", [[1] * length], "INT64"))

    def held():
        return megabytes(*model_processes(bounded.process.pid))

    with good_traffic(lambda: send(5), clients=1):
        before = held()
        assert send(7000).status_code == 200
        assert held() > before + 150
        wait_for(lambda: held() < before + 50)
        reply = send(30_000)
        assert (reply.status_code, reply.json()["code"]) == (413, "out_of_memory")


def test_decoded_images_count_before_they_are_allocated(bounded, serve, name):
    # The batch wait stands in for a busy model: it keeps admitted images in the queue.
    mean = models.unary(lambda x: ops.reduce_mean(x, I([1, 2])), (-1, -1, -1, 3))
    serve(mean, batch_wait_ms=3000)
    Image.new("RGB", (2000, 2000)).save(file := io.BytesIO(), "PNG")
    body = {"instances": [{"b64": base64.b64encode(file.getvalue()).decode()}]}

    def send(_):
        return bounded.http.post(f"/v1/models/{name}:predict", json=body)

    with bounded.capped(600 << 20), ThreadPoolExecutor(20) as threads:
        replies = list(threads.map(send, range(20)))
    assert {reply.status_code for reply in replies} == {200, 429}
    assert all("--max_pending_bytes" in r.text for r in replies if r.status_code == 429)
    assert send(None).status_code == 200


def test_unread_replies_count(tmp_path, asgi_server):
    wide = models.unary(lambda x: ops.tile(x, I([1, 5_000_000])), (1, 1))
    request = wire.inference("wide", [1, 1])
    with Server(tmp_path / "data", *FLAGS, "--server", asgi_server) as server:
        server.serve("wide", models.save(wide, tmp_path))
        with ExitStack() as stack:
            connections = [stack.enter_context(wire.connect(server, request)) for _ in range(60)]
            starts = [each.recv(12, socket.MSG_PEEK | socket.MSG_WAITALL) for each in connections]
            assert 1 <= starts.count(b"HTTP/1.1 200") <= 3
            assert set(starts) == {b"HTTP/1.1 200", b"HTTP/1.1 429"}
            status, body = wire.reply(connections[starts.index(b"HTTP/1.1 200")])
            assert (status, body.endswith(bytes(20_000_000))) == (200, True)

        def answered():
            with wire.connect(server, request) as connection:
                return wire.reply(connection)[0] == 200

        wait_for(answered)


TABLE = np.arange(24, dtype=np.float32).reshape(6, 4)


def first(at):
    return ops.reshape(ops.slice(at, I([0, 0]), I([1, 1]), I([1, 1])), I([1]), False)


def scalar(at):
    return ops.squeeze(first(at), I([0]))


def ones_like(node):
    return ops.broadcast(np.float32(1), ops.shape_of(node))


def rows_of_zeros(at):
    return ops.broadcast(np.float32(0), ops.concat([hazards.size_of(at, 0), I([6])], 0))


# Each takes integers of shape [rows, 2], as indices, lengths, counts or axes.
OPERATIONS = {
    "gather": lambda at: ops.gather(TABLE, at, I(0)),
    "gather-nd": lambda at: ops.gather_nd(TABLE, at),
    "gather-elements": lambda at: ops.gather_elements(
        ops.add(rows_of_zeros(at), TABLE[:, 0]), at, 1
    ),
    "scatter-elements": lambda at: ops.scatter_elements_update(
        rows_of_zeros(at), at, ones_like(at), I(1), "sum"
    ),
    "scatter-nd": lambda at: ops.scatter_nd_update(
        ops.constant(TABLE), at, ops.broadcast(np.float32(1), hazards.size_of(at, 0))
    ),
    "scatter": lambda at: ops.scatter_update(TABLE, first(at), TABLE[:1], I(0)),
    "one-hot": lambda at: ops.one_hot(at, I(6), np.float32(1), np.float32(0), -1),
    "embedding-bag": lambda at: ops.embedding_bag_packed_sum(ops.constant(TABLE), at),
    "range": lambda at: ops.reduce_sum(ops.range(I(0), scalar(at), I(1), "f32"), I([0]), True),
    "range-step": lambda at: ops.range(I(0), I(6), ops.add(scalar(at), I(1)), "i32"),
    "tile": lambda at: ops.reduce_sum(ops.tile(TABLE, first(at)), I([1])),
    "broadcast": lambda at: ops.reduce_sum(ops.broadcast(np.float32(1), first(at)), I([0]), True),
    "pad": lambda at: ops.reduce_max(ops.pad(TABLE[0], I([0]), first(at), "edge"), I([0]), True),
    "slice": lambda at: ops.slice(TABLE, I([0]), I([6]), first(at), I([0])),
    "top-k": lambda at: ops.relu(ops.topk(TABLE, scalar(at), 1, "max", "value").output(0)),
    "roll": lambda at: ops.roll(TABLE, I([1]), first(at)),
    "reverse": lambda at: ops.reverse_sequence(TABLE[:1], first(at), 0, 1),
    "modulo": lambda at: ops.mod(I(12), at),
}
HOSTILE = [0, -1, -7, 6, 70_000, -70_000, 2**31 - 1, -(2**31), 2_000_000_000, 2**40, -(2**62)]


def test_hostile_integers_to_many_operations_change_no_good_answer(tmp_path):
    generator = random.Random(0)
    with Server(tmp_path / "data", *FLAGS) as server:
        for name, function in OPERATIONS.items():
            at = models.parameter("at", [-1, 2], "INT64")
            files = models.save(models.build([at], y=function(at)), tmp_path)
            server.api.post("models/", json={"name": name, "timeout_seconds": 5}).raise_for_status()
            server.upload(name, files).raise_for_status()

        def send(name, rows):
            return server.infer(name, tensor("at", rows, "INT64"))

        for name in OPERATIONS:
            assert server.settled(f"models/{name}/")["serving"] == [1], name
        for name in OPERATIONS:
            neighbour = generator.choice(list(OPERATIONS))
            with (
                good_traffic(lambda name=name: send(name, [[1, 2]]), clients=2),
                good_traffic(lambda name=neighbour: send(name, [[1, 1]]), clients=1),
            ):
                for _ in range(4):
                    count = generator.choice([1, 1, 2, 50])
                    reply = send(name, [generator.choices(HOSTILE, k=2) for _ in range(count)])
                    assert reply.status_code in (200, 400, 413, 500, 504), reply.text
                    assert "internal_error" not in reply.text[:1000]
        assert server.process.poll() is None
