"""What text requests add to /metrics. Other tests use these models, so differences are compared."""

from collections import Counter
from contextlib import contextmanager

import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests import language_models
from tests.chats import chat_requests
from tests.server import on_both_servers, wait_for


def scrape(server, model):
    """By series, and by series and method."""
    sums = Counter()
    for family in text_string_to_metric_families(server.http.get("/metrics").text):
        for sample in family.samples:
            if sample.labels.get("name") == model and "le" not in sample.labels:
                series = sample.name.removesuffix("_total").partition("_")[2]
                sums.update(
                    {series: sample.value, (series, sample.labels.get("method")): sample.value}
                )
    return sums


@contextmanager
def gains(server, model):
    before, gained = scrape(server, model), Counter()
    yield gained
    gained.update(scrape(server, model))
    gained.subtract(before)


def complete(server, model="parrot", **fields):
    body = {"model": model, "prompt": "[hello]", "temperature": 0, **fields}
    return server.http.post("/v3/completions", json=body)


def test_whole_and_streamed_answers_are_counted_with_their_tokens(texts):
    with gains(texts, "parrot") as gained:
        usage = complete(texts).json()["usage"]
        events = complete(texts, stream=True).text.count("data: {")
    assert events > 1
    assert (gained["responses", "Unary"], gained["responses", "Stream"]) == (1, events)
    assert gained["graph_request_latency_us_count", "Stream"] == events
    for method in ("Unary", "Stream"):
        assert gained["requests_accepted", method] == 1
        assert gained["graph_processing_time_us_count", method] == 1
    assert gained["prompt_tokens"] == 2 * usage["prompt_tokens"]
    assert gained["generated_tokens"] == 2 * usage["completion_tokens"]
    assert gained["time_to_first_token_seconds_count"] == 2
    whole = gained["graph_processing_time_us_sum"] / 1e6
    assert 0 < gained["time_to_first_token_seconds_sum"] <= whole + 1e-5
    assert gained["requests_rejected"] == gained["graph_error"] == gained["current_graphs"] == 0


def test_the_other_protocols_are_counted_too(texts):
    with gains(texts, "parrot") as gained:
        for path, fields in chat_requests("[hello]").items():
            for stream in (True, False):
                texts.http.post(path, json={"model": "parrot", "stream": stream, **fields})
    assert gained["requests_accepted", "Unary"] == gained["requests_accepted", "Stream"] == 4
    assert (gained["prompt_tokens"], gained["generated_tokens"]) == (8, 8 * 6)
    with gains(texts, "embedder") as embedded, gains(texts, "reranker") as ranked:
        texts.http.post("/api/embed", json={"model": "embedder", "input": "a b"})
        texts.http.post("/api/embeddings", json={"model": "embedder", "prompt": "a b"})
        texts.http.post("/v2/rerank", json={"model": "reranker", "query": "a", "documents": ["b"]})
    assert (embedded["prompt_tokens"], ranked["requests_accepted"]) == (8, 1)


def test_a_failure_is_a_rejection_before_the_model_and_an_error_after(texts):
    with gains(texts, "parrot") as gained:
        assert complete(texts, "parrot@7").status_code == 404
        assert complete(texts, best_of=21).json()["error"]["param"] == "best_of"
        assert complete(texts, "no-such-parrot").status_code == 404
    counted = (
        "requests_rejected",
        "requests_accepted",
        "graph_error",
        "requests_fail",
        "responses",
    )
    assert [gained[series] for series in counted] == [1, 1, 1, 2, 0]
    assert "no-such-parrot" not in texts.http.get("/metrics").text


def test_an_embedder_is_both_a_graph_and_a_model(texts):
    with gains(texts, "embedder") as gained:
        texts.http.post("/v3/embeddings", json={"model": "embedder", "input": "a b"})
    assert gained["responses", "Unary"] == gained["inference_time_us_count"] == 1
    assert (gained["prompt_tokens"], gained["time_to_first_token_seconds_count"]) == (4, 0)


@pytest.mark.full
@on_both_servers
def test_gauges_follow_a_stream_until_its_client_hangs_up(server, name, tmp_path):
    server.serve(name, [language_models.babbler(tmp_path / "m.gguf", context=10**7)])
    gauges = ("current_graphs", "current_requests", "running_sequences", "kv_cache_used_bytes")
    zeros = (*gauges, "graph_error", "responses", "time_to_first_token_seconds_count")
    assert {(series, 0) for series in zeros} <= scrape(server, name).items()

    body = {"model": name, "prompt": "a", "ignore_eos": True, "stream": True, "n": 2}
    with server.http.stream("POST", "/v3/completions", json=body) as response:
        next(lines := response.iter_lines())
        now = wait_for(lambda: (each := scrape(server, name))["generated_tokens"] and each)
        assert [now[gauge] for gauge in gauges[:3]] == [1, 1, 2]
        assert 0 < now["kv_cache_used_bytes"] <= now["kv_cache_bytes"]
        del lines
    wait_for(lambda: not any(map(scrape(server, name).get, gauges)))
    after = scrape(server, name)
    assert (after["requests_fail"], after["graph_error"]) == (1, 0)
    server.api.delete(f"models/{name}/")
