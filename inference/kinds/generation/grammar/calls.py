"""The grammar of tool calls, in each model's own format."""

import re

from inference.engine.errors import BadRequest
from inference.engine.text.constraint import Constraint
from inference.engine.text.formats.parameters import Parameter
from inference.engine.text.formats.syntaxes import Syntax
from inference.engine.text.formats.tools import FORMATS
from inference.engine.text.types import Json
from inference.kinds.generation.grammar import schemas
from inference.kinds.generation.grammar.rules import Rules, either, literal


class CallGrammar:
    def __init__(self, rules: Rules, constraint: Constraint) -> None:
        self._rules, self._form = rules, FORMATS[constraint.tool_format]
        self._several = constraint.several and self._form.parallel
        # For each function, what follows its head.
        self._rests = {name: self._rest(name, schema) for name, schema in constraint.calls.items()}

    def whole(self) -> str:
        """A reply of nothing but calls."""
        form = self._form
        more = f"({literal(form.separator)} {self._call()})*" * self._several
        return f"{literal(form.open)} {self._call()} {more} {literal(form.close)}"

    def after(self, opener: str) -> str:
        """What may follow an opener in free text."""
        form, firsts = self._form, []
        for name, rest in self._rests.items():
            heads = (form.open + h.replace("NAME", name) for h in (form.head, *form.other_heads))
            if head := next((head for head in heads if opener in head), None):
                firsts.append(f"{literal(head.partition(opener)[2])} {rest}")
        # Calls that are not in a list begin with an opener each.
        more = f"({literal(form.separator)} {self._call()})*" * (self._several and bool(form.open))
        return f"{either(firsts)} {more} {literal(form.close)}"

    def _call(self) -> str:
        calls = (f"{literal(self._form.begin(name))} {rest}" for name, rest in self._rests.items())
        return self._rules.name(either(calls))

    def _rest(self, name: str, schema: Json) -> str:
        form = self._form
        try:
            if schema.get("type", "object") != "object":
                raise schemas.SchemaError("$.type", "a function's parameters are an object")
            translation = schemas.Translation(self._rules, schema | {"type": "object"})
            if not form.syntax:
                return f"{translation.root()} {literal(form.tail)}"
            if schema.keys() <= {"type"}:
                return self._any_arguments(form.syntax)
            return f"{self._members(translation, schema, form.syntax)} {literal(form.tail)}"
        except schemas.SchemaError as error:
            raise BadRequest(f"It is that of '{name}'. {error}", "tools") from None

    def _any_arguments(self, syntax: Syntax) -> str:
        if syntax.quote == "":
            return self._text_before(self._form.tail)
        text = (
            f"{literal(syntax.quote)} {self._text_before(syntax.quote)}"
            if syntax.quote
            else "value"
        )
        before, _, after = syntax.key.partition("KEY")
        member = f"{literal(before)} [a-zA-Z0-9_]+ {literal(after)} (value | {text})"
        return f"({member} ({literal(syntax.separator)} {member})*)? {literal(self._form.tail)}"

    def _members(self, translation: schemas.Translation, schema: Json, syntax: Syntax) -> str:
        def member(key: str, as_json: str) -> str:
            parameter, end = Parameter(schema, key), literal(syntax.end)
            value = f"{as_json} {end}"
            if syntax.quote is not None and (choices := parameter.choices):
                value = f"{either(literal(syntax.value(each)) for each in choices)} {end}"
            elif syntax.quote is not None and parameter.takes_any_text:
                text = f"{literal(syntax.quote)} {self._text_before(syntax.quote + syntax.end)}"
                value = either([text, value]) if syntax.quote else text
            return f"{literal(syntax.begin(key))} {value}"

        return translation.named_members(member, literal(syntax.separator))

    def _text_before(self, ending: str) -> str:
        """Any text, and then `ending`. The text cannot hold the ending's first tag."""
        tag = re.search("<[^<>]+>", ending)
        assert tag
        return f"{self._rules.until(tag[0])} {literal(ending[tag.end() :])}"
