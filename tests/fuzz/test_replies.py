"""Reasoning and tool calls in a model's text, however that is cut into tokens."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from inference.engine.text.formats.parser import ReplyParser
from inference.engine.text.formats.reasoning import REASONING_FORMATS
from inference.engine.text.formats.tools import FORMATS
from tests.fuzz.strategies import PLACES, cut, damaged, examples
from tests.replies import CALLS, REPLIES, SCHEMA

SCHEMAS = {"f": {}, "weather": SCHEMA, "now": {}}


def parse(pieces, tool_format, reasoning=True, **options):
    thought = REASONING_FORMATS.get(tool_format, REASONING_FORMATS["qwen3"]) if reasoning else None
    parser = ReplyParser(form=FORMATS[tool_format], reasoning=thought, schemas=SCHEMAS, **options)
    parts = [part for piece in pieces for part in parser.feed(piece)] + parser.feed("", last=True)
    joined = []
    for kind, text in parts:
        if joined and joined[-1][0] == kind != "call":
            text = joined.pop()[1] + text
        joined.append((kind, text))
    return joined


TOOL_FORMATS = st.sampled_from(list(FORMATS))
FRAGMENTS = [
    *("<think>", "</think>", "<tool_call>", "</tool_call>", '{"name": "f", "arguments": '),
    *('{"name"', ': "g"', '{"type": "function", ', '"parameters": ', "{}", *'{}"\\ \n;<a\xa0'),
    *('"function": ', "\\ud800", "NaN", "[", "null"),
]
WHOLE = (
    '<think>a</think> b <tool_call>\n{"name": "f", "arguments": {"a": "}"}}\n</tool_call> c',
    '<tool_call>{"arguments": {"a": 1}, "name": "f"}</tool_call>',
    ' {"name": "f", "parameters": {"a": {}}}; {"type": "function", "function": {"name": "f"}}',
)
TEXTS = st.lists(st.sampled_from(FRAGMENTS)).map("".join) | st.sampled_from(WHOLE).flatmap(
    lambda text: damaged(text, *FRAGMENTS).map(lambda each: each.replace("\ud800", ""))
)
SWITCHES = st.fixed_dictionaries(
    dict.fromkeys(("reasoning", "thinking", "constrained"), st.booleans())
)


@examples(200)
@given(TEXTS, PLACES, TOOL_FORMATS, SWITCHES)
def test_parsing_does_not_depend_on_where_the_text_is_cut(text, places, tool_format, switches):
    whole = parse([text], tool_format, **switches)
    for pieces in (cut(text, places), list(text)):
        assert parse(pieces, tool_format, **switches) == whole
    for (before, _), (kind, part) in zip([("", ""), *whole], whole, strict=False):
        assert (kind == "arguments") == (before == "call") and part.encode()
    if all(kind == "content" for kind, _ in whole) and not switches["reasoning"]:
        assert "".join(part for _, part in whole) == text


def calls_in(parts):
    names, arguments = ([text for kind, text in parts if kind == k] for k in ("call", "arguments"))
    return list(zip(names, map(json.loads, arguments), strict=True))


@pytest.mark.parametrize("tool_format", FORMATS)
def test_each_format_is_read_wherever_it_is_cut(tool_format):
    reply = REPLIES[tool_format]
    text = reply.text.removeprefix("<|python_tag|>")  # The model's process drops this token.
    whole = parse([text], tool_format)
    assert calls_in(whole) == CALLS[: reply.calls]
    said = [("reasoning", reply.reasoning), ("content", reply.content)]
    assert whole[: -2 * reply.calls] == [part for part in said if part[1]]
    for pieces in [list(text), *([text[:at], text[at:]] for at in range(len(text)))]:
        assert parse(pieces, tool_format) == whole


@pytest.mark.parametrize("tool_format", FORMATS)
@examples(25)
@given(st.data(), PLACES)
def test_a_damaged_reply_is_read_alike_wherever_it_is_cut(tool_format, data, places):
    text = data.draw(damaged(REPLIES[tool_format].text, *FRAGMENTS, *FORMATS[tool_format].openers))
    text = text.replace("\ud800", "")
    whole = parse([text], tool_format)
    assert parse(cut(text, places), tool_format) == parse(list(text), tool_format) == whole


STRINGS = st.lists(st.sampled_from(FRAGMENTS), max_size=4).map("".join)
ARGUMENTS = st.fixed_dictionaries(
    {"city": STRINGS}, optional={"at": st.lists(STRINGS | st.none(), max_size=2)}
)


@examples(100)
@given(st.lists(ARGUMENTS, min_size=1, max_size=3), PLACES, TOOL_FORMATS)
def test_calls_are_read_back_as_they_are_written(arguments, places, tool_format):
    form = FORMATS[tool_format]
    calls = [("weather", each) for each in arguments[: None if form.parallel else 1]]
    assert calls_in(parse(cut(form.write(calls), places), tool_format, constrained=True)) == calls


CALL = [("call", "f"), ("arguments", '{"a": "}\\""}')]


@pytest.mark.parametrize(
    ("tool_format", "text", "parts"),
    [
        (
            "hermes3",
            '<tool_call>{"name":"f","arguments":{"a": "}\\""}}</tool_call> ok',
            [*CALL, ("content", "ok")],
        ),
        ("hermes3", '<tool_call>{"name": "f", "arguments": {"a": "}\\""}}', CALL),
        (
            "hermes3",
            '<tool_call>{"name": "f", "arguments": "{}"}',
            [("call", "f"), ("arguments", "{}")],
        ),
        ("hermes3", '<tool_call>{"name": "f"}</tool_call>', [("call", "f"), ("arguments", "{}")]),
        (
            "hermes3",
            "<think>a <tool_call></think>b",
            [("reasoning", "a <tool_call>"), ("content", "b")],
        ),
        ("hermes3", '<tool_call>{"name":"f","arguments":{"a": "}\\""},"id":0}</tool_call>', CALL),
        ("hermes3", '<tool_call>{"name":"f","arguments":{"a": "}\\""}</tool_call>', CALL),
        ("llama3", '\n{\n  "name": "f",\n  "parameters": {"a": "}\\""}\n}', CALL),
        ("llama3", '{"type":"function","function":{"name":"f","parameters":{"a":"}\\""}}}', CALL),
        ("gptoss", "<|channel|>final<|message|>Four.", [("content", "Four.")]),
        ("gptoss", ' to=functions.f<|channel|>commentary json<|message|>{"a": "}\\""}', CALL),
        ("qwen3coder", '<function=f>\n<parameter=a>\n}"\n</parameter>\n</function>', CALL),
        ("minicpm5", '<function name="f"><param name="a"><![CDATA[}"]]></param></function>', CALL),
        ("devstral", '[TOOL_CALLS]f[CALL_ID]abc123def[ARGS]{"a": "}\\""}', CALL),
        ("hermes3", "<think>cut off", [("reasoning", "cut off")]),
        ("llama3", '{"name": "f", "parameters": {"a": "}\\""}}; ' * 2, CALL * 2),
        ("llama3", '{"type": "function", "name": "f", "parameters": {"a": "}\\""}}', CALL),
    ],
)
def test_calls_and_reasoning_are_found(tool_format, text, parts):
    assert parse(text, tool_format) == parts


@pytest.mark.parametrize(
    ("tool_format", "text"),
    [
        ("hermes3", " Write <tool_call> tags, or <think>. "),
        ("hermes3", "<tool_call>{broken}</tool_call>"),
        ("hermes3", '<tool_call>{"name": 1}</tool_call>'),
        ("hermes3", '<tool_call>{"na'),
        ("phi4", "Use functools.partial, or functools[0]."),
        ("qwen3coder", "<tool_call>\n<function=f>\n<parameter=a>\ncut off"),
        ("lfm2", "<|tool_call_start|>[f(a=open('x'))]<|tool_call_end|>"),
        ("llama3", ' {"city": "Oslo"} <b>'),
        ("llama3", 'Such as {"name": "Ada", "parameters": {}}.'),
    ],
)
def test_what_only_looks_like_a_call_stays_content(tool_format, text):
    assert parse(text, tool_format) == [("content", text)]
