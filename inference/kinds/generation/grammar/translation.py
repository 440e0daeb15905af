"""Translates a reply's schema and its tools' schemas into one grammar."""

from inference.engine.errors import BadRequest
from inference.engine.text.constraint import Constraint
from inference.engine.text.tools import FORMATS
from inference.engine.text.types import Json
from inference.kinds.generation.grammar import schemas, tags
from inference.kinds.generation.grammar.rules import Rules, either, literal


def translate(constraint: Constraint) -> Json:
    if constraint.free_text:
        form, calls = FORMATS[constraint.tool_format], []
        for name, schema in constraint.calls.items():
            own = Rules()
            arguments = own.text(_arguments(own, name, schema))
            calls += [tags.enclosed(h, tags.ebnf(arguments), form.tail) for h in form.heads(name)]
        return tags.among_text(form.openers, calls, several=constraint.several)

    rules, options = Rules(), []
    if constraint.reply is not None:
        try:
            options.append(schemas.expression(rules, constraint.reply))
        except schemas.SchemaError as error:
            raise BadRequest(str(error), "response_format") from None
    if constraint.calls:
        form = FORMATS[constraint.tool_format]
        call = rules.name(
            either(
                f"{literal(form.head(name))} {_arguments(rules, name, schema)} {literal(form.tail)}"
                for name, schema in constraint.calls.items()
            )
        )
        options.append(rf'{call} ("\n" {call})*' if constraint.several and form.parallel else call)
    return tags.ebnf(rules.text(either(options)))


def _arguments(rules: Rules, name: str, schema: Json) -> str:
    try:
        if schema.get("type", "object") != "object":
            raise schemas.SchemaError("$.type", "a function's parameters are an object")
        return schemas.expression(rules, schema | {"type": "object"})
    except schemas.SchemaError as error:
        raise BadRequest(f"It is that of '{name}'. {error}", "tools") from None
