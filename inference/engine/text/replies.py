"""Splits an assistant's text into reasoning, content and tool calls, as it arrives.

The result does not depend on where the text was cut, so streamed and whole replies agree.
"""

import json
import re
from collections.abc import Callable, Collection
from typing import Literal, NamedTuple

from inference.engine.text.markers import safe_length
from inference.engine.text.tools import ToolFormat

_OPEN, _CLOSE = "<think>", "</think>"
_HEAD = re.compile(
    r'\s*\{\s*(?:"type"\s*:\s*"function"\s*,\s*)?"name"\s*:\s*"([\w.:-]+)"\s*,'
    r'\s*"(?:arguments|parameters)"\s*:\s*(?=\{)'
)


class Part(NamedTuple):
    """A `call` holds a function's name, and the `arguments` that follow belong to it."""

    kind: Literal["reasoning", "content", "call", "arguments"]
    text: str


class _ObjectScan:
    """Finds where a JSON object ends: at its last brace or, if that is missing, before a tag."""

    def __init__(self, depth: int = 0) -> None:
        self._depth = depth
        self._quoted = self._escaped = False

    def end_in(self, text: str) -> int | None:
        for index, letter in enumerate(text):
            if self._quoted:
                self._quoted = self._escaped or letter != '"'
                self._escaped = letter == "\\" and not self._escaped
            elif letter == '"':
                self._quoted = True
            elif letter == "<":
                return index
            elif letter in "{}":
                self._depth += 1 if letter == "{" else -1
                if not self._depth:
                    return index + 1
        return None


class ReplyParser:
    """A state machine. Each state is a method that consumes what it can of `_text`, and returns
    True to go on to the next state, or False to wait for more text."""

    def __init__(
        self,
        *,
        reasoning: bool,
        thinking: bool = False,
        form: ToolFormat | None = None,
        names: Collection[str] = (),
        constrained: bool = False,
    ) -> None:
        # In a format without tags, any reply that opens with a brace may be a call. But if a
        # grammar constrains the calls, only the openers that the grammar knows can begin one.
        self._any_brace = bool(form and not form.before and not constrained)
        self._form, self._names = form, names
        self._text = self._opening = ""
        self._last = False
        self._parts: list[Part] = []
        self._scan, self._scanned = _ObjectScan(), 0
        self._state: Callable[[], bool] = self._content
        if reasoning:
            self._state = self._skipping(self._reasoning) if thinking else self._start

    def feed(self, text: str, *, last: bool = False) -> list[Part]:
        self._text += text
        self._last = last
        while self._state():
            pass
        parts, self._parts = self._parts, []
        return parts

    def _start(self) -> bool:
        start = self._text.lstrip()
        if start.startswith(_OPEN):
            self._text = start.removeprefix(_OPEN)
            return self._go(self._skipping(self._reasoning))
        return (self._last or not _OPEN.startswith(start)) and self._go(self._content)

    def _reasoning(self) -> bool:
        if self._text_until("reasoning", [_CLOSE]) is None:
            return False
        self._text = self._text.lstrip().removeprefix(_CLOSE)
        return self._go(self._skipping(self._content))

    def _content(self) -> bool:
        if not self._form:
            self._emit("content", len(self._text))
            return False
        if self._any_brace and not (self._text.strip() or self._last):
            return False
        braced, self._any_brace = self._any_brace and self._text.lstrip()[:1] == "{", False
        if (opener := "{" if braced else self._text_until("content", self._form.openers)) is None:
            return False
        # The opener is kept, to be emitted as content if this turns out not to be a call.
        size = self._text.index(opener) + (len(opener) if self._form.before else 0)
        self._opening, self._text = self._text[:size], self._text[size:]
        self._scan, self._scanned = _ObjectScan(), 0
        return self._go(self._call)

    def _call(self) -> bool:
        if (head := _HEAD.match(self._text)) and self._begin_call(head[1]):
            self._text, self._scan = self._text[head.end() :], _ObjectScan()
            return self._go(self._arguments)
        if self._text.lstrip()[:1] not in ("", "{"):
            return self._no_call(0)
        end = self._scan.end_in(self._text[self._scanned :])
        if end is None:
            self._scanned = len(self._text)
            return self._last and self._no_call(len(self._text))

        # The call is complete, but its keys are not in the usual order.
        end += self._scanned
        try:
            call = json.loads(self._text[:end])
            call = call["function"] if isinstance(call.get("function"), dict) else call
            arguments = call.get("arguments", call.get("parameters")) or {}
            if not isinstance(arguments, str):
                arguments = json.dumps(arguments, ensure_ascii=False)
            (call.get("name") + arguments).encode()  # Both must be proper text.
        except (ValueError, TypeError, RecursionError):
            return self._no_call(end)
        if not self._begin_call(call["name"]):
            return self._no_call(end)
        self._parts.append(Part("arguments", arguments))
        self._text = self._text[end:]
        return self._go(self._skipping(self._closing, "};"))

    def _arguments(self) -> bool:
        end = self._scan.end_in(self._text)
        self._emit("arguments", len(self._text) if end is None else end)
        if end is not None:
            self._scan = _ObjectScan(depth=1)
        return end is not None and self._go(self._other_keys)

    def _other_keys(self) -> bool:
        end = self._scan.end_in(self._text)
        self._text = "" if end is None else self._text[end:]
        return end is not None and self._go(self._skipping(self._closing, "};"))

    def _closing(self) -> bool:
        assert self._form
        closer = self._form.after.strip()
        if closer.startswith(self._text) and closer != self._text:
            return False
        self._text = self._text.removeprefix(closer)
        return self._go(self._skipping(self._content))

    def _skipping(self, following: Callable[[], bool], also: str = "") -> Callable[[], bool]:
        def state() -> bool:
            self._text = self._text.lstrip(f" \t\r\n{also}")
            return bool(self._text) and self._go(following)

        return state

    def _begin_call(self, name: str) -> bool:
        # Without tags, only the name tells a call from other JSON.
        assert self._form
        if not self._form.before and name not in self._names:
            return False
        self._parts.append(Part("call", name))
        return True

    def _no_call(self, size: int) -> bool:
        self._text = self._opening + self._text
        self._emit("content", len(self._opening) + size)
        return self._go(self._content)

    def _text_until(
        self, kind: Literal["reasoning", "content"], markers: Collection[str]
    ) -> str | None:
        """Emits up to the white space before a marker, and returns the marker once it is whole."""
        text = self._text
        found = min(((text.find(m), m) for m in markers if m in text), default=None)
        if found is None and self._last:
            self._emit(kind, len(text))
            return None
        end = found[0] if found else safe_length(text, markers)
        self._emit(kind, len(text[:end].rstrip()))
        return found[1] if found else None

    def _emit(self, kind: Literal["reasoning", "content", "arguments"], size: int) -> None:
        if size:
            self._parts.append(Part(kind, self._text[:size]))
            self._text = self._text[size:]

    def _go(self, state: Callable[[], bool]) -> bool:
        self._state = state
        return True
