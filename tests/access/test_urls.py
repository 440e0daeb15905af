"""A request cannot make the server fetch a URL."""

import httpx
import pytest

from tests.server import tensor

pytestmark = pytest.mark.xdist_group("access")


def post(server, path, **body):
    return server.api.post(server.url + path, json=body, timeout=30)


def test_the_listener_notices_a_call(listener):
    with pytest.raises(httpx.ReadTimeout):
        httpx.get(listener.url, timeout=httpx.Timeout(30, read=0.01), trust_env=False)
    assert listener.was_called()


def test_an_image_is_never_fetched(guarded, listener):
    url = f"{listener.url}/cat.png"
    for reply in (
        post(guarded, "/v1/classify", model="m", images=[url]),
        post(guarded, "/v2/models/m/infer", inputs=[tensor("x", [url], "BYTES")]),
        post(guarded, "/v1/models/m:predict", instances=[url]),
    ):
        assert reply.status_code == 400 and "never fetched" in reply.text, reply.text
    messages = [{"role": "user", "content": [{"type": "image_url", "image_url": {"url": url}}]}]
    reply = post(guarded, "/v1/chat/completions", model="babbler", messages=messages)
    assert reply.status_code == 400 and "only text" in reply.text
    assert not listener.was_called()


def test_a_schemas_reference_is_never_fetched(guarded, listener):
    def ask(**fields):
        chat = {"model": "babbler", "messages": [{"role": "user", "content": "a"}], "max_tokens": 1}
        return post(guarded, "/v1/chat/completions", **chat, **fields).status_code

    def answer_in(schema):
        return ask(response_format={"type": "json_schema", "json_schema": {"schema": schema}})

    url = f"{listener.url}/schema.json"
    remote = {"$ref": url}
    refused = [
        remote,
        {"$dynamicRef": url},
        {"$id": url, "$ref": "other.json"},
        # Beside these, the schema goes to a validator, which can fetch.
        {"enum": [1], **remote},
        {"enum": [1], "not": remote},
        {"enum": [[1]], "items": remote},
        {"const": {"a": 1}, "properties": {"a": remote}},
    ]
    assert [answer_in(schema) for schema in refused] == [400] * len(refused)
    tool = {"type": "function", "function": {"name": "f", "parameters": remote}}
    assert ask(tools=[tool], tool_choice="required") == 400
    assert answer_in({"$schema": url, "enum": [1], "$defs": {"unused": remote}}) == 200
    assert not listener.was_called()


def test_a_pull_asks_only_the_hub(guarded, listener):
    for order in (
        {"source": f"{listener.url}/team/other"},
        {"source": "team/private", "revision": listener.url},
        {"source": "team/private", "file": f"{listener.url}/model.onnx"},
    ):
        assert guarded.api.post("pulls/", json=order).status_code == 400
    assert not listener.was_called()


def test_the_api_takes_no_place_to_load_from(guarded, listener):
    bucket = listener.url.replace("http", "s3") + "/bucket/m"
    assert guarded.api.post("models/", json={"name": "n", "base_path": bucket}).status_code == 400
    config = {"config": f'{{"base_path": "{bucket}"}}'}
    assert post(guarded, "/v2/repository/models/m/load", parameters=config).status_code == 400
    assert not listener.was_called()
