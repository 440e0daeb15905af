import asyncio
import json
import math
import re

import openai
import pytest

from tests.chats import ask, both_ways, refusal, user
from tests.server import on_both_servers


def test_a_reply_has_its_text_usage_and_finish_reason(client):
    reply = ask(client, "parrot", "hi [hello]")
    assert (reply.object, reply.model) == ("chat.completion", "parrot")
    (choice,) = reply.choices
    assert (choice.message.role, choice.message.content) == ("assistant", "Hello, world!")
    assert choice.finish_reason == "stop"
    assert reply.usage.to_dict() == {"prompt_tokens": 4, "completion_tokens": 6, "total_tokens": 10}


@on_both_servers
def test_each_token_is_an_event_and_usage_comes_last(client):
    chunks = list(
        ask(client, "parrot", "[hello]", stream=True, stream_options={"include_usage": True})
    )
    texts = [chunk.choices[0].delta.content for chunk in chunks[:-1]]
    assert texts == ["", "Hello", ",", " wor", "ld", "!", None]
    assert chunks[0].choices[0].delta.role == "assistant"
    assert (chunks[-1].choices, chunks[-1].usage.total_tokens) == ([], 7)
    assert len({chunk.id for chunk in chunks}) == 1


@pytest.mark.parametrize("prefix", ["/v1", "/v3", "/v3/v1"])
@on_both_servers
def test_a_stream_is_sse_that_proxies_do_not_buffer(texts, prefix):
    body = {"model": "parrot", "messages": user("[scripts]"), "stream": True}
    response = texts.http.post(f"{prefix}/chat/completions", json=body)
    assert response.headers["content-type"].startswith("text/event-stream")
    assert response.headers["x-accel-buffering"] == "no"
    *events, last = filter(None, response.text.splitlines())
    assert last == "data: [DONE]"
    assert all(json.loads(event.removeprefix("data: "))["choices"] for event in events)


@on_both_servers
def test_the_async_client_streams_many_chats_at_once(texts):
    async def chat(client, text):
        stream = await ask(client, "parrot", text, stream=True)
        return "".join([chunk.choices[0].delta.content or "" async for chunk in stream])

    async def main():
        async with openai.AsyncOpenAI(base_url=f"{texts.url}/v1", api_key="unused") as client:
            whole = await ask(client, "parrot", "[think]")
            prompts = ["[hello]", "[think]"] * 10
            return whole, await asyncio.gather(*(chat(client, text) for text in prompts))

    whole, streamed = asyncio.run(main())
    assert whole.choices[0].message.content == "Four."
    assert streamed == ["Hello, world!", "Four."] * 10


@on_both_servers
def test_characters_split_across_tokens_arrive_whole(client):
    assert both_ways(client, "parrot", "[scripts]")[1] == "é中🙂 שלום\u2028नमस्ते"


@pytest.mark.parametrize("seed", range(3))
def test_random_bytes_stream_to_the_same_text(client, seed):
    text = both_ways(client, "babbler", "hi", temperature=1, seed=seed, max_tokens=60)[1]
    assert "\ufffd" in text


@pytest.mark.parametrize(
    ("stop", "extra", "text"),
    [
        ("o, w", {}, "Hell"),
        (["nothing", "rl", "d!"], {}, "Hello, wo"),
        (", word", {}, "Hello, world!"),
        ("!?", {}, "Hello, world!"),
        ("o, w", {"include_stop_str_in_output": True}, "Hello, w"),
    ],
)
def test_a_stop_string_is_cut_inside_tokens(client, stop, extra, text):
    assert both_ways(client, "parrot", "[hello]", extra, stop=stop) == ("", text, [], "stop")


def test_either_token_limit_ends_with_length(client):
    cut = ("", "Hello,", [], "length")
    assert both_ways(client, "parrot", "[hello]", max_tokens=2) == cut
    assert both_ways(client, "parrot", "[hello]", max_completion_tokens=2) == cut


