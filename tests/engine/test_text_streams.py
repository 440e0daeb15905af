"""Detokenizing and reply parsing, however the text is cut into tokens."""

import itertools

import pytest
from hypothesis import given
from hypothesis import strategies as st

from inference.engine.generation.detokenizer import Detokenizer
from inference.engine.generation.messages import Sampling
from inference.engine.generation.replies import ReplyParser
from inference.engine.generation.tools import FORMATS
from inference.engine.generation.vocabulary import Vocabulary


def cut(whole, places):
    edges = [0, *sorted(place % (len(whole) + 1) for place in places), len(whole)]
    return [whole[start:end] for start, end in itertools.pairwise(edges)]


def detokenize(pieces, spaces_words=False, **sampling):
    vocabulary = Vocabulary(None, dict(enumerate(pieces)), frozenset(), spaces_words)
    text, outputs = Detokenizer(vocabulary, Sampling(**sampling), chat=True), []
    for token in range(len(pieces)):
        text.add(token, 0.0)
        outputs.append(text.take(last=text.stopped or token == len(pieces) - 1)[0])
        if text.stopped:
            break
    return outputs


PLACES = st.lists(st.integers(0, 1000), max_size=30)


@given(st.binary() | st.text().map(str.encode), PLACES)
def test_pieces_join_to_the_decoded_bytes(data, places):
    assert "".join(detokenize(cut(data, places))) == data.decode(errors="replace")


@given(st.text("ab中"), st.text("ab中", min_size=1, max_size=4), PLACES)
def test_no_part_of_a_stop_string_is_ever_shown(text, stop, places):
    outputs = detokenize(cut(text.encode(), places), stop=(stop,))
    assert "".join(outputs) == text.partition(stop)[0]


def test_text_is_held_only_while_it_may_become_a_stop_string():
    assert detokenize([b"xa", b"b", b"x", b"y"], stop=("abc",)) == ["x", "", "abx", "y"]


def test_a_chat_drops_the_space_that_sentencepiece_puts_before_the_first_word():
    assert detokenize([b" a", b" b"], spaces_words=True) == ["a", " b"]


def parse(pieces, tool_format):
    parser = ReplyParser(reasoning=True, form=FORMATS[tool_format], names=["f"])
    parts = [part for piece in pieces for part in parser.feed(piece)] + parser.feed("", last=True)
    joined = []
    for kind, text in parts:
        if joined and joined[-1][0] == kind != "call":
            text = joined.pop()[1] + text
        joined.append((kind, text))
    return joined


FRAGMENTS = st.sampled_from(
    [
        *("<think>", "</think>", "<tool_call>", "</tool_call>", '{"name": "f", "arguments": '),
        *('{"name"', ': "g"', '{"type": "function", ', '"parameters": ', "{}", *'{}"\\ \n;<a'),
    ]
)


@given(st.lists(FRAGMENTS).map("".join), PLACES, st.sampled_from(list(FORMATS)))
def test_parsing_does_not_depend_on_where_the_text_is_cut(text, places, tool_format):
    whole = parse([text], tool_format)
    assert parse(cut(text, places), tool_format) == parse(text, tool_format) == whole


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
