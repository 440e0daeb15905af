"""Ollama's API on the wire. `test_clients.py` runs its client."""

import json

import numpy as np
import pytest

from tests.chats import user


@pytest.fixture
def generate(texts):
    def generate(prompt, options=None, **fields):
        body = {
            "model": "parrot",
            "prompt": prompt,
            "options": {"temperature": 0} | (options or {}),
        }
        return texts.http.post("/api/generate", json=body | fields)

    return generate


def test_an_answer_streams_as_lines_unless_told_otherwise(generate):
    reply = generate("[think]", think=True)
    assert reply.headers["content-type"] == "application/x-ndjson"
    *lines, last = map(json.loads, reply.text.splitlines())
    assert not any(line["done"] for line in lines)
    whole = generate("[think]", think=True, stream=False).json()
    for key, text in [("thinking", "Let me see."), ("response", "Four.")]:
        assert "".join(line.get(key, "") for line in lines) == whole[key] == text
    for end in (last, whole):
        assert (end["done_reason"], end["prompt_eval_count"], end["eval_count"]) == ("stop", 1, 8)


def test_options_and_formats_hold(generate):
    cut = generate("[hello]", {"num_predict": 2, "num_ctx": 9, "mirostat": 1}, stream=False)
    assert (cut.json()["response"], cut.json()["done_reason"]) == ("Hello,", "length")
    assert cut.headers["x-ignored-parameters"] == "mirostat"
    assert (
        generate("[hello]", {"stop": ["ld"]}, raw=True, stream=False).json()["response"]
        == "Hello, wor"
    )
    assert generate("a", format={"const": [4]}, stream=False).json()["response"] == "[4]"
    assert generate("").json()["done_reason"] == "load"


@pytest.mark.parametrize(
    ("model", "status"),
    [("parrot:latest", 200), ("parrot:1", 200), ("parrot:7b", 404), ("embedder", 400)],
)
def test_a_tag_is_a_version_or_an_alias(texts, model, status):
    reply = texts.http.post("/api/chat", json={"model": model, "messages": user("[hello]")})
    assert reply.status_code == status
    assert status == 200 or isinstance(reply.json()["error"], str)


def test_a_long_text_is_cut_as_in_ollama(texts):
    body = {"model": "embedder", "input": ["a b " * 999]}
    (vector,) = texts.http.post("/api/embed", json=body).json()["embeddings"]
    assert np.linalg.norm(vector) == pytest.approx(1)
    assert texts.http.post("/api/embed", json=body | {"truncate": False}).status_code == 400
