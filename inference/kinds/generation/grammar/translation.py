"""Translates a reply's schema and its tools' schemas into one grammar."""

from inference.engine.errors import BadRequest
from inference.engine.text.constraint import Constraint
from inference.engine.text.formats.tools import FORMATS
from inference.engine.text.types import Json
from inference.kinds.generation.grammar import schemas, tags
from inference.kinds.generation.grammar.calls import CallGrammar
from inference.kinds.generation.grammar.rules import Rules, either, literal


def translate(constraint: Constraint) -> Json:
    rules, options = Rules(), []
    if constraint.free_text:
        calls, openers = CallGrammar(rules, constraint), FORMATS[constraint.tool_format].openers
        rests = {opener: tags.ebnf(rules.text(calls.after(opener))) for opener in openers}
        begun = [tags.enclosed(opener, rest, "") for opener, rest in rests.items()]
        return tags.among_text(openers, begun, several=constraint.several)

    if constraint.reply is not None:
        try:
            reply = schemas.Translation(rules, constraint.reply).root()
        except schemas.SchemaError as error:
            raise BadRequest(str(error), "response_format") from None
        options.append(f"{literal(constraint.reply_header)} {reply}")
    if constraint.calls:
        options.append(CallGrammar(rules, constraint).whole())
    return tags.ebnf(rules.text(either(options)))
