"""OpenAI's Responses API, through the openai client."""

import json

import openai
import pydantic
import pytest
from openai.types.responses import Response, ResponseStreamEvent

from inference.engine.text import types
from inference.kinds.generation import responses
from tests.chats import WEATHER, refusal

TOOL = {"type": "function", **WEATHER["function"]}
GREEDY = {"model": "parrot", "temperature": 0}


def seen_by_the_template(client, **fields):
    extra = {"chat_template_kwargs": {"reveal": True}}
    message = refusal(client.responses.create, **GREEDY, **fields, extra_body=extra)["message"]
    return json.loads(message.partition(": ")[2])


def test_a_stream_has_every_event_in_order_and_builds_the_whole_response(texts, client):
    body = {**GREEDY, "input": "[think]", "stream": True}
    lines = texts.http.post("/v1/responses", json=body).text.splitlines()
    events = [json.loads(line[6:]) for line in lines if line.startswith("data: ")]
    names = [event["type"] for event in events]
    assert names == [line[7:] for line in lines if line.startswith("event: ")]
    assert [event["sequence_number"] for event in events] == list(range(len(events)))
    for event in events:
        pydantic.TypeAdapter(ResponseStreamEvent).validate_python(event)

    def item(text):
        inner = ["content_part.added", f"{text}.delta", f"{text}.done", "content_part.done"]
        return ["output_item.added", *inner, "output_item.done"]

    order = ["created", "in_progress", *item("reasoning_text"), *item("output_text"), "completed"]
    distinct = [name for name, before in zip(names, ["", *names], strict=False) if name != before]
    assert distinct == [f"response.{name}" for name in order]
    whole = client.responses.create(**GREEDY, input="[think]")
    for response in (Response.model_validate(events[-1]["response"]), whole):
        assert (response.output[0].content[0].text, response.output_text) == (
            "Let me see.",
            "Four.",
        )
        assert (response.usage.input_tokens, response.usage.output_tokens) == (1, 8)


def test_a_call_and_its_result_continue_a_stored_response(client):
    with client.responses.stream(
        **GREEDY, input="[oslo]", tools=[TOOL], instructions="Be"
    ) as stream:
        first = stream.get_final_response()
    (call,) = first.output
    assert (call.name, call.arguments) == ("weather", '{"city": "Oslo"}')
    result = {"type": "function_call_output", "call_id": call.call_id, "output": "[hello]"}
    second = client.responses.create(**GREEDY, input=[result], previous_response_id=first.id)
    assert second.output_text == "Hello, world!"

    seen = seen_by_the_template(client, input="And?", previous_response_id=second.id)
    assert [each["role"] for each in seen] == ["user", "assistant", "tool", "assistant", "user"]
    assert seen[1]["tool_calls"][0]["function"]["arguments"] == {"city": "Oslo"}
    reference = {"type": "item_reference", "id": second.output[0].id}
    assert seen_by_the_template(client, input=[reference])[0]["content"] == "Hello, world!"
    assert "twice" in refusal(client.responses.create, **GREEDY, input=[reference] * 2)["message"]


def test_instructions_and_a_developers_message_become_one(client):
    seen = seen_by_the_template(
        client, instructions="A", input=[{"role": "developer", "content": "B"}]
    )
    assert seen == [{"role": "system", "content": "A\n\nB"}]


def test_a_response_is_kept_only_until_it_is_deleted_and_only_if_wanted(client):
    kept, unkept = (
        client.responses.create(**GREEDY, input="[hello]", store=s) for s in (True, False)
    )
    assert client.responses.retrieve(kept.id) == kept
    client.responses.delete(kept.id)
    for gone in (kept.id, unkept.id, "resp_other"):
        with pytest.raises(openai.NotFoundError):
            client.responses.retrieve(gone)
        error = refusal(client.responses.create, **GREEDY, input="a", previous_response_id=gone)
        assert error["code"] == "previous_response_not_found"


def test_stored_responses_are_bounded_in_size_and_age(monkeypatch):
    store = responses.ResponseStore()
    for key in "abc":
        store.put(key, bytes(types.STORED_BYTES // 2))
    assert [bool(store.get(key)) for key in "abc"] == [False, True, True]
    monkeypatch.setattr(responses, "STORED_SECONDS", 0)
    (store := responses.ResponseStore()).put("a", b"a")
    assert store.get("a") == b""


def test_a_schema_holds_and_a_cut_answer_is_incomplete(client):
    class Verdict(pydantic.BaseModel):
        good: bool

    parsed = client.responses.parse(model="babbler", input="hi", text_format=Verdict)
    assert isinstance(parsed.output_parsed, Verdict)
    cut = client.responses.create(**GREEDY, input="[hello]", max_output_tokens=2)
    assert (cut.output_text, cut.incomplete_details.reason) == ("Hello,", "max_output_tokens")


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"tools": [{"type": "web_search"}]}, "no hosted tools"),
        ({"background": True}, "Stream the response"),
        ({"input": []}, "'input' is required"),
        ({"input": [{"type": "computer_call"}]}, "'computer_call'"),
        ({"input": [{"content": [{"type": "input_file", "file_id": "a"}]}]}, "Files and audio"),
        ({"input": [{"content": [{"type": "input_image", "image_url": "data:,"}]}]}, "image"),
    ],
)
def test_what_cannot_be_done_is_refused_by_name(client, fields, words):
    assert words in refusal(client.responses.create, **GREEDY | {"input": "a"} | fields)["message"]
