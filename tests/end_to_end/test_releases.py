import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest

from tests import language_models, models
from tests.end_to_end.test_access import X, bearer
from tests.server import wait_for

pytestmark = pytest.mark.full

ZEROS = [[0, 0, 0, 0]]


def test_a_canary_a_promotion_and_a_rollback_fail_no_request(server, name, tmp_path):
    def release(alias, versions):
        reply = server.api.put(f"models/{name}/aliases/{alias}/", json={"versions": versions})
        assert reply.json()["alias"] == alias, reply.text

    def answers(route=name, times=1):
        return Counter(server.predict(route, ZEROS)[0] for _ in range(times))

    def call():
        while not done.wait(0.005):
            answers()

    done = threading.Event()
    server.serve(name, models.save(models.adder(1), tmp_path))
    server.change(name, require_promotion=True)
    with ThreadPoolExecutor(1) as client:
        calling = client.submit(call)
        try:
            server.serve(name, models.save(models.adder(2), tmp_path))
            assert (answers(times=5), answers(f"{name}/versions/2")) == ({1: 5}, {2: 1})
            release("default", {"1": 75, "2": 25})
            wait_for(lambda: 2 in answers())
            assert 40 < answers(times=400)[2] < 160  # Seven standard deviations.
            release("default", {"2": 100})
            wait_for(lambda: server.http.get(f"/v2/models/{name}").json()["versions"] == ["2"])
            assert answers(times=30) == {2: 30}

            for weights in ({"1": 75, "2": 25}, {"1": 100}):
                assert server.api.post(f"models/{name}/rollback/").json()["versions"] == weights
            release("next", {"2": 1})
            wait_for(lambda: server.infer(f"{name}/versions/next", X).is_success)
            wait_for(lambda: answers(times=30) == {1: 30})
        finally:
            done.set()
        calling.result()
    assert "Its aliases: default, next" in server.infer(f"{name}/versions/nope", X).json()["error"]
    assert server.http.get(f"/v1/models/{name}@next").status_code == 200
    sides = lambda: server.api.get(f"models/{name}/comparison/").json()["sides"]  # noqa: E731
    wait_for(lambda: all(side["traffic"]["p95_ms"] for side in sides()))


def test_a_key_keeps_to_its_models_rate_and_time_and_shows_its_use(stocked, tmp_path):
    def make(**limits):
        key = admin.post("/api/keys/", json={"name": "k", "scopes": ["infer"], **limits}).json()
        headers = bearer(key["key"]) | {"Host": "models.example"}
        wait_for(lambda: stocked.http.get("/v2", headers=headers).is_success)
        return key["id"], headers

    def chat(model):
        body = {"model": model, "prompt": "[hello]", "temperature": 0}
        return stocked.http.post("/v1/completions", json=body, headers=headers)

    parrot = language_models.parrot(tmp_path / "m.gguf", {"hello": ["Hello", "!"]}, "")
    stocked.serve("counted", [parrot])
    admin = stocked.log_in()
    number, headers = make(models=["plus-one", "counted"], requests_per_minute=3)
    listed = stocked.http.get("/v1/models", headers=headers).json()["data"]
    assert [model["id"] for model in listed] == ["counted", "plus-one"]
    assert stocked.infer("scalar", X, headers=headers).status_code == 403
    assert stocked.http.get("/v2/models/scalar", headers=headers).status_code == 403
    assert stocked.infer("plus-one", X, headers=headers).status_code == 200
    assert chat("scalar").status_code == 403
    used = chat("counted").json()["usage"]["total_tokens"]
    refused = stocked.infer("plus-one", X, headers=headers)
    assert (refused.status_code, int(refused.headers["Retry-After"]) > 1) == (429, True)
    wait_for(lambda: admin.get(f"/api/keys/{number}/").json()["requests"] == 3)
    assert admin.get(f"/api/keys/{number}/").json()["tokens"] == used

    _, headers = make(expires_at=(datetime.now(UTC) + timedelta(seconds=5)).isoformat())
    wait_for(lambda: "has expired" in stocked.infer("plus-one", X, headers=headers).text)
