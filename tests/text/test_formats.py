"""Each model family's format, from a scripted model that says one letter at a time."""

import json
import re

import pytest

from inference.engine.text.formats.reasoning import REASONING_FORMATS
from inference.engine.text.formats.tools import FORMATS
from inference.engine.text.types import Chat
from inference.kinds.generation.adapting import with_native_tools
from inference.kinds.generation.metadata import read_metadata
from inference.kinds.generation.prompts import render
from inference.kinds.generation.vocabulary import load_vocabulary
from registry.contract.specs import ModelInfo, Route, Signature, Spec
from tests import language_models, models
from tests.chats import NOW, WEATHER, user
from tests.protocols.replica import serving
from tests.replies import CALLS, REPLIES, SCHEMA

TOOLS = [{"type": "function", "function": {"name": "weather", "parameters": SCHEMA}}, NOW]
MESSAGES = "{% for message in messages %}{{ message.content }}{% endfor %}"


def template(sign):
    return f"{{# {sign} #}}{{{{ tools | tojson }}}}{MESSAGES}"


def metadata_of(path, **settings):
    source = models.source(path, **settings)
    return read_metadata(source, load_vocabulary(source))


def served(path, **settings):
    info = ModelInfo(
        kind="generation", signature=Signature((), ()), generation=metadata_of(path, **settings)[0]
    )
    spec = Spec(name="m", version=1, source=models.source(path, **settings), info=info, job=1)
    return serving({"m": Route({1: spec})})


def scripted(path, tool_format):
    """After its reply it says its family's stop token, if there is one, and would go on."""
    reply, thought = REPLIES[tool_format], REASONING_FORMATS.get(tool_format)
    special = reply.special.split()
    stops = [
        each
        for each in special
        if each in FORMATS[tool_format].stops + (thought or FORMATS[tool_format]).stops
    ]
    text = reply.text + (f"{stops[-1]}More." if stops else "")
    pieces = re.findall("|".join([*map(re.escape, sorted(special, key=len)[::-1]), "(?s:.)"]), text)
    # A special token can come only once, so it is spelled out after that.
    pieces = [p.encode() if p in pieces[:n] else p for n, p in enumerate(pieces)]
    return language_models.parrot(path, {"go": pieces}, template(reply.sign), special=special)


def ask(replica, **fields):
    """The reasoning, content, calls and finish reason, which streaming must not change."""
    body = {"model": "m", "messages": user("[go]"), "temperature": 0, "max_tokens": 900, **fields}
    reply = replica.post("/v1/chat/completions", json=body)
    assert reply.status_code == 200, reply.text
    (choice,) = reply.json()["choices"]
    lines = replica.post("/v1/chat/completions", json=body | {"stream": True}).text.split("\n\n")
    deltas = [json.loads(line[6:])["choices"][0]["delta"] for line in lines if line[6:7] == "{"]
    assert joined(deltas) == joined([choice["message"]])
    return *joined(deltas), choice["finish_reason"]


def joined(parts):
    calls = []
    for function in (call["function"] for part in parts for call in part.get("tool_calls") or ()):
        calls += [[function["name"], ""]] if function.get("name") else []
        calls[-1][1] += function["arguments"]
    texts = ("".join(p.get(key) or "" for p in parts) for key in ("reasoning_content", "content"))
    return *texts, [(name, json.loads(arguments)) for name, arguments in calls]


@pytest.mark.parametrize(
    "tool_format",
    [pytest.param(name, marks=[pytest.mark.full] * (name != "gptoss")) for name in FORMATS],
)
def test_a_format_is_recognized_and_parsed(tool_format, tmp_path):
    reply = REPLIES[tool_format]
    with served(scripted(tmp_path / "m.gguf", tool_format)) as replica:
        expected = reply.reasoning, reply.content, CALLS[: reply.calls], "tool_calls"
        assert ask(replica, tools=TOOLS) == expected
        one = ask(replica, tools=[TOOLS[0]], parallel_tool_calls=False)
        assert [name for name, _ in one[2]] == ["weather"]
        forced = ask(replica, tools=[WEATHER], tool_choice="required", parallel_tool_calls=False)
        assert forced[2] in ([("weather", {"city": "Rome"})], [("weather", {"city": "Oslo"})])
        constant = {"type": "json_schema", "json_schema": {"name": "a", "schema": {"const": 4}}}
        assert ask(replica, response_format=constant)[1:] == ("4", [], "stop")


@pytest.mark.full
def test_with_no_parser_calls_stay_in_the_content(tmp_path):
    with served(scripted(tmp_path / "m.gguf", "phi4"), tool_parser="none") as replica:
        assert ask(replica, tools=TOOLS) == ("", REPLIES["phi4"].text, [], "stop")


def test_an_unknown_tool_format_gets_a_warning(tmp_path):
    path = language_models.babbler(tmp_path / "m.gguf", template=template("<tool_call><arg_key>"))
    assert "format that is not known" in metadata_of(path)[1]
    assert metadata_of(path, tool_parser="hermes3")[1] == ""


def test_tools_reach_a_template_that_has_no_system_role(tmp_path):
    refuses = "{% if messages[0].role == 'system' %}{{ raise_exception('No') }}{% endif %}"
    metadata, _ = metadata_of(
        language_models.babbler(tmp_path / "m.gguf", template=refuses + MESSAGES)
    )
    prompt = render(Chat(user("Rain?"), [WEATHER], {}), metadata)
    assert "The weather in a city" in prompt and prompt.endswith("Rain?")


def test_results_with_no_ids_are_paired_with_their_calls():
    calls = [{"id": "", "function": {"name": name, "arguments": {}}} for name in "aab"]
    results = [{"role": "tool", "content": "", **name} for name in ({"name": "b"}, {}, {})]
    chat = [{"role": "assistant", "content": "", "tool_calls": calls}, *results]
    made, *answered = with_native_tools(chat, FORMATS["mistral"])
    first, second, third = (call["id"] for call in made["tool_calls"])
    assert [each["tool_call_id"] for each in answered] == [third, first, second] and first != second


@pytest.mark.full
def test_a_word_that_opens_phis_calls_is_not_a_call_by_itself(tmp_path):
    script = {"go": ["Use ", "functools", ".partial"]}
    with served(language_models.parrot(tmp_path / "m.gguf", script, template("functools["))) as one:
        assert ask(one, tools=TOOLS, parallel_tool_calls=False)[1] == "Use functools.partial"
