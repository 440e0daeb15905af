"""Plain completions, v2's generate, tokenize and the list of models."""

import json

import openai
import pytest

from tests.chats import refusal, user
from tests.server import on_both_servers, tensor

pytestmark = pytest.mark.filterwarnings("ignore:deprecated")  # The client says so of completions.


def complete(client, prompt, model="parrot", **options):
    return client.completions.create(model=model, prompt=prompt, temperature=0, **options)


def test_prompts_are_completed_in_order_streamed_or_not(client):
    prompts = ["a [hello]", "[special]"]
    reply = complete(client, prompts, n=2, echo=True)
    expected = ["a [hello]Hello, world!"] * 2 + ["[special]AB"] * 2
    assert [choice.text for choice in reply.choices] == expected
    assert (reply.usage.prompt_tokens, reply.usage.completion_tokens) == (4, 20)
    streamed = [""] * 4
    for chunk in complete(client, prompts, n=2, echo=True, stream=True):
        streamed[chunk.choices[0].index] += chunk.choices[0].text
    assert streamed == expected


def test_a_prompt_may_be_the_models_own_tokens(texts, client):
    body = {"model": "parrot", "text": "a [hello]"}
    tokens = texts.http.post("/v3/tokenize", json=body).json()["tokens"]
    assert complete(client, tokens, echo=True).choices[0].text == "a [hello]Hello, world!"
    for prompt in ([10**6], [-1], [2**70], [[]], "", [1.5]):
        assert refusal(complete, client, prompt)["param"].startswith("prompt")


@pytest.mark.parametrize("max_tokens", [0, 2])
def test_an_echoed_prompt_is_scored_even_over_several_steps(client, max_tokens):
    prompt = "x" * 300 + "[hello]"
    (choice,) = complete(
        client, prompt, "llama", echo=True, logprobs=1, max_tokens=max_tokens
    ).choices
    scores = choice.logprobs
    assert "".join(scores.tokens) == choice.text == prompt + "Hello,"[: 3 * max_tokens]
    assert scores.text_offset == [*range(301), 307, 312][: 301 + max_tokens]
    assert scores.token_logprobs[0] is None
    assert all(value < -10 for value in scores.token_logprobs[1:301])
    assert scores.token_logprobs[301:] == pytest.approx([0] * max_tokens, abs=1e-3)


