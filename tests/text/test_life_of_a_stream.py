"""Hang-ups, slow readers, full queues, crashes and swaps."""

import json
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import openai
import pytest

from tests import language_models
from tests.chats import ask, chat_requests
from tests.server import alive, on_both_servers, wait_for

pytestmark = [pytest.mark.full, on_both_servers]

ENDLESS = {"prompt": "a", "ignore_eos": True, "temperature": 0}


def children(server):
    return set(server.processes("generation.child"))


@pytest.fixture(scope="module")
def narrow(texts, tmp_path_factory):
    """A model with one slot and one place in its queue, whose answers can go on for hours."""
    path = language_models.babbler(tmp_path_factory.mktemp("narrow") / "m.gguf", context=10**7)
    others = children(texts)
    texts.serve("narrow", [path], max_num_seqs=1, max_queue_size=1, timeout_seconds=4)
    yield lambda: children(texts) - others
    texts.api.delete("models/narrow/")


def short(server, **fields):
    body = {"model": "narrow", **ENDLESS, "max_tokens": 3, **fields}
    return server.http.post("/v1/completions", json=body)


@contextmanager
def stream(server, **fields):
    body = {"model": "narrow", **ENDLESS, "stream": True, **fields}
    with server.http.stream("POST", "/v1/completions", json=body) as response:
        assert response.status_code == 200
        yield filter(None, response.iter_lines())


def send(server, path, **fields):
    body = json.dumps({"model": "narrow", **fields}).encode()
    connection = socket.create_connection(("127.0.0.1", server.port))
    head = f"POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(body)}\r\n\r\n"
    connection.sendall(head.encode() + body)
    return connection


@pytest.mark.parametrize("streamed", [True, False])
def test_a_hang_up_frees_the_slot(texts, narrow, streamed):
    def fills_the_model():
        # The short request may overtake the other, which is then the one to be refused.
        with send(texts, "/v1/completions", **ENDLESS, stream=streamed, n=2):
            return any(short(texts).status_code == 429 for _ in range(5))

    wait_for(fills_the_model)
    wait_for(lambda: short(texts).status_code == 200, seconds=20)


@pytest.mark.parametrize("streamed", [True, False])
def test_a_hang_up_frees_the_slot_in_every_chat_protocol(texts, narrow, streamed):
    def running():
        return texts.metric("vinoteca_running_sequences", name="narrow")

    for path, fields in chat_requests("hi").items():
        wait_for(lambda: not running())
        with send(texts, path, **fields, stream=streamed):
            wait_for(running)
        wait_for(lambda: not running(), seconds=20)


def test_a_reader_that_falls_behind_blocks_nobody_and_loses_nothing(texts, narrow):
    # With this id, the events are more than the sockets' buffers hold.
    body = {"id": "🙂" * 1000, "text_input": "a", "max_tokens": 2500, "temperature": 0}
    whole = texts.http.post("/v2/models/narrow/generate", json=body).json()["text_output"]
    with texts.http.stream("POST", "/v2/models/narrow/generate_stream", json=body) as unread:
        wait_for(lambda: short(texts).status_code == 200)
        events = [json.loads(line[5:]) for line in unread.iter_lines() if line.startswith("data")]
    assert "".join(event["text_output"] for event in events) == whole


def test_the_queue_is_bounded_kept_alive_and_has_a_deadline(texts, narrow):
    with stream(texts) as running:
        next(running)
        with stream(texts) as waiting:
            full = short(texts)
            assert (full.status_code, full.headers.get("retry-after")) == (429, "1"), full.text
            (child,) = narrow()
            child.suspend()  # To spare the CPU meanwhile.
            try:
                assert next(waiting) == ": keep-alive"
            finally:
                child.resume()
            last = json.loads(list(waiting)[-1].removeprefix("data: "))
            assert last["error"]["code"] == "deadline_exceeded"


def test_a_dead_child_fails_its_requests_restarts_and_spares_other_models(texts, narrow, client):
    (child,) = narrow()
    chunks = ask(client, "narrow", "hi", {"ignore_eos": True}, max_tokens=None, stream=True)
    next(chunks)
    with ThreadPoolExecutor(1) as threads:
        waiting = threads.submit(short, texts)
        child.kill()
        with pytest.raises(openai.APIError, match="died"):
            list(chunks)
        assert waiting.result().status_code == 503
    assert ask(client, "parrot", "[hello]").choices[0].message.content == "Hello, world!"
    wait_for(lambda: short(texts).status_code == 200)
    assert len(narrow()) == 1


def test_a_new_version_takes_over_without_cutting_a_stream(texts, narrow, tmp_path):
    (old,) = narrow()
    before = short(texts, max_tokens=10).json()["choices"][0]["text"]
    with stream(texts, max_tokens=1000) as running:
        events = [next(running)]
        old.suspend()  # So that the stream is certain to outlast the swap.
        try:
            texts.add("narrow", [language_models.babbler(tmp_path / "new.gguf", seed=1)])
            wait_for(lambda: texts.api.get("models/narrow/").json()["serving"] == [2])
            assert short(texts, max_tokens=10).json()["choices"][0]["text"] != before
        finally:
            old.resume()
        events += running
    assert events[-1] == "data: [DONE]"
    assert '"finish_reason":"length"' in events[-2]
    wait_for(lambda: not alive(old))
