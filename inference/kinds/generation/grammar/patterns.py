"""Grammar rules for the contents of a JSON string that matches a regular expression."""

import itertools
import json
import re
from functools import partial
from re import _parser  # type: ignore[attr-defined]
from typing import Any

from inference.kinds.generation.grammar import strings
from inference.kinds.generation.grammar.rules import Rules, either, literal

_DAY = (
    r"((0[13578]|1[02])-(0[1-9]|[12]\d|3[01])|(0[469]|11)-(0[1-9]|[12]\d|30)"
    r"|02-(0[1-9]|1\d|2[0-8]))"
)
_FOURS = r"(0[48]|[2468][048]|[13579][26])"
_DATE = rf"([1-9]\d{{3}}-{_DAY}|([1-9]\d{_FOURS}|([2468][048]|[13579][26])00)-02-29)"
_TIME = r"([01]\d|2[0-3]):[0-5]\d:[0-5]\d(\.\d{1,6})?(Z|[+-]([01]\d|2[0-3]):[0-5]\d)"
_HOST = r"[a-zA-Z0-9]+([.-][a-zA-Z0-9]+)*"
_OCTET = r"(25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)"
# Any other format is not enforced, which the standard allows.
FORMATS = {
    "date": _DATE,
    "time": _TIME,
    "date-time": f"{_DATE}T{_TIME}",
    "duration": r"P(\d+[YMWD]|(\d+D)?T(\d+H(\d+M(\d+S)?)?|\d+M(\d+S)?|\d+S))",
    "email": rf"[\w+-]+(\.[\w+-]+)*@{_HOST}\.[a-zA-Z]{{2,}}",
    "hostname": _HOST,
    "ipv4": rf"{_OCTET}(\.{_OCTET}){{3}}",
    "ipv6": r"[0-9a-f]{1,4}(:[0-9a-f]{1,4}){7}",
    "uuid": r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}",
}

_MAX_UNROLLED = 300  # In one schema. More would take too long to compile.
_ASCII = [chr(code) for code in range(128)]
_CATEGORIES = {"DIGIT": r"\d", "SPACE": r"\s", "WORD": r"\w"}
_ESCAPED = '"\\\n\r\t'


def in_python(pattern: str) -> str:
    """Converts named groups from JavaScript's syntax, which schemas use, to Python's."""
    try:
        return re.compile(re.sub(r"\(\?<(?=\w)", "(?P<", pattern)).pattern
    except (re.error, OverflowError) as error:
        raise ValueError(
            f"'pattern' is not a regular expression that can be used: {error}"
        ) from None


def matching(rules: Rules, pattern: str, least: int) -> str:
    """With the closing quote. A pattern with no anchor is taken to describe the whole string."""
    items = _parser.parse(in_python(pattern))
    if items.state.flags & ~re.UNICODE:
        raise ValueError("a flag in 'pattern' cannot be enforced")
    if least and not items.getwidth()[0]:
        raise ValueError("a length cannot be enforced beside a pattern that allows an empty string")
    starts, ends = (bool(items) and str(items[place][0]) == "AT" for place in (0, -1))
    end = strings.of_length(rules, 0, None) if starts and not ends else strings.QUOTE
    middle = _sequence(rules, list(items), True, True, end)
    return strings.of_length(rules, 0, None, middle) if ends and not starts else middle


def _sequence(rules: Rules, items: list[Any], first: bool, last: bool, then: str) -> str:
    """`first` and `last` say whether the items begin or end the string, where anchors work."""
    for index, (kind, value) in reversed(list(enumerate(items))):
        edges = first and index == 0, last and index == len(items) - 1
        then = _item(rules, str(kind), value, *edges, then)
    return then


def _item(rules: Rules, kind: str, value: Any, first: bool, last: bool, then: str) -> str:
    if kind == "LITERAL":
        return strings.one_of(rules, [_written(chr(value))], then)
    if kind in ("NOT_LITERAL", "ANY"):
        return strings.one_of(rules, _letters([("NEGATE", None), ("LITERAL", value or 10)]), then)
    if kind == "IN":
        return strings.one_of(rules, _letters([(str(k), member) for k, member in value]), then)
    if kind == "BRANCH":
        return rules.name(either(_sequence(rules, list(b), first, last, then) for b in value[1]))
    if kind == "SUBPATTERN" and not any(value[1:3]):
        return _sequence(rules, list(value[3]), first, last, then)
    if kind in ("MAX_REPEAT", "MIN_REPEAT"):
        return _repeat(rules, value[2], value[0], int(value[1]), then)
    if kind == "AT" and (first if "BEGINNING" in str(value) else last and "_END" in str(value)):
        return then
    raise ValueError("a look-around, back-reference or boundary in 'pattern' cannot be enforced")


def _repeat(rules: Rules, items: Any, least: int, most: int, then: str) -> str:
    step = partial(_sequence, rules, list(items), False, False)
    # An item that may be empty would make a rule that begins with itself.
    if items.getwidth()[0] and rules.unrolled + strings.cost(least, most) <= _MAX_UNROLLED:
        rules.unrolled += strings.cost(least, most)
        return strings.repeated(rules, step, least, most, then)
    return rules.name(" ".join([rules.repeated(step('""'), least, most), then]))


def _letters(members: list[tuple[str, Any]]) -> list[str]:
    negated = members[0][0] == "NEGATE"
    spans = [
        (m, m) if kind == "LITERAL" else m for kind, m in members if kind in ("LITERAL", "RANGE")
    ]
    classes = [str(member).split("_") for kind, member in members if kind == "CATEGORY"]

    def listed(letter: str) -> bool:
        return any(low <= ord(letter) <= high for low, high in spans) or any(
            bool(re.match(_CATEGORIES[words[-1]], letter, re.ASCII)) != ("NOT" in words)
            for words in classes
        )

    allowed = [letter for letter in _ASCII if listed(letter) != negated]
    plain = [letter for letter in allowed if letter >= " " and letter not in _ESCAPED]
    wide = [(max(low, 128), high) for low, high in spans if high > 127]
    options = [_written(letter) for letter in allowed if letter in _ESCAPED]
    open_ended = listed("\U0010ffff") != negated  # It takes nearly all that is not ASCII.
    if open_ended and negated and wide:
        # The grammar engine negates only ASCII correctly, so list the allowed ranges.
        edges = [(0, 127), *sorted([*wide, (0xD800, 0xDFFF)]), (0x110000, 0)]
        reached = itertools.accumulate((high for _, high in edges), max)
        gaps = [(high + 1, low - 1) for high, (low, _) in zip(reached, edges[1:], strict=False)]
        own = [(ord(letter),) * 2 for letter in plain]
        options.append(f"[{_spans([*own, *(gap for gap in gaps if gap[0] <= gap[1])])}]")
    elif open_ended:
        barred = [(ord(letter),) * 2 for letter in _ASCII if letter not in plain]
        options.append(f"[^{_spans(barred)}]")
    elif own := [(ord(letter),) * 2 for letter in plain] + wide * (not negated):
        options.append(f"[{_spans(own)}]")
    return options


def _spans(spans: list[Any]) -> str:
    return "".join(f"\\U{low:08x}-\\U{high:08x}" for low, high in spans)


def _written(letter: str) -> str:
    return literal(json.dumps(letter, ensure_ascii=False)[1:-1])
