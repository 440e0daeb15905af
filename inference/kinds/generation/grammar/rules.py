"""A grammar in EBNF, built rule by rule."""

import itertools
import json
from collections.abc import Iterable

MAX_RULES = 20_000
# A repeat count above 128 costs the grammar engine seconds a token, so it is split into blocks.
_BLOCK = 100
UNBOUNDED = 200_000  # No answer is this long, so a higher limit counts as none.

# At most one space is allowed between tokens. With more, small models fill their answer with it.
_JSON = r"""
nothing ::= ""
comma ::= "," " "?
colon ::= ":" " "?
escape ::= "\\" (["\\/bfnrt] | "u" ([0-9a-cA-CefEF] hex | [dD] [0-7]) hex hex)
hex ::= [0-9a-fA-F]
string ::= "\"" string_rest
string_rest ::= "\"" | [^"\\\x00-\x1f] string_rest | escape string_rest
integer ::= "0" | "-"? [1-9] [0-9]{0,18}
number ::= "-"? ("0" | [1-9] [0-9]{0,18}) ("." [0-9]{1,17})? ([eE] [+-]? [0-9]{1,2})?
boolean ::= "true" | "false"
null ::= "null"
array ::= "[" (value (comma value)*)? "]"
object ::= "{" (string colon value (comma string colon value)*)? "}"
value ::= string | number | boolean | null | array | object
"""


class Rules:
    def __init__(self) -> None:
        self._names: dict[str, str] = {}
        self._lines: list[str] = []
        self._numbers = itertools.count()
        self.unrolled = 0  # How many repetitions of patterns have been written out.

    def name(self, expression: str) -> str:
        if expression not in self._names:
            self._names[expression] = self.reserve()
            self.define(self._names[expression], expression)
        return self._names[expression]

    def reserve(self) -> str:
        """A name for a rule that may refer to itself."""
        if (number := next(self._numbers)) > MAX_RULES:
            raise ValueError("it is too large")
        return f"r{number}"

    def define(self, name: str, expression: str) -> None:
        self._lines.append(f"{name} ::= {expression}")

    def repeated(self, expression: str, least: int, most: int | None) -> str:
        if most is not None and most < least:
            raise ValueError("no value satisfies it")
        if least > UNBOUNDED:
            raise ValueError(f"a least count of {least} cannot be reached")
        # Adding `nothing` keeps the engine from inlining the item, at 20 ms for each repetition.
        item = self.name(f"({expression}) nothing" if max(least, most or 0) > 8 else expression)
        blocks, rest = divmod(least, _BLOCK)
        parts = [self.name(f"{item}{{{_BLOCK}}}") for _ in range(blocks)]
        parts.append(f"{item}{{{rest}}}" if rest else '""')
        if most is None or most > UNBOUNDED:
            return " ".join([*parts, f"{item}*"])
        blocks, rest = divmod(most - least, _BLOCK)
        optional = f"{item}{{0,{rest}}}" if rest else '""'
        for _ in range(blocks):
            short, whole = self.name(f"{item}{{0,{_BLOCK - 1}}}"), self.name(f"{item}{{{_BLOCK}}}")
            optional = self.name(f"{short} | {whole} {optional}")
        return " ".join([*parts, optional])

    def until(self, tag: str) -> str:
        """Any text up to and including the first `tag`, whose only "<" is its first letter."""
        if tag not in self._names:
            # State n has seen n letters of the tag.
            states = [*(self.reserve() for _ in tag), '""']
            self._names[tag] = states[0]
            for index, letter in enumerate(tag):
                moves = [f"{literal(letter)} {states[index + 1]}", f'"<" {states[1]}']
                other = f"[^<\\x{ord(letter):02x}] {states[0]}"
                self.define(states[index], either([*moves, other]))
        return self._names[tag]

    def text(self, root: str) -> str:
        return "\n".join([f"root ::= {root}", *self._lines]) + _JSON


def literal(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def either(options: Iterable[str]) -> str:
    if not (distinct := list(dict.fromkeys(options))):
        raise ValueError("no value satisfies it")
    return f"({' | '.join(distinct)})"
