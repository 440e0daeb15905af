"""Anthropic's Messages API on the wire. `test_clients.py` runs its client."""

import json

import pytest

from tests.chats import WEATHER, user

TOOL = {"name": "weather", "input_schema": WEATHER["function"]["parameters"]}


@pytest.fixture
def post(texts):
    def post(text, route="", **fields):
        body = {"model": "parrot", "messages": user(text), "temperature": 0, "max_tokens": 99}
        return texts.http.post(f"/v1/messages{route}", json=body | fields)

    return post


def test_thinking_is_a_block_only_for_those_who_ask(post):
    answer = {"type": "text", "text": "Four."}
    assert post("[think]").json()["content"] == [answer]
    thought = {"type": "thinking", "thinking": "Let me see.", "signature": ""}
    thinking = {"type": "enabled", "budget_tokens": 1024}
    assert post("[think]", thinking=thinking).json()["content"] == [thought, answer]


@pytest.mark.parametrize(
    ("text", "fields", "reason", "sequence"),
    [
        ("[hello]", {}, "end_turn", None),
        ("[hello]", {"max_tokens": 1}, "max_tokens", None),
        ("[hello]", {"stop_sequences": ["x", "orl"]}, "stop_sequence", "orl"),
        (
            "hi",
            {"tools": [TOOL], "tool_choice": {"type": "tool", "name": "weather"}},
            "tool_use",
            None,
        ),
    ],
)
def test_the_reason_to_stop_is_the_same_streamed_or_not(post, text, fields, reason, sequence):
    ending = {"stop_reason": reason, "stop_sequence": sequence}
    assert ending.items() <= post(text, **fields).json().items()
    lines = post(text, **fields, stream=True).text.splitlines()
    *_, last, stop = (json.loads(line[6:]) for line in lines if line.startswith("data: "))
    assert (last["delta"], stop) == (ending, {"type": "message_stop"})


def test_tokens_are_counted_as_a_message_counts_them(post):
    fields = {"system": [{"type": "text", "text": "Be brief."}], "tools": [TOOL]}
    counted = post("[hello]", "/count_tokens", **fields).json()["input_tokens"]
    assert counted == post("[hello]", **fields).json()["usage"]["input_tokens"] > 100
    assert post("a" * 1_000_001, "/count_tokens").status_code == 400


def test_a_call_that_is_cut_off_is_never_run_with_no_arguments(post, texts):
    text = 'weather {"city": '
    assert post("[oslo]", tools=[TOOL], max_tokens=4).json()["content"][0]["text"] == text
    body = {"model": "parrot", "messages": user("[oslo]"), "tools": [WEATHER], "stream": False}
    reply = texts.http.post("/api/chat", json=body | {"options": {"num_predict": 4}})
    assert reply.json()["message"] == {"role": "assistant", "content": text}


@pytest.mark.parametrize(
    ("fields", "status", "kind", "words"),
    [
        ({"model": "absent"}, 404, "not_found_error", "absent"),
        ({"tools": [{"type": "web_search_20250305"}]}, 400, "invalid_request_error", "web_search"),
        ({"messages": user([{"type": "video"}])}, 400, "invalid_request_error", "'video'"),
        ({"route": "/batches"}, 404, "not_found_error", "batches"),
    ],
)
def test_errors_have_anthropics_form(post, fields, status, kind, words):
    reply = post("a", **fields)
    error = reply.json()["error"]
    assert (reply.status_code, reply.json()["type"], error["type"]) == (status, "error", kind)
    assert words in error["message"]
