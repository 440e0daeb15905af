import json
from concurrent.futures import ThreadPoolExecutor
from typing import Literal

import pydantic
import pytest

from tests.chats import NOW, WEATHER, ask, both_ways, refusal, user

TOOLS = [WEATHER, NOW]


class Verdict(pydantic.BaseModel):
    grade: Literal["good", "bad"]
    score: float = pydantic.Field(ge=0, le=1)
    tags: list[bool] = pydantic.Field(max_length=2)


def schema(content):
    return {"type": "json_schema", "json_schema": {"name": "reply", "schema": content}}


def test_hermes_calls_are_parsed_streamed_or_not(client):
    calls = [("weather", '{"city": "Rome}"}'), ("now", "{}")]
    assert both_ways(client, "parrot", "[calls]", tools=TOOLS) == (
        *("", "Checking."),
        *(calls, "tool_calls"),
    )


def test_llama_calls_are_parsed_streamed_or_not(client):
    calls = [("weather", '{"city": "Oslo"}')]
    assert both_ways(client, "llama", "[llama]", tools=TOOLS) == ("", "", calls, "tool_calls")
    assert both_ways(client, "llama", "[llama]", tools=[NOW])[1].startswith('{"name": "weather"')


def test_the_clients_own_stream_helper_assembles_the_calls(client):
    options = {"model": "parrot", "messages": user("[calls]"), "temperature": 0}
    with client.chat.completions.stream(tools=TOOLS, **options) as stream:
        first, second = stream.get_final_completion().choices[0].message.tool_calls
    assert json.loads(first.function.arguments) == {"city": "Rome}"}
    assert first.id != second.id


def test_tool_choice_none_makes_no_calls(client):
    _, text, calls, reason = both_ways(client, "parrot", "[calls]", tools=TOOLS, tool_choice="none")
    assert (calls, reason) == ([], "stop")
    assert "<tool_call>" in text


def test_a_call_that_is_cut_off_says_length(client):
    assert both_ways(client, "parrot", "[calls]", tools=TOOLS, max_tokens=4)[3] == "length"


def test_parallel_calls_can_be_switched_off(client):
    calls = both_ways(client, "parrot", "[calls]", tools=TOOLS, parallel_tool_calls=False)[2]
    assert [name for name, _ in calls] == ["weather"]


def test_a_strict_tool_holds_even_a_freely_made_call_to_its_schema(client):
    strict = {"type": "function", "function": WEATHER["function"] | {"strict": True}}
    options = {"tools": [strict], "parallel_tool_calls": False, "max_tokens": 100}
    _, text, [(_, arguments)], _ = both_ways(client, "parrot", "[calls]", **options)
    assert (text, json.loads(arguments)) == ("Checking.", {"city": "Rome"})


def test_a_strict_tool_holds_in_either_of_llamas_layouts(client):
    strict = {"type": "function", "function": WEATHER["function"] | {"strict": True}}
    [(_, arguments)] = both_ways(client, "llama", "[typed]", tools=[strict], max_tokens=100)[2]
    assert json.loads(arguments).keys() == {"city"}


@pytest.mark.parametrize("model", ["babbler", "llama"])
@pytest.mark.parametrize(
    "choice",
    [
        "required",
        {"type": "function", "function": {"name": "weather"}},
        {"type": "allowed_tools", "allowed_tools": {"mode": "required", "tools": [WEATHER]}},
    ],
    ids=["required", "named", "allowed"],
)
def test_a_forced_call_fits_the_tools_schema(client, model, choice):
    tools = [WEATHER] if choice == "required" else TOOLS
    options = {"tool_choice": choice, "parallel_tool_calls": False, "max_tokens": 100}
    _, text, [(name, arguments)], reason = both_ways(client, model, "hi", tools=tools, **options)
    assert (text, name, reason) == ("", "weather", "tool_calls")
    assert json.loads(arguments) in ({"city": "Rome"}, {"city": "Oslo"})


def test_a_random_model_fills_a_pydantic_class(client):
    reply = client.chat.completions.parse(
        model="babbler", messages=user("hi"), response_format=Verdict, n=8, seed=0
    )
    assert len({choice.message.parsed.score for choice in reply.choices}) > 1


def test_json_object_gives_an_object(client):
    reply = both_ways(client, "parrot", "[llama]", response_format={"type": "json_object"})
    assert json.loads(reply[1]) == {"name": "weather", "parameters": {"city": "Oslo"}}
    forced = ask(client, "parrot", "[hello]", response_format={"type": "json_object"})
    assert forced.choices[0].message.content.startswith("{")


@pytest.mark.parametrize("ending", ["[think]", "<think>"])
def test_a_model_may_think_before_its_constrained_answer(client, ending):
    extra = {"chat_template_kwargs": {"ending": ending}}
    reply = both_ways(client, "parrot", "x", extra, response_format=schema({"const": 4}))
    assert reply == ("Let me see.", "4", [], "stop")


def test_with_tools_and_a_format_the_reply_is_one_or_the_other(client):
    options = {"tools": TOOLS, "response_format": schema({"const": 4}), "max_tokens": 100}
    assert both_ways(client, "llama", "[llama]", **options)[2] == [("weather", '{"city": "Oslo"}')]
    reply = ask(
        client,
        "babbler",
        "hi",
        n=8,
        temperature=2,
        seed=1,
        max_tokens=3,
        tools=[NOW],
        response_format=schema({"const": 4}),
    )
    assert {choice.message.content[0] for choice in reply.choices} <= {"4", "<"}


def test_a_bad_schema_is_refused_to_its_sender_alone(client):
    bad = [{"type": "nope"}, {"enum": []}, {"$ref": "#/gone"}, {"pattern": "("}]
    bad.append({"$ref": "#/description", "description": "not a schema"})
    bad.append({"$ref": "#/examples/0", "examples": [{"type": "nope"}]})
    expected = ask(client, "babbler", "hi", max_tokens=400).usage.completion_tokens
    with ThreadPoolExecutor(2) as threads:
        others = [threads.submit(ask, client, "babbler", "hi", max_tokens=400) for _ in range(2)]
        for content in bad:
            error = refusal(ask, client, "babbler", "hi", response_format=schema(content))
            assert error["param"] == "response_format"
    assert [other.result().usage.completion_tokens for other in others] == [expected] * 2
    good = ask(client, "babbler", "hi", response_format=schema({"const": "still fine"}))
    assert good.choices[0].message.content == '"still fine"'


def test_a_bad_tool_schema_names_the_tool(client):
    tool = {"type": "function", "function": {"name": "odd", "parameters": {"required": 1}}}
    error = refusal(ask, client, "parrot", "hi", tools=[tool], tool_choice="required")
    assert (error["param"], "'odd'" in error["message"]) == ("tools", True)
