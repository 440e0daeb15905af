"""One reply in each model family's format, as the family's template writes it."""

from typing import NamedTuple

ARGUMENTS = {"city": 'São <P>, "x"', "days": 3, "zip": "007", "at": [1.5, True], "unit": None}
SCHEMA = {
    "type": "object",
    "properties": {
        "city": {"type": "string"},
        "days": {"type": "integer"},
        "zip": {"type": "string"},
        "at": {"type": "array"},
        "unit": {"type": ["string", "null"]},
    },
}
_JSON = '{"city": "São <P>, \\"x\\"", "days": 3, "zip": "007", "at": [1.5, true], "unit": null}'
_TEXTS = {"city": ARGUMENTS["city"], "days": "3", "zip": "007", "at": "[1.5, true]", "unit": "null"}
_LIST = f'[{{"name": "weather", "arguments": {_JSON}}}, {{"name": "now", "arguments": {{}}}}]'


class Reply(NamedTuple):
    sign: str  # What the family's template has, and no other's.
    text: str  # It calls `weather` with ARGUMENTS, and then `now` with none.
    special: str = ""  # The special tokens, with spaces between.
    reasoning: str = ""
    content: str = "Sure."
    calls: int = 2


def _each(layout):
    return "".join(layout.format(key, value) for key, value in _TEXTS.items())


REPLIES = {
    "hermes3": Reply(
        "<tool_call> </think>",
        f'<think>\nHm.\n</think>\n\nSure.\n<tool_call>\n{{"name": "weather", "arguments": {_JSON}}}'
        '\n</tool_call>\n<tool_call>\n{"name": "now", "arguments": {}}\n</tool_call>',
        reasoning="Hm.",
    ),
    "llama3": Reply(
        "Environment: ipython",
        f'<|python_tag|>{{"name": "weather", "parameters": {_JSON}}}',
        "<|python_tag|>",
        content="",
        calls=1,
    ),
    "mistral": Reply("[AVAILABLE_TOOLS]", f"Sure.[TOOL_CALLS] {_LIST}", "[TOOL_CALLS]"),
    "devstral": Reply(
        "[TOOL_CALLS]name[ARGS]",
        f"Sure.[TOOL_CALLS]weather[ARGS]{_JSON}[TOOL_CALLS]now[ARGS]{{}}",
        "[TOOL_CALLS] [ARGS]",
    ),
    "phi4": Reply("functools[", f"Sure. functools{_LIST}"),
    "smollm2": Reply("assistant named SmolLM, ", f"Sure.\n<tool_call>{_LIST}</tool_call>"),
    "qwen3coder": Reply(
        "<tool_call> <function= <parameter=",
        "Sure.\n\n<tool_call>\n<function=weather>\n"
        + _each("<parameter={}>\n{}\n</parameter>\n")
        + "</function>\n</tool_call>\n<tool_call>\n<function=now>\n</function>\n</tool_call>",
    ),
    "minicpm5": Reply(
        '<param name=" </think>',
        '<think>Hm.</think>Sure.\n<function name="weather">'
        + _each('<param name="{}">{}</param>')
        + '</function>\n<function name="now"></function>',
        "<function </function> <param </param>",
        reasoning="Hm.",
    ),
    "lfm2": Reply(
        "<|tool_call_start|>",
        'Sure.<|tool_call_start|>[weather(city=\'São <P>, "x"\', days=3, zip="007", '
        "at=[1.5, True], unit=None), now()]<|tool_call_end|>",
        "<|tool_call_start|> <|tool_call_end|>",
    ),
    "gemma4": Reply(
        "<|tool_call>call: <channel|>",
        '<|channel>thought\nHm.<channel|>Sure.<|tool_call>call:weather{city:<|"|>São <P>, "x"<|"|>,'
        'days:3,zip:<|"|>007<|"|>,at:[1.5,true],unit:null}<tool_call|>'
        "<|tool_call>call:now{}<tool_call|>",
        '<|channel> <channel|> <|tool_call> <tool_call|> <|"|> <|tool_response>',
        reasoning="Hm.",
    ),
    "gptoss": Reply(
        "<|channel|> <|end|>",
        "<|channel|>analysis<|message|>Hm.<|end|><|start|>assistant<|channel|>commentary<|message|>"
        "Sure.<|end|><|start|>assistant<|channel|>commentary to=functions.weather <|constrain|>json"
        f"<|message|>{_JSON}",
        "<|channel|> <|message|> <|end|> <|start|> <|constrain|> <|call|>",
        reasoning="Hm.",
        calls=1,
    ),
    "onyx": Reply(
        "<atem:invoke <|eom|>",
        " to=self<|message|>Hm.<|eom|><|start|>assistant to=weather<|message|>"
        '<atem:function_calls>\n<atem:invoke name="weather">\n'
        + _each('<atem:parameter name="{}">{}</atem:parameter>\n')
        + "</atem:invoke>\n</atem:function_calls><|eom|><|start|>assistant to=now<|message|>"
        '<atem:function_calls>\n<atem:invoke name="now">\n</atem:invoke>\n</atem:function_calls>',
        "<|message|> <|eom|> <|start|> <|eot|>",
        reasoning="Hm.",
        content="",
    ),
}
CALLS = [("weather", ARGUMENTS), ("now", {})]