def test_an_answer_ends_where_the_context_does(client):
    reply = ask(client, "babbler", "x" * 990, max_tokens=1000)
    assert (reply.usage.total_tokens, reply.choices[0].finish_reason) == (1024, "length")


def test_special_tokens_and_the_end_token_obey_their_flags(client):
    assert both_ways(client, "parrot", "[special]")[1] == "AB"
    shown = both_ways(client, "parrot", "[special]", {"skip_special_tokens": False})
    assert shown[1] == "A<|im_start|>B"
    for extra in ({"ignore_eos": True}, {"min_tokens": 30}):
        assert ask(client, "parrot", "[hello]", extra).usage.completion_tokens == 30


def test_a_seed_repeats_and_choices_differ(client):
    def texts(**options):
        reply = ask(client, "babbler", "hi", temperature=1, n=3, **options)
        assert [choice.index for choice in reply.choices] == [0, 1, 2]
        return [choice.message.content for choice in reply.choices]

    seeded = texts(seed=7)
    assert texts(seed=7) == seeded
    assert len({*seeded, *texts(seed=8), *texts(), *texts()}) == 12
    streamed = ["", "", ""]
    for chunk in ask(client, "babbler", "hi", temperature=1, n=3, seed=7, stream=True):
        streamed[chunk.choices[0].index] += chunk.choices[0].delta.content or ""
    assert streamed == seeded


@pytest.mark.parametrize("extra", [{"top_k": 1}, {"top_p": 0}, {"top_p": 0.001}, {"min_p": 0.9999}])
def test_a_narrow_filter_leaves_the_likeliest_token(client, extra):
    greedy = ask(client, "babbler", "hi").choices[0].message.content
    assert ask(client, "babbler", "hi", extra, temperature=1).choices[0].message.content == greedy


@pytest.mark.parametrize("name", ["repetition_penalty", "frequency_penalty", "presence_penalty"])
def test_a_penalty_reduces_repeats(client, name):
    def distinct(extra):
        reply = ask(client, "babbler", "hi", extra, max_tokens=100, logprobs=True)
        return len({tuple(entry.bytes) for entry in reply.choices[0].logprobs.content})

    assert distinct({name: 2}) > distinct({})


def test_beam_search_finds_a_likelier_answer(client):
    def likelihoods(extra, n):
        reply = ask(client, "babbler", "hi", extra, n=n, max_tokens=8, logprobs=True)
        return [sum(e.logprob for e in choice.logprobs.content) for choice in reply.choices]

    best, second = likelihoods({"best_of": 8}, 2)
    assert best > second
    assert best > likelihoods({}, 1)[0]


def test_logprobs_spell_the_text_and_hide_a_stop_string(client):
    reply = ask(client, "parrot", "[scripts]", logprobs=True, top_logprobs=1, stop=" שלום")
    entries = reply.choices[0].logprobs.content
    assert bytes(byte for entry in entries for byte in entry.bytes).decode() == "é中🙂"
    assert all(math.isclose(entry.logprob, 0, abs_tol=1e-3) for entry in entries)
    assert [entry.top_logprobs[0].bytes for entry in entries] == [e.bytes for e in entries]


def test_reasoning_is_split_from_the_content(client):
    assert both_ways(client, "parrot", "[think]") == ("Let me see.", "Four.", [], "stop")
    opened = {"chat_template_kwargs": {"ending": "<think>"}}
    assert both_ways(client, "parrot", "x", opened) == ("Let me see.", "Four.", [], "stop")
    assert both_ways(client, "llama", "[think]")[1] == "<think>\nLet me see.\n</think>\n\nFour."


