"""Reasoning and tool calls in a model's text, however that is cut into tokens."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from inference.engine.text.replies import ReplyParser
from inference.engine.text.tools import FORMATS

from tests.fuzz.strategies import PLACES, cut, damaged, examples


def parse(pieces, tool_format, **options):
    options = {"reasoning": True, "names": ["f"]} | options
    parser = ReplyParser(form=FORMATS[tool_format], **options)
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


STRINGS = st.lists(st.sampled_from(FRAGMENTS), max_size=4).map("".join)
ARGUMENTS = st.dictionaries(STRINGS, STRINGS | st.dictionaries(STRINGS, st.none(), max_size=1))


@examples(50)
@given(st.lists(ARGUMENTS.map(json.dumps), min_size=1, max_size=3), PLACES, TOOL_FORMATS)
def test_calls_are_read_back_as_the_grammar_writes_them(calls, places, tool_format):
    form = FORMATS[tool_format]
    text = "\n".join(f"{form.head('f')}{arguments}{form.tail}" for arguments in calls)
    expected = [part for each in calls for part in (("call", "f"), ("arguments", each))]
    assert parse(cut(text, places), tool_format, constrained=True) == expected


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
        ("llama3", ' {"city": "Oslo"} <b>'),
        ("llama3", 'Such as {"name": "Ada", "parameters": {}}.'),
    ],
)
def test_what_only_looks_like_a_call_stays_content(tool_format, text):
    assert parse(text, tool_format) == [("content", text)]
