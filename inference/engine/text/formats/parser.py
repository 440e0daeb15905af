"""Splits an assistant's text into reasoning, content and tool calls, as it arrives.

The result does not depend on where the text was cut, so streamed and whole replies agree.
"""

import json
import re
from collections.abc import Callable, Collection
from typing import Literal, NamedTuple

from inference.engine.text.formats.reasoning import MESSAGE, NEXT_MESSAGE, ReasoningFormat
from inference.engine.text.formats.syntaxes import Schemas, dump
from inference.engine.text.formats.tools import ToolFormat
from inference.engine.text.markers import safe_length

_HEADER_STARTS = (NEXT_MESSAGE, "<|channel|>", "to=", MESSAGE)
_MAX_HEAD = 300  # Letters in a message's header, or between an opener and the arguments.
_MAX_ATTEMPTS = 16  # To read one call. Each attempt reads all of it, on the event loop.

State = Callable[[], bool]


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
        reasoning: ReasoningFormat | None,
        thinking: bool = False,
        form: ToolFormat | None = None,
        schemas: Schemas,
        constrained: bool = False,
    ) -> None:
        """`thinking` means that the prompt has opened the reasoning."""
        # In a format without tags, any reply that opens with a brace may be a call. But if a
        # grammar constrains the calls, only the openers that the grammar knows can begin one.
        self._any_brace = bool(form and not form.tagged and not constrained)
        self._thought, self._form, self._schemas = reasoning, form, schemas
        self._message_ends = (reasoning.close,) if reasoning and reasoning.header else ()
        self._markers = (*(form.openers if form else ()), *self._message_ends)
        self._text = self._opening = ""
        self._last = False
        self._parts: list[Part] = []
        self._scan, self._scanned, self._attempts = _ObjectScan(), 0, 0
        self._state: State = self._content
        if reasoning and thinking:
            self._state = self._skipping(self._reasoning)
        elif reasoning:
            self._state = self._header if reasoning.header else self._start

    def feed(self, text: str, *, last: bool = False) -> list[Part]:
        self._text += text
        self._last = last
        while self._state():
            pass
        parts, self._parts = self._parts, []
        return parts

    def _start(self) -> bool:
        assert self._thought
        start, opener = self._text.lstrip(), self._thought.open
        if start.startswith(opener):
            self._text = start.removeprefix(opener)
            return self._go(self._skipping(self._reasoning))
        return (self._last or not opener.startswith(start)) and self._go(self._content)

    def _header(self) -> bool:
        assert self._thought
        start = self._text.lstrip()
        if not start.startswith(_HEADER_STARTS):
            undecided = any(each.startswith(start) for each in _HEADER_STARTS)
            return (self._last or not undecided) and self._go(self._content)
        header, whole, _ = start[:_MAX_HEAD].partition(MESSAGE)
        if not whole:  # A header that is cut off is dropped.
            return len(start) >= _MAX_HEAD and self._go(self._content)
        if self._form and (at := header.find(self._form.openers[0])) >= 0:
            self._text = start[at:]
            return self._go(self._content)
        self._text = start[len(header) + len(MESSAGE) :]
        is_thought = self._thought.header in header
        return self._go(self._skipping(self._reasoning) if is_thought else self._content)

    def _reasoning(self) -> bool:
        assert self._thought
        if self._text_until("reasoning", [self._thought.close]) is None:
            return False
        self._text = self._text.lstrip().removeprefix(self._thought.close)
        return self._go(self._header if self._message_ends else self._skipping(self._content))

    def _content(self) -> bool:
        if not self._markers:
            self._emit("content", len(self._text))
            return False
        if self._any_brace and not (self._text.strip() or self._last):
            return False
        braced, self._any_brace = self._any_brace and self._text.lstrip()[:1] == "{", False
        if (marker := "{" if braced else self._text_until("content", self._markers)) is None:
            return False
        if marker in self._message_ends:
            self._text = self._text.lstrip().removeprefix(marker)
            return self._go(self._header)
        assert self._form
        # The opener is kept, to be emitted as content if this turns out not to be a call.
        self._opening = ""
        self._hold(self._text.index(marker) + len(marker) * self._form.tagged)
        if self._form.syntax:
            return self._go(self._whole_call)
        return self._go(self._list if self._form.name_inside else self._named_call)

    def _list(self) -> bool:
        """Calls may come in a JSON list, even in a format that has no lists."""
        if not (start := self._text.lstrip()) and not self._last:
            return False
        if start.startswith("["):
            self._hold(self._text.index("[") + 1)
        return self._go(self._call)

    def _call(self) -> bool:
        if self._begin_arguments():
            return True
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
        return self._go(self._skipping(self._next_call, "};"))

    def _named_call(self) -> bool:
        """The name stands before the JSON."""
        if self._begin_arguments():
            return True
        return (self._last or len(self._text) >= _MAX_HEAD) and self._no_call(0)

    def _whole_call(self) -> bool:
        """A call that is not JSON is read once its terminator has come. That may also be a part of
        a value, so a failed attempt goes on to the next terminator."""
        assert self._form and self._form.syntax
        syntax = self._form.syntax
        at = self._text.find(syntax.terminator, self._scanned)
        if at < 0 and not self._last:
            self._scanned = max(self._scanned, len(self._text) - len(syntax.terminator))
            return False
        end = len(self._text) if at < 0 else at
        try:
            found = syntax.read(self._opening.lstrip() + self._text[:end], self._schemas)
            calls = [(name, dump(arguments)) for name, arguments in found]
            "".join(text for call in calls for text in call).encode()  # All must be proper text.
        except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            self._scanned, self._attempts = end + 1, self._attempts + 1
            return (at >= 0 and self._attempts < _MAX_ATTEMPTS) or self._no_call(end)
        for name, arguments in calls:
            self._parts += [Part("call", name), Part("arguments", arguments)]
        self._text = self._text[end + len(syntax.terminator) :]
        return self._go(self._skipping(self._closing))

    def _arguments(self) -> bool:
        assert self._form
        end = self._scan.end_in(self._text)
        self._emit("arguments", len(self._text) if end is None else end)
        if end is None:
            return False
        self._scan = _ObjectScan(depth=1)
        return self._go(
            self._other_keys if self._form.name_inside else self._skipping(self._closing)
        )

    def _other_keys(self) -> bool:
        end = self._scan.end_in(self._text)
        self._text = "" if end is None else self._text[end:]
        return end is not None and self._go(self._skipping(self._next_call, "};"))

    def _next_call(self) -> bool:
        if self._opening.endswith(("[", ",")) and self._text[0] in ",]":
            self._opening = ""
            self._hold(1)
            return self._go(self._call if self._opening == "," else self._skipping(self._closing))
        return self._go(self._closing)

    def _closing(self) -> bool:
        assert self._form
        ending = re.search(r"</[\w:]+>\Z", self._form.tail + self._form.close)
        closer = ending[0] if ending else ""
        if closer.startswith(self._text) and closer != self._text:
            return False
        self._text = self._text.removeprefix(closer)
        return self._go(self._skipping(self._content))

    def _skipping(self, following: State, also: str = "") -> State:
        def state() -> bool:
            self._text = self._text.lstrip(f" \t\r\n{also}")
            return bool(self._text) and self._go(following)

        return state

    def _hold(self, size: int) -> None:
        """Moves text to the opening of a call, and starts a new search after it."""
        self._opening, self._text = self._opening + self._text[:size], self._text[size:]
        self._scan, self._scanned, self._attempts = _ObjectScan(), 0, 0

    def _begin_arguments(self) -> bool:
        assert self._form
        head = re.compile(self._form.pattern).match(self._text, 0, _MAX_HEAD)
        if not (head and self._begin_call(head[1])):
            return False
        self._text, self._scan = self._text[head.end() :], _ObjectScan()
        return self._go(self._arguments)

    def _begin_call(self, name: str) -> bool:
        # Without tags, only the name tells a call from other JSON.
        assert self._form
        if not self._form.tagged and name not in self._schemas:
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

    def _go(self, state: State) -> bool:
        self._state = state
        return True