def test_messages_reach_the_template_in_one_form(client):
    call = {"id": "c", "type": "function", "function": {"name": "f", "arguments": '{"a": 1}'}}
    parts = [{"type": "text", "text": "{{ 1 + 1 }}"}, {"type": "text", "text": "<b>"}]
    messages = [
        {"role": "developer", "content": "d"},
        {"role": "user", "content": parts, "name": "n"},
        {"role": "assistant", "content": None, "tool_calls": [call], "refusal": None},
        {"role": "tool", "tool_call_id": "c", "content": parts[1:]},
        {"role": "assistant", "content": [{"type": "refusal", "refusal": "no"}], "tool_calls": []},
    ]
    reveal = {"chat_template_kwargs": {"reveal": True}}
    error = refusal(
        client.chat.completions.create, model="parrot", messages=messages, extra_body=reveal
    )
    call["function"]["arguments"] = {"a": 1}
    assert json.loads(error["message"].partition("failed: ")[2]) == [
        {"role": "system", "content": "d"},
        {"role": "user", "content": "{{ 1 + 1 }}\n<b>", "name": "n"},
        {"role": "assistant", "content": "", "tool_calls": [call]},
        {"role": "tool", "content": "<b>", "tool_call_id": "c"},
        {"role": "assistant", "content": "no"},
    ]


@pytest.mark.parametrize("stream", [False, True])
def test_a_prompt_past_the_context_is_refused_with_both_counts(client, stream):
    error = refusal(ask, client, "parrot", "x" * 10_000, stream=stream)
    assert error["code"] == "context_length_exceeded"
    assert re.findall(r"\d+", error["message"]) == ["10000", "4096"]


IMAGE = [{"type": "image_url", "image_url": {"url": "data:image/png;base64,"}}]


@pytest.mark.parametrize(
    ("extra", "param"),
    [
        ({"logit_bias": {"5": 10}}, "logit_bias"),
        ({"guided_json": {"type": "object"}}, "guided_json"),
        ({"temperature": 3}, "temperature"),
        ({"temperature": "hot"}, "temperature"),
        ({"max_tokens": 0}, "max_tokens"),
        ({"n": 129}, "n"),
        ({"logprobs": True, "top_logprobs": 5}, "top_logprobs"),
        ({"logprobs": True, "top_logprobs": 1, "temperature": 1}, "top_logprobs"),
        ({"functions": [{"name": "f"}]}, "functions"),
        ({"reasoning_effort": "high"}, "reasoning_effort"),
        ({"length_penalty": 2}, "length_penalty"),
        ({"best_of": 2, "stream": True}, "best_of"),
        ({"best_of": 2, "top_p": 0.5}, "top_p"),
        ({"ignore_eos": True, "response_format": {"type": "json_object"}}, "ignore_eos"),
        ({"chat_template_kwargs": {"messages": []}}, "chat_template_kwargs"),
        ({"tool_choice": "required"}, "tool_choice"),
        ({"tools": [{"type": "function", "function": {}}]}, "tools[0].function.name"),
        ({"messages": []}, "messages"),
        ({"messages": [{"role": "king", "content": ""}]}, "messages[0].role"),
        ({"messages": user(IMAGE)}, "messages[0].content"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_be_honoured_is_refused_by_name(client, extra, param):
    error = refusal(ask, client, "babbler", "hi", extra)
    assert (error["param"], error["type"]) == (param, "invalid_request_error")


def test_what_asks_for_nothing_is_accepted(client):
    extra = {"logit_bias": {}, "stop": None, "user": "u", "store": True, "modalities": ["text"]}
    assert ask(client, "parrot", "[hello]", extra).choices[0].message.content == "Hello, world!"


@pytest.mark.parametrize("stream", [False, True])
def test_unknown_fields_are_ignored_and_named(client, stream):
    extra = {"keep_alive": "5m", "temprature": 9, "user": "u", "unset": None}
    reply = client.chat.completions.with_raw_response.create(
        model="parrot", messages=user("[hello]"), stream=stream, extra_body=extra
    )
    assert reply.headers["X-Ignored-Parameters"] == "keep_alive, temprature"
    assert b"Hello" in reply.http_response.read()


def test_half_an_emoji_is_read_as_the_replacement_character(texts):
    body = {"model": "parrot", "messages": user("cut \ud83d")}
    body["chat_template_kwargs"] = {"reveal": True}
    error = texts.http.post("/v1/chat/completions", content=json.dumps(body)).json()["error"]
    assert json.loads(error["message"].partition("failed: ")[2]) == user("cut \ufffd")
