"""The formats in which models write tool calls. The names are OVMS's, apart from smollm2."""

import re
from typing import NamedTuple

from inference.engine.text.formats import syntaxes
from inference.engine.text.formats.syntaxes import Syntax
from inference.engine.text.types import Json

NAME = r"[\w.:-]+"
_NAME_KEY = '{"name": "NAME", "arguments": '
_NAME_INSIDE = (
    rf'\s*\{{\s*(?:"type"\s*:\s*"function"\s*,\s*)?"name"\s*:\s*"({NAME})"\s*,'
    r'\s*"(?:arguments|parameters)"\s*:\s*(?=\{)'
)


class ToolFormat(NamedTuple):
    """Calls are written as `open`, then each call's `head`, arguments and `tail`, with `separator`
    between calls, and then `close`."""

    sign: str  # A regular expression that finds the format in a chat template.
    openers: tuple[str, ...]  # The texts at which the parser begins to look for a call.
    head: str  # NAME stands for the function's name.
    tail: str = ""
    open: str = ""
    separator: str = ""
    close: str = ""
    # For arguments in JSON: matches from the opener up to them, with the name as its group.
    pattern: str = _NAME_INSIDE
    syntax: Syntax | None = None  # For arguments in anything else.
    other_heads: tuple[str, ...] = ()
    parallel: bool = True  # Whether the template takes a message with several calls.
    id_length: int = 0  # Set if the template takes call ids of only this length.
    stops: tuple[str, ...] = ()  # Tokens that end a reply, which a model's files may not name.

    @property
    def name_inside(self) -> bool:
        """Whether a call is one JSON object, which holds the name and the arguments."""
        return self.pattern == _NAME_INSIDE and not self.syntax

    @property
    def tagged(self) -> bool:
        """If not, the opener is a part of the call's JSON."""
        return not self.openers[0].startswith("{")

    @property
    def markup(self) -> str:
        quote = self.syntax.quote if self.syntax else None
        own = (self.syntax.key + self.syntax.end) if self.syntax else ""
        return "".join(
            [self.open, self.head, self.tail, self.close, own, quote or "", *self.other_heads]
        )

    def begin(self, name: str) -> str:
        return self.head.replace("NAME", name)

    def write(self, calls: list[tuple[str, Json]]) -> str:
        arguments = self.syntax.write if self.syntax else syntaxes.dump
        written = (self.begin(name) + arguments(given) + self.tail for name, given in calls)
        return self.open + self.separator.join(written) + self.close


def _json_list(sign: str, opener: str, close: str = "", id_length: int = 0) -> ToolFormat:
    return ToolFormat(
        sign, (opener,), _NAME_KEY, "}", f"{opener}[", ", ", f"]{close}", id_length=id_length
    )


# The first format whose sign is in a template is the model's.
FORMATS = {
    "gptoss": ToolFormat(
        r"<\|channel\|>",
        ("to=functions.",),
        "<|channel|>commentary to=functions.NAME <|constrain|>json<|message|>",
        pattern=rf"({NAME})[^{{]{{0,100}}?<\|message\|>\s*(?=\{{)",
        parallel=False,
    ),
    "onyx": ToolFormat(
        "<atem:invoke",
        ("<atem:function_calls>", "<atem:invoke "),
        ' to=NAME<|message|><atem:function_calls>\n<atem:invoke name="NAME">\n',
        "</atem:invoke>\n</atem:function_calls>",
        separator="<|eom|><|start|>assistant",
        syntax=syntaxes.xml("atem:invoke", "atem:parameter", ' name="KEY">', "", "\n"),
    ),
    "gemma4": ToolFormat(
        r"<\|tool_call>call:",
        ("<|tool_call>",),
        "<|tool_call>call:NAME{",
        "}<tool_call|>",
        syntax=syntaxes.GEMMA,
        stops=("<|tool_response>",),
    ),
    "qwen3coder": ToolFormat(
        r"(?s)<function=.*<parameter=",
        ("<tool_call>", "<function="),
        "<tool_call>\n<function=NAME>\n",
        "</function>\n</tool_call>",
        separator="\n",
        syntax=syntaxes.xml("function", "parameter", "=KEY>", "\n", "\n"),
        other_heads=("<function=NAME>\n",),
    ),
    "minicpm5": ToolFormat(
        '<param name="',
        ("<function name=",),
        '<function name="NAME">',
        "</function>",
        separator="\n",
        syntax=syntaxes.xml("function", "param", ' name="KEY">', "", ""),
    ),
    "lfm2": ToolFormat(
        r"<\|tool_call_start\|>|<\|tool_list_start\|>|keep_past_thinking",
        ("<|tool_call_start|>",),
        "NAME(",
        ")",
        open="<|tool_call_start|>[",
        separator=", ",
        close="]<|tool_call_end|>",
        syntax=syntaxes.PYTHON,
    ),
    "phi4": _json_list("functools", "functools")._replace(openers=("functools[",)),
    "devstral": ToolFormat(
        r"(?s)\[TOOL_CALLS\].*\[ARGS\]",
        ("[TOOL_CALLS]",),
        "[TOOL_CALLS]NAME[ARGS]",
        pattern=rf"\s*({NAME})\s*(?:\[CALL_ID\]\w*)?\[ARGS\]\s*(?=\{{)",
        other_heads=("[TOOL_CALLS]NAME[CALL_ID]",),
        id_length=9,
    ),
    "mistral": _json_list(r"\[TOOL_CALLS\]|\[AVAILABLE_TOOLS\]", "[TOOL_CALLS]", id_length=9),
    # GLM's templates have the same tags, around other arguments.
    "hermes3": ToolFormat(
        r"(?s)\A(?!.*(?:<arg_key>|<function=)).*<tool_call>",
        ("<tool_call>",),
        f"<tool_call>\n{_NAME_KEY}",
        "}\n</tool_call>",
        separator="\n",
    ),
    "llama3": ToolFormat(
        r"ipython|<\|python_tag\|>",
        ('{"name"', '{"type": "function"'),
        '{"name": "NAME", "parameters": ',
        "}",
        separator="\n",
        other_heads=('{"type": "function", "name": "NAME", "parameters": ',),
        parallel=False,
    ),
    # Its template knows no tools, but the model was trained on this format.
    "smollm2": _json_list("assistant named SmolLM,", "<tool_call>", "</tool_call>"),
}


def detect(template: str) -> str:
    """The format's name, or an empty text."""
    return next((name for name, form in FORMATS.items() if re.search(form.sign, template)), "")
