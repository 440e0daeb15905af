"""The replicas of a server share one process for each model that is heavy or has state."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress

import httpx
import numpy as np
import pytest

from inference.engine.runtime import ops
from tests import genai_models, language_models, models, sounds
from tests.server import Server, tensor, wait_for

pytestmark = pytest.mark.full

NAMES = ("talker", "total", "whisper", "heavy")
MODULES = {"generation.child", "stateful.child", "transcription.whisper", "isolation.child"}


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    folder, x = tmp_path_factory.mktemp("shared"), models.parameter("x", [-1, 4096])
    product = ops.matmul(x, np.ones((4096, 10_240), np.float32), False, False)
    heavy = models.build([x], y=ops.reduce_max(product, [1]))
    stock = {
        "talker": [language_models.babbler(folder / "talker.gguf", context=10**6)],
        "total": models.save(models.accumulator((1, 1)), folder),
        "whisper": genai_models.whisper(folder / "w", genai_models.language_model(folder / "base")),
        "heavy": models.save(heavy, folder),
    }
    with Server(folder / "data", "--replicas", 2) as server:
        server.api.post("models/", json={"name": "total", "stateful": True}).raise_for_status()
        for name, files in stock.items():
            server.upload(name, files).raise_for_status()
        yield server
    assert "Traceback" not in server.log


@contextmanager
def one_client_for_each_replica(server):
    """A connection stays with its replica, whose request ids have a prefix of its own."""
    found = {}

    def finds_both():
        client = stack.enter_context(httpx.Client(base_url=server.url, timeout=60, trust_env=False))
        with suppress(httpx.TransportError):
            replies = [client.get(f"/v2/models/{name}/ready") for name in NAMES]
            if all(reply.is_success for reply in replies):
                found[replies[0].headers["x-request-id"].split("-")[0]] = client
        return len(found) == 2

    with ExitStack() as stack:
        wait_for(finds_both, seconds=240, pause=0.3)
        yield list(found.values())


@pytest.fixture
def clients(shared):
    with one_client_for_each_replica(shared) as both:
        yield both


def complete(client, prompt):
    body = {"model": "talker", "prompt": prompt, "temperature": 0, "max_tokens": 30}
    reply = client.post("/v1/completions", json=body | {"ignore_eos": True})
    return reply.raise_for_status().json()["choices"][0]["text"]


def step(client, value, **parameters):
    body = {"inputs": [tensor("x", [[value]])], "parameters": {"sequence_id": 7, **parameters}}
    return client.post("/v2/models/total/infer", json=body)


def weigh(client, value):
    body = {"inputs": [tensor("x", [[value] * 4096])]}
    return client.post("/v2/models/heavy/infer", json=body).json()["outputs"][0]["data"]


def test_each_model_has_one_process(shared, clients):
    assert [len(shared.processes(module)) for module in MODULES] == [1] * 4
    wait_for(lambda: [each["isolation"] for each in shared.servables("heavy")] == ["own", "own"])


def test_concurrent_requests_from_both_replicas_get_their_own_answers(clients):
    def transcribe(client, hertz):
        file = sounds.audio_file(sounds.tone(hertz))
        reply = client.post(
            "/v1/audio/transcriptions", data={"model": "whisper"}, files={"file": file}
        )
        return reply.json()["text"]

    for ask, questions in (
        (complete, ("one", "another")),
        (transcribe, (sounds.LOW, sounds.HIGH)),
        (weigh, (1, 2)),
    ):
        alone = [ask(clients[0], question) for question in questions]
        assert alone[0] != alone[1]
        with ThreadPoolExecutor(2) as pool:
            for _ in range(5):
                assert list(pool.map(ask, clients, questions)) == alone


def test_a_sequence_goes_on_at_any_replica(clients):
    first, second = clients
    replies = [step(first, 1, sequence_start=True), step(second, 2), step(first, 4)]
    assert [reply.json()["outputs"][0]["data"] for reply in replies] == [[1], [3], [7]]
    assert step(second, 1, sequence_start=True).json()["code"] == "sequence_exists"
    assert step(second, 1, sequence_end=True).is_success
    assert step(first, 1).json()["code"] == "sequence_not_found"


def test_a_stored_response_is_continued_at_another_replica(clients):
    body = {"model": "talker", "input": "a", "max_output_tokens": 16}
    earlier = clients[0].post("/v1/responses", json=body).json()
    later = clients[1].post("/v1/responses", json=body | {"previous_response_id": earlier["id"]})
    assert later.json()["usage"]["input_tokens"] > earlier["usage"]["input_tokens"]


def test_a_replica_that_dies_takes_only_its_own_requests_along(shared, clients):
    before = [shared.processes(module) for module in MODULES]
    assert step(clients[0], 5, sequence_start=True).is_success
    body = {"model": "talker", "prompt": "a", "stream": True, "ignore_eos": True}
    with clients[0].stream("POST", "/v1/completions", json=body) as endless:
        next(lines := endless.iter_lines())
        ours = endless.extensions["network_stream"].get_extra_info("client_addr")
        replicas = shared.processes("replica")
        next(p for p in replicas if any(c.raddr == ours for c in p.net_connections())).kill()
        with pytest.raises(httpx.TransportError):
            list(lines)
    assert step(clients[1], 1, sequence_end=True).json()["outputs"][0]["data"] == [6]
    assert complete(clients[1], "one")
    with one_client_for_each_replica(shared) as both:
        assert [weigh(client, 1) for client in both] == [[4096]] * 2
    assert [shared.processes(module) for module in MODULES] == before
    assert shared.metric("vinoteca_running_sequences", name="talker") == 0


def test_a_process_that_dies_comes_back_once_and_ends_with_its_model(shared, clients):
    for module in MODULES:
        (old,) = shared.processes(module)
        old.kill()
        wait_for(lambda: not old.is_running() and shared.processes(module))  # noqa: B023
    with one_client_for_each_replica(shared) as both:
        assert complete(both[0], "one") == complete(both[1], "one")
        assert [weigh(client, 1) for client in both] == [[4096]] * 2
        assert step(both[0], 1, sequence_start=True).is_success and step(both[1], 1).is_success
    assert [len(shared.processes(module)) for module in MODULES] == [1] * 4
    for name in NAMES:
        shared.api.patch(f"models/{name}/", json={"enabled": False}).raise_for_status()
    wait_for(lambda: not shared.processes("--shared"))
