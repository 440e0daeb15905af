"""Chat templates, run in Jinja's sandbox with the helpers that Hugging Face's templates expect."""

import json
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from functools import lru_cache
from typing import Any, NoReturn

import jinja2
from jinja2 import nodes
from jinja2.ext import Extension
from jinja2.parser import Parser
from jinja2.sandbox import ImmutableSandboxedEnvironment

from inference.engine.errors import BadRequest, LoadError

CPU_SECONDS = 2


class _GenerationBlock(Extension):
    """`{% generation %}` marks the assistant's words for training, and means nothing here."""

    tags = {"generation"}

    def parse(self, parser: Parser) -> list[nodes.Node]:
        next(parser.stream)
        return parser.parse_statements(("name:endgeneration",), drop_needle=True)


class Refused(BadRequest):
    """The template itself has refused the chat."""


def _raise(message: object = "") -> NoReturn:
    raise Refused(str(message))


def _to_json(value: object, ensure_ascii: bool = False, **options: Any) -> str:
    return json.dumps(value, ensure_ascii=ensure_ascii, **options)  # Jinja's filter escapes HTML.


_environment = ImmutableSandboxedEnvironment(
    trim_blocks=True, lstrip_blocks=True, extensions=[_GenerationBlock, "jinja2.ext.loopcontrols"]
)
_environment.filters["tojson"] = _to_json
# OVMS's templates have this filter. Arguments have been parsed by the time that they get here.
_environment.filters["from_json"] = lambda text: json.loads(text) if isinstance(text, str) else text
_environment.globals["raise_exception"] = _raise
_environment.globals["strftime_now"] = lambda layout: datetime.now().strftime(layout)
_compile = lru_cache(maxsize=4)(_environment.from_string)


def variables(template: str) -> set[str]:
    """The names that a template reads."""
    try:
        _compile(template)
        tree = _environment.parse(template)
    except jinja2.TemplateSyntaxError as error:
        raise LoadError(
            f"The chat template has an error in line {error.lineno}: {error.message}"
        ) from None
    return {node.name for node in tree.find_all(nodes.Name) if node.ctx == "load"}


def render(template: str, values: dict[str, Any]) -> str:
    try:
        with _time_limit():
            return _compile(template).render(values)
    except Exception as error:  # A template can raise whatever Python can.
        reason = str(error)[:500] or type(error).__name__
        kind = Refused if isinstance(error, Refused) else BadRequest
        raise kind(f"The model's chat template failed: {reason}", "messages") from None


@contextmanager
def _time_limit() -> Iterator[None]:
    deadline = time.thread_time() + CPU_SECONDS

    def trace(*_: Any) -> Any:
        if time.thread_time() > deadline:
            raise TimeoutError(f"it did not finish within {CPU_SECONDS} s")
        return trace

    previous = sys.gettrace()
    # Only the template's own lines are watched; the sandbox's helpers run at full speed.
    sys.settrace(lambda frame, *_: trace if frame.f_code.co_filename == "<template>" else None)
    try:
        yield
    finally:
        sys.settrace(previous)