def test_a_prompts_scores_do_not_depend_on_what_else_is_running(client):
    options = {"echo": True, "logprobs": 1, "max_tokens": 2}
    prompts = ["ab [hello] cd" * 30, "q[special]" * 100]
    together = complete(client, prompts, "llama", n=2, **options).choices
    for choice in together:
        (alone,) = complete(client, prompts[choice.index // 2], "llama", **options).choices
        wanted = pytest.approx(alone.logprobs.token_logprobs, abs=0.1)
        assert choice.logprobs.token_logprobs == wanted


def test_a_cached_prompt_cannot_be_scored(client):
    error = refusal(complete, client, "a", echo=True, logprobs=1)
    assert "enable_prefix_caching" in error["message"]


def test_v2_generates_whole_and_streamed(texts):
    body = {"id": "7", "text_input": "[hello]", "parameters": {"stop": "ld"}, "temperature": 0}
    head = {"id": "7", "model_name": "parrot", "model_version": "1"}
    whole = texts.http.post("/v2/models/parrot/generate", json=body)
    assert whole.json() == head | {"text_output": "Hello, wor"}
    stream = texts.http.post("/v2/models/parrot/versions/1/generate_stream", json=body)
    events = [json.loads(event[5:]) for event in stream.text.strip().split("\n\n")]
    assert events == [head | {"text_output": text} for text in ("Hello", ",", " wor", "")]

    refused = texts.http.post("/v2/models/parrot/generate_stream", json={"prompt": "a"})
    assert (refused.status_code, refused.json()["code"]) == (400, "invalid_request")
    assert texts.http.get("/v2/models/parrot/ready").status_code == 200
    assert texts.http.get("/v2/models/parrot").json()["inputs"][0]["name"] == "text_input"


def test_tokenize_cuts_and_pads(texts):
    def tokens(model, text, **options):
        return texts.http.post(
            "/v1/tokenize", json={"model": model, "text": text, **options}
        ).json()

    assert tokens("babbler", "abc<|im_end|>") == {"tokens": [256, 99, 258]}
    assert tokens("embedder", ["a", "b c"]) == {"tokens": [[1, 4, 2], [1, 5, 6, 2]]}
    options = {"add_special_tokens": False, "pad_to_max_length": True, "padding_side": "left"}
    padded = tokens("embedder", ["a", "b c d"], max_length=2, **options)
    assert padded == {"tokens": [[0, 4], [5, 6]]}


def test_models_are_listed_and_found_by_name_or_version(client):
    assert {"parrot", "embedder"} <= {model.id for model in client.models.list()}
    assert client.models.retrieve("parrot").created > 1_600_000_000
    assert complete(client, "[special]", "parrot@1").choices[0].text == "AB"
    for name in ("nobody", "parrot@2", "parrot@x"):
        with pytest.raises(openai.NotFoundError) as caught:
            complete(client, "a", name)
        assert caught.value.code == "model_not_found"


def test_a_model_of_another_kind_says_where_to_go(texts, client):
    assert "/v1/embeddings" in refusal(complete, client, "a", "embedder")["message"]
    error = refusal(client.embeddings.create, model="reranker", input="a")
    assert "/v1/rerank" in error["message"]
    assert "/v1/chat/completions" in texts.infer("parrot", tensor("x", [1])).json()["error"]


@pytest.mark.parametrize(
    "body", [b"", b"[]", b"{", b"{}", b'{"model": 1}', b'{"a":' * 100_000, b'{"\xff": 1}'], ids=len
)
def test_a_malformed_body_gets_openais_error_object(texts, body):
    response = texts.http.post("/v1/chat/completions", content=body)
    assert response.status_code == 400
    assert response.json()["error"].keys() == {"message", "type", "param", "code"}


@on_both_servers
def test_wrong_routes_methods_and_sizes_are_told_apart(texts):
    assert texts.http.post("/v1/nothing").status_code == 404
    assert texts.http.get("/v1/embeddings").status_code == 405
    assert texts.http.post("/v1/completions", content=b" " * 4_000_001).status_code == 413


@pytest.mark.parametrize("path", ["/v1/chat/completions", "/v2/models/parrot/generate_stream"])
def test_a_request_through_a_proxy_needs_a_key(texts, path):
    body = {"model": "parrot", "messages": user("a")} if "chat" in path else {"text_input": "a"}
    proxied = {"X-Forwarded-For": "192.0.2.1"}
    assert texts.http.post(path, json=body, headers=proxied).status_code == 401
    assert texts.http.get("/v1/models", headers=proxied).status_code == 401
    proxied["Authorization"] = texts.api.headers["Authorization"]
    assert texts.http.post(path, json=body, headers=proxied).status_code == 200


@pytest.mark.parametrize(
    ("path", "body"),
    [
        ("/v1/completions", {"model": "parrot", "prompt": "[hello]"}),
        ("/v1/embeddings", {"model": "embedder", "input": "a"}),
        ("/v1/rerank", {"model": "reranker", "query": "a", "documents": ["b"]}),
        ("/v1/tokenize", {"model": "parrot", "text": "a"}),
        ("/v2/models/parrot/generate_stream", {"text_input": "[hello]"}),
    ],
)
def test_every_text_route_names_what_it_ignored(texts, path, body):
    assert "X-Ignored-Parameters" not in texts.http.post(path, json=body).headers
    reply = texts.http.post(path, json=body | {"é, b\r\nX: y": 1})
    assert reply.status_code == 200
    assert reply.headers["X-Ignored-Parameters"] == "%C3%A9%2C%20b%0D%0AX%3A%20y"


def test_the_list_of_ignored_fields_stays_short(texts):
    body = {"model": "parrot", "text": "a"} | {f"field{n:04}": 1 for n in range(5000)}
    listed = texts.http.post("/v1/tokenize", json=body).headers["X-Ignored-Parameters"]
    assert listed.split(", ") == [*(f"field{n:04}" for n in range(90)), "..."]
